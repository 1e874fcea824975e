"""A blocker in words: its cause with the figures, and the way out."""

from __future__ import annotations

import math
import re
from functools import partial

import numpy as np

from jobs.matching.causes import Cause, cause_of, rule_of
from jobs.matching.matches import Matches
from jobs.matching.parallel import DEDICATED
from jobs.why_idle.added_clauses import added_by_submit
from jobs.why_idle.blame import Blocker, Gap, blockers_of, is_choice_of_site, smallest_gaps
from jobs.why_idle.figures import amount_of, moment, quoted, safe_request, shortened
from jobs.why_idle.gpus import GpuKinds
from jobs.why_idle.outcome import Reason
from jobs.why_idle.values import Values
from jobs.why_idle.what_if import Setting, WhatIf, references
from jobs.why_idle.words import Words
from poolpolicy.core.condor.ads.table import Numbers
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Clause, Refusal
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.units import duration, listed
from sites.nodes.membership import NO_SITE
from sites.nodes.preflight.constraints import RULE_PREFIX
from sites.policy import stamps
from sites.policy.identities import is_set_by_schedd
from sites.policy.job_attributes import read_as_written
from sites.rules.block import BAN_RULE, BLOCK_RULE
from sites.rules.custom import clause_in
from sites.rules.kinds import KINDS
from sites.rules.sizes import MEASURES, Measure

_NOUNS = {"memory": "memory", "disk": "disk", "gpus": "GPUs", "cpus": "cores"}
_RULE_REMEDIES = {
    **{f"poolpolicy{name.lower()}rule": remedy for kind in KINDS for name, remedy in kind.remedies.items()},
    "poolpolicypullrule": "ask an admin to get the policy to",
}
_MEASURES = {f"poolpolicy{measure.rule.lower()}rule": measure for measure in MEASURES}
_IF_TRUE = " (if that is true of the job)"
# A pilot is some minutes old before it gets its first job.
_SURE_SHARE_OF_LIFE = 0.95
_SETS_KEPT = 4096


