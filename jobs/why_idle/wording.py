"""A blocker in words: its cause with the figures, and the way out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jobs.matching.causes import Cause, rule_of
from jobs.matching.shapes import Shapes, near_miss
from jobs.matching.supply import Supply
from jobs.why_idle.blame import Blocker
from jobs.why_idle.outcome import Reason
from poolpolicy.core.condor.ads.table import AdTable, Numbers
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.units import count, duration, listed, size
from sites.nodes.membership import NO_SITE
from sites.nodes.preflight.constraints import RULE_PREFIX
from sites.policy import stamps
from sites.policy.job_attributes import read_as_written
from sites.rules.block import BLOCK_RULE
from sites.rules.kinds import KINDS

_MAX_QUOTED = 200
_SUBMIT_COMMANDS = {"memory": "request_memory", "disk": "request_disk", "gpus": "request_gpus", "cpus": "request_cpus"}
_NOUNS = {"memory": "memory", "disk": "disk", "gpus": "GPUs", "cpus": "cores"}
_RULE_REMEDIES = {
    **{f"poolpolicy{name.lower()}rule": remedy for kind in KINDS for name, remedy in kind.remedies.items()},
    "poolpolicypullrule": "ask an admin to get the policy to",
}


@dataclass(frozen=True)
class Words:
    reason: Reason
    # The same for jobs that differ only in their figures.
    headline: str
    cause: str
    remedy: str


def amount_of(resource: str, value: float) -> str:
    if resource in ("memory", "disk"):
        return size(value / 1024 if resource == "disk" else value)
    return count(value, "GPU" if resource == "gpus" else "core")


class Wording:
    def __init__(self, shapes: Shapes, supply: Supply) -> None:
        self.shapes, self.supply = shapes, supply
        self._places: dict[int, str] = {}
        self._largest: dict[tuple[str, int], int] = {}
        self._slot_names, self._job_names = frozenset(supply.ads.columns), frozenset(shapes.ads.columns)

    def words(self, blocker: Blocker, shape: int, slots: int, subject: str = "slot that accepts it") -> Words:
        """Returns the words for a blocker, at the positions `slots`."""
        if blocker.kind is None:
            return self._rule(blocker, shape, slots)
        if blocker.kind in _NOUNS:
            return self._resource(blocker.kind, shape, slots, subject)
        if blocker.kind == Cause.LIFETIME:
            return self._lifetime(blocker, shape, slots)
        clause, notes = _shortened(blocker.clause.text), self._undefined(blocker, shape, slots)
        if blocker.of_job:
            if not self.shapes.ads.text("Requirements", shape):
                return Words(Reason.REQUIREMENTS, "Has no Requirements", "It has no Requirements", "give it some")
            cause = f"Its requirement `{clause}` is not met{notes}"
            return Words(
                Reason.REQUIREMENTS, f"Requirement not met: {clause}", cause, "correct or drop that requirement"
            )
        place = self.place(slots)
        cause = f"START at {place} refuses it, by `{clause}`{notes}"
        return Words(Reason.POLICY, f"Refused by START: {clause}", cause, f"make the job meet START at {place}")

    def place(self, slots: int) -> str:
        if slots not in self._places:
            sites = self.supply.sites_in(slots)
            if NO_SITE in sites:
                sites.remove(NO_SITE)
                rows = self.supply.rows[bitsets.positions(slots & self.supply.sites[NO_SITE])]
                sites += sorted(set(self.supply.slots.ads.strings("Machine")[rows].tolist()) - {""})
            self._places[slots] = listed(sites) or "the pool"
        return self._places[slots]

    def largest(self, name: str, values: Numbers, slots: int) -> int:
        if (name, slots) not in self._largest:
            positions = bitsets.positions(slots)
            self._largest[name, slots] = int(positions[values[positions].argmax()])
        return self._largest[name, slots]

    def _resource(self, resource: str, shape: int, slots: int, subject: str) -> Words:
        noun, command, request = _NOUNS[resource], _SUBMIT_COMMANDS[resource], self.shapes.request(resource)[shape]
        position = self.largest(resource, self.supply.amount(resource), slots)
        most, place = self.supply.amount(resource)[position], self.place(1 << position)
        if np.isnan(request):
            cause = f"Its `{command}` is missing, or is not a number"
            return Words(Reason(resource), f"No usable {command}", cause, f"set `{command}`")
        if request <= most:
            if resource == "gpus" and (wanted := _shortened(self.shapes.ads.text("RequireGPUs", shape))):
                cause = f"Asks for {amount_of(resource, request)} with `{wanted}`; no {subject} has such"
                return Words(Reason(resource), "Asks for a kind of GPU that no slot has", cause, "relax `require_gpus`")
            cause = f"Asks for {amount_of(resource, request)}, which the {noun} test at {place} refuses"
            return Words(Reason(resource), f"Fails a test of {noun}", cause, f"change `{command}`")
        asked = amount_of(resource, request) + (f" of {noun}" if resource in ("memory", "disk") else "")
        headline = f"Asks for more {noun} than any slot that accepts it has"
        if not most:
            return Words(Reason(resource), headline, f"Asks for {asked}; no {subject} has any", f"drop `{command}`")
        cause = f"Asks for {asked}; the largest {subject} has {amount_of(resource, most)} ({place})"
        return Words(Reason(resource), headline, cause, f"lower `{command}` to {amount_of(resource, most)}")

    def _lifetime(self, blocker: Blocker, shape: int, slots: int) -> Words:
        position = self.largest("time", self.supply.time_left, slots)
        longest, needed = self.supply.time_left[position], self.shapes.runtime[shape]
        headline, place = "Needs more time than any pilot that accepts it has", self.place(1 << position)
        has = f"has {duration(longest)} ({place})" if np.isfinite(longest) else f"is at {place}"
        if needed >= longest:
            cause = f"Needs {duration(needed)}; the longest-lived pilot that accepts it {has}"
            return Words(Reason.LIFETIME, headline, cause, f"shorten the job to under {duration(longest)}")
        cause = f"It fails the time test `{_shortened(blocker.clause.text)}`{self._undefined(blocker, shape, slots)}"
        return Words(
            Reason.LIFETIME, headline, f"{cause}; the longest-lived such pilot {has}", "state a shorter run time"
        )

    def _rule(self, blocker: Blocker, shape: int, slots: int) -> Words:
        rule, position = rule_of(blocker.clause), bitsets.first(slots)
        sentences = self.supply.ads.strings(rule + stamps.SENTENCE_SUFFIX)
        sentence = sentences[position] or f"`{_shortened(self.supply.ads.text(rule, position))}`"
        slots &= bitsets.of(sentences == sentences[position])
        place = self.place(slots)
        cause = f"{place} refuses it: {sentence}"
        if rule == BLOCK_RULE.attribute.lower():
            return Words(
                Reason.BLOCKED, f"{place} is {sentence}", f"{place} is {sentence}", "wait for the block to end"
            )
        if rule.startswith(f"poolpolicy{RULE_PREFIX.lower()}"):
            cause = f"At {place}, {sentence}"
            return Words(Reason.POLICY, cause, cause, "ask the pool's admin to change the negotiator's constraint")
        remedy = f"{_RULE_REMEDIES.get(rule, 'ask for access to')} {place}"
        memory = self.supply.amount("memory")
        figures = f"{size(memory[self.largest('memory', memory, slots)])}, " if memory[position] else ""
        return Words(
            Reason.POLICY, cause, cause + self._undefined(blocker, shape, slots), f"{remedy} ({figures}{sentence})"
        )

    def _undefined(self, blocker: Blocker, shape: int, slots: int) -> str:
        """The attributes that the clause reads of the other ad, and that it lacks."""
        if blocker.clause.trouble:
            return ""
        notes: dict[str, str] = {}
        job = self.shapes.ads
        written_only = read_as_written(blocker.clause.text) if not blocker.of_job else set()
        for node in syntax.walk(syntax.parse(blocker.clause.text)):
            scope, name = syntax.reference(node) or ("my", "")
            scope = "target" if name in written_only else scope
            if scope == "my" or name in ("my", "target", "currenttime") or name in notes or len(notes) == 2:
                continue
            written = syntax.unwrap(node).value
            on_job, on_slots = bool(job.text(name, shape)), bool(bitsets.of(self.supply.ads.has(name)) & slots)
            if blocker.of_job and not on_slots and not (on_job and not scope):
                who = "no such slot" if name in self._slot_names else "no slot"
                miss = "" if name in self._slot_names else _spelling(self.supply.ads, near_miss(name, self._slot_names))
                notes[name] = f"{who} defines {written}" + (f"; did you mean {miss}?" if miss else "")
            elif not blocker.of_job and not on_job and not (on_slots and not scope):
                miss = near_miss(name, self._job_names)
                hint = f"; it has {_spelling(job, miss)}, which looks like a typo" if job.text(miss, shape) else ""
                notes[name] = f"{'the job does not define' if scope else 'neither ad defines'} {written}{hint}"
            elif name in written_only and syntax.parse(job.text(name, shape)).kind is not syntax.Kind.LITERAL:
                notes[name] = f"its {written} is an expression, and the rule takes only a plain value"
        return f" ({', and '.join(notes.values())})" if notes else ""


def job_string(ads: AdTable, name: str, row: int) -> str:
    return _shortened(string_of(ads.text(name, row)).strip())


def _spelling(ads: AdTable, key: str) -> str:
    return ads.columns[key].name if key else ""


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED else text[: _MAX_QUOTED - 1] + "…"