class Wording:
    def __init__(self, matches: Matches) -> None:
        self.matches, self.shapes, self.supply = matches, matches.shapes, matches.supply
        self.values, self._what_if, self._gpus = Values(self.shapes), WhatIf(self.shapes), GpuKinds(self.shapes)
        self._largest: dict[tuple[str, bitsets.Key], int] = {}

    def gaps(self, shape: int, among: int, limit: int = 3) -> list[Gap]:
        refusals = tuple(self.matches.lasting_refusals(shape))
        # A clause that tests every resource at once is split by what the shape requests.
        is_split = any(cause_of(refusal.clause, refusal.of_job) is None for refusal in refusals)
        return self._gaps(refusals, shape if is_split else 0, among, limit)

    @kept_with_first_argument(8)
    def _gaps(self, refusals: tuple[Refusal, ...], shape: int, among: int, limit: int) -> list[Gap]:
        # No remedy is sure for a slot with a clause that could not be evaluated.
        for unknown in filter(None, (refusal.unknown for refusal in refusals)):
            among = among & ~unknown or among
        blockers = blockers_of(refusals, shape, self.shapes, self.supply, among)
        return smallest_gaps(blockers, among, limit)

    def explain(self, gap: Gap, shape: int, subject: str = "slot that accepts it") -> list[Words]:
        """All the remedies are for one and the same slot, so that together they let the job run there."""
        short = next((blocker.resource for blocker in gap.blockers if blocker.resource), "")
        slots = gap.slots
        if len(gap.blockers) > 1:
            sizes = self.supply.amount(short) if short else self.supply.time_left
            slots = 1 << self.largest(short or "time", sizes, slots)
        # One submit command may add several clauses, of which the last says most.
        found = (self._words(blocker, shape, slots, subject) for blocker in gap.blockers)
        return list({(words.headline, words.remedy): words for words in found}.values())

    def sites(self, slots: int) -> tuple[str, ...]:
        return self._sites(bitsets.key(slots))

    def place(self, slots: int) -> str:
        return self._place(bitsets.key(slots))

    @kept_with_first_argument(_SETS_KEPT)
    def _sites(self, key: bitsets.Key) -> tuple[str, ...]:
        return tuple(self.supply.sites_in(key[1]))

    @kept_with_first_argument(_SETS_KEPT)
    def _place(self, key: bitsets.Key) -> str:
        sites = self.supply.sites_in(slots := key[1])
        if NO_SITE in sites:
            sites.remove(NO_SITE)
            sites += self.strings("Machine", slots & self.supply.sites[NO_SITE])
        return listed(sites) or "the pool"

    def strings(self, attribute: str, slots: int) -> list[str]:
        """Returns the different values that the slots have as they are, in order."""
        values = self.supply.slots.ads.strings(attribute)[self.supply.rows[bitsets.positions(slots)]]
        return sorted(set(values.tolist()) - {""})

    def largest(self, name: str, values: Numbers, slots: int) -> int:
        if (key := (name, bitsets.key(slots))) not in self._largest:
            positions = bitsets.positions(slots)
            self._largest[key] = int(positions[values[positions].argmax()])
        return self._largest[key]

    def blocks(self, slots: int) -> str:
        sentences = self.strings(stamps.BLOCKED, slots)
        more = f", and {len(sentences) - 2:,} more blocks apply" * (len(sentences) > 2)
        return "; ".join(sentences[:2]) + more if sentences else f"{self.place(slots)} is {BLOCK_RULE.refusal}"

    def _words(self, blocker: Blocker, shape: int, slots: int, subject: str) -> Words:
        if blocker.kind is None:
            return self._rule(blocker.clause, shape, slots)
        if blocker.resource:
            by_kind = self._gpus.words(shape, slots) if blocker.resource == "gpus" else None
            return by_kind or self._resource(blocker.resource, shape, slots, subject)
        if blocker.kind == Cause.LIFETIME:
            return self._lifetime(blocker, shape, slots)
        return self._requirement(blocker, shape, slots) if blocker.of_job else self._start(blocker.clause, shape, slots)

    def _resource(self, resource: str, shape: int, slots: int, subject: str) -> Words:
        name = self.supply.spelled(resource)
        reason, noun = (Reason(resource), _NOUNS[resource]) if resource in _NOUNS else (Reason.RESOURCE, name)
        position, command = self.largest(resource, self.supply.amount(resource), slots), f"request_{resource}"
        has, place = self.supply.amount(resource)[position], self.place(1 << position)
        request = self.shapes.request_on(resource, shape, position)
        accepted = self._what_if.largest(f"request{resource}", shape, position, has)
        most = accepted or has
        if math.isnan(request):
            written = self.shapes.ads.text(f"request{resource}", shape)
            cause = f"Its `{command}` is " + (f"`{quoted(written)}`, which is not a number" if written else "missing")
            return Words(
                reason, f"No usable {command}", cause, f"set `{command}` to at most {safe_request(resource, most)}"
            )
        asked = amount_of(resource, request, is_asked=True) + (
            f" of {noun}" if resource not in ("gpus", "cpus") else ""
        )
        headline = f"Asks for more {noun} than any slot that accepts it has"
        if not most:
            return Words(reason, headline, f"Asks for {asked}; no {subject} has any", f"drop `{command}`")
        if request <= most:
            return Words(
                reason,
                f"Fails a test of {noun}",
                f"Asks for {asked}, which the {noun} test at {place} refuses",
                f"change `{command}`",
            )
        gives = f", and gives such a job at most {amount_of(resource, most)}" if most < math.floor(has) else ""
        cause = f"Asks for {asked}; the largest {subject} has {amount_of(resource, has)} ({place}){gives}"
        remedy = f"lower `{command}` to {safe_request(resource, most)}"
        if not accepted and (other := self._what_if.to_go_with(f"request{resource}", int(most), shape, position)):
            remedy += f" and set `{other}`"
        return Words(reason, headline, cause, remedy, changes=f"request{resource}")

    def _lifetime(self, blocker: Blocker, shape: int, slots: int) -> Words:
        position, clause = self.largest("time", self.supply.time_left, slots), quoted(blocker.clause.text)
        longest, needed = self.supply.time_left[position], self.shapes.runtime[shape]
        headline, place = "Needs more time than any pilot that accepts it has", self.place(1 << position)
        has = f"has {duration(longest)} ({place})" if np.isfinite(longest) else f"is at {place}"
        cause = f"Needs {duration(needed)}; the longest-lived pilot that accepts it {has}"
        if not needed >= longest:
            notes = self.values.of(blocker.clause.text, blocker.of_job, shape, 1 << position)
            cause = f"It fails the time test `{clause}`{notes}; the longest-lived such pilot {has}"
        remedy = (
            f"drop `{clause}` from `requirements`" if blocker.of_job else f"ask the admin of {place} for longer pilots"
        )
        if setting := self._what_if.setting(blocker.clause, blocker.of_job, shape, position):
            if setting.value.isdigit():
                value = math.floor(int(setting.value) * _SURE_SHARE_OF_LIFE)
                shorter = Setting(setting.name, str(value - value % 60 if value > 3600 else value))
                setting = shorter if self._what_if.accepts(shorter, shape, position) else setting
            remedy = f"set `{setting}` (if the job can finish in that time)"
        return Words(Reason.LIFETIME, headline, cause, remedy, changes=setting.name.lower() if setting else "")

    def _requirement(self, blocker: Blocker, shape: int, slots: int) -> Words:
        text, job = blocker.clause.text, partial(self.shapes.ads.text, row=shape)
        # A clause that is an attribute's whole value is known to the user by that attribute's name.
        inside = self.shapes.ads.column(blocker.clause.via[-1]).name if blocker.clause.via else ""
        text, where = (
            (inside, "requirements") if job(inside) == text else (text, f"+{inside}" if inside else "requirements")
        )
        clause, notes = quoted(text), self.values.of(text, True, shape, blocker.slots)
        if text.startswith(DEDICATED):
            scheduler = clause.removeprefix(DEDICATED)
            cause = (
                f"A parallel job needs slots whose DedicatedScheduler is {scheduler}, `machine_count` of them{notes}"
            )
            remedy = f"ask an admin to set `DedicatedScheduler = {scheduler}` at {self.place(slots)}"
            return Words(Reason.PARALLEL, "No slot is dedicated to its schedd", cause, remedy)
        if job("DeferralTime") and any(name == "deferraltime" for _, name, _ in references(text)):
            when = moment(self.shapes.deferral_times[shape], self.supply.now)
            cause = f"Its `deferral_time` was {when}, and its `deferral_window` has closed"
            return Words(Reason.DEFERRED, "Has missed its deferral time", cause, "remove `deferral_time`")
        if added := added_by_submit(text, job, partial(self.supply.ads.text, row=bitsets.first(slots))):
            cause = f"The nodes lack {added.lacking}. condor_submit added `{clause}` for `{added.command}`{notes}"
            return Words(Reason.REQUIREMENTS, f"The nodes lack what {added.command} needs", cause, added.remedy)
        cause = f"Its requirement `{clause}` is not met{notes}"
        return Words(
            Reason.REQUIREMENTS, f"Requirement not met: {clause}", cause, f"correct or drop `{clause}` in `{where}`"
        )

    def _start(self, clause: Clause, shape: int, slots: int) -> Words:
        text, place = clause.text, self.place(slots)
        if not references(text) and clause.via:
            text = f"{self.supply.spelled(clause.via[-1])} = {text}"
        notes = self.values.of(clause.text, False, shape, slots)
        cause = f"At {place}, the nodes' own START refuses it, by `{quoted(text)}`{notes}"
        remedy = f"ask the admin of {place} to change `{quoted(text)}` in the nodes' START"
        if setting := self._what_if.setting(clause, False, shape, position := bitsets.first(slots)):
            is_claim = not is_choice_of_site(clause) and str(setting).startswith("+")
            remedy = f"set `{setting}`{_IF_TRUE * is_claim} to run at {self.place(1 << position)}"
        changes = setting.name.lower() if setting else ""
        return Words(Reason.POLICY, f"Refused by START: {quoted(text)}", cause, remedy, changes=changes)

    def _rule(self, clause: Clause, shape: int, slots: int) -> Words:
        rule, position = rule_of(clause), bitsets.first(slots)
        if rule == BLOCK_RULE.attribute.lower():
            return Words(Reason.BLOCKED, self.blocks(slots), self.blocks(slots), "wait for the block to end")
        if rule == BAN_RULE.attribute.lower():
            cause = BAN_RULE.refusal.capitalize()
            return Words(Reason.BLOCKED, cause, f"{cause} at {self.place(slots)}", "wait for the ban to end")
        sentences = self.supply.ads.strings(rule + stamps.SENTENCE_SUFFIX)
        sentence = sentences[position] or f"`{shortened(self.supply.ads.text(rule, position))}`"
        slots &= bitsets.of(sentences == sentences[position])
        place = self.place(slots)
        if rule.startswith(f"poolpolicy{RULE_PREFIX.lower()}"):
            cause = f"At {place}, {sentence}"
            return Words(Reason.POLICY, cause, cause, "ask the pool's admin to change the negotiator's constraint")
        if setting := self._setting_for_rule(clause, shape, position):
            remedy = f"set `{setting}`{_IF_TRUE * str(setting).startswith('+')} to run at {place}"
        else:
            marks = self._missing_marks(self.supply.ads.text(rule, position), shape)
            remedy = f"{_RULE_REMEDIES.get(stamps.kind_of_rule(rule), 'ask for access to')} {place}{marks}"
        memory = self.supply.amount("memory")
        most = memory[self.largest("memory", memory, slots)]
        figures = f"{amount_of('memory', most)}, " if most else ""
        cause, notes = (
            f"{place} refuses it: {sentence}",
            self.values.of(clause.text, False, shape, slots, only_missing=True),
        )
        if measure := _MEASURES.get(stamps.kind_of_rule(rule)):
            notes = f", and it {self._asks(measure, shape)}"
        elif stamps.kind_of_rule(rule) == "poolpolicycustomrule":
            notes = f", `{quoted(clause_in(self.supply.ads.text(rule, position)))}`"
        changes = setting.name.lower() if setting else ""
        return Words(Reason.POLICY, cause, cause + notes, remedy, f"{figures}{sentence}", changes=changes)

    def _asks(self, measure: Measure, shape: int) -> str:
        for name, unit in measure.attributes:
            if (text := self.shapes.ads.text(name, shape)) and text.lower() != "undefined":
                figure = numbers_of(self.shapes.side, name)[shape] * unit
                return (
                    f"asks for {measure.in_words(figure)}"
                    if math.isfinite(figure)
                    else f"has `{name} = {shortened(text)}`"
                )
        return "states none"

    def _setting_for_rule(self, clause: Clause, shape: int, position: int) -> Setting | None:
        """A pilot's rule is judged in parts, and a setting is no remedy unless it mends each part that refuses."""
        setting = self._what_if.setting(clause, False, shape, position)
        parts = [each.clause for each in self.matches.lasting_refusals(shape) if each.slots >> position & 1]
        names = ({name for _, name, _ in references(part.text)} for part in parts if rule_of(part) == rule_of(clause))
        return setting if setting and all(setting.name.lower() in read for read in names) else None

    def _missing_marks(self, rule: str, shape: int) -> str:
        """A rule may ask for an attribute as well as for a user on its list."""
        for name in sorted(read_as_written(rule)):
            marks = re.findall(rf"(substr\()?TARGET\.({name})(?:, ?0, ?[0-9]+\))? =\?= (true|{STRING})", rule, re.I)
            own = self.shapes.ads.text(name, shape)
            has_it = any(own.startswith(value[:-1]) if is_prefix else own == value for is_prefix, _, value in marks)
            if marks and not is_set_by_schedd(name) and not has_it:
                return f" and set `{Setting(*marks[0][1:])}`"
        return ""
