"""The second stage of an analysis: each job's verdict, and the sentence that explains it."""

from __future__ import annotations

from datetime import UTC, datetime

import numpy as np

from jobs.matching.away import LAST_SEEN
from jobs.matching.matches import Matches
from jobs.matching.queue import SLOTLESS_UNIVERSES, Queue
from jobs.why_idle.blame import Gap, blockers_of, smallest_gaps
from jobs.why_idle.negotiation import Negotiation, recent_rejections
from jobs.why_idle.outcome import Outcome, Reason, Verdict
from jobs.why_idle.wording import Wording, Words
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.ads.withholding import without_secrets
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Refusal
from poolpolicy.core.condor.matching.side import joint
from poolpolicy.core.units import count, duration, listed
from sites.policy import stamps

_MAX_HOLD_REASON = 1000


class Judge:
    def __init__(self, matches: Matches) -> None:
        self.shapes, self.supply, self.matching, self.matches = (
            matches.shapes,
            matches.supply,
            matches.matching,
            matches.of,
        )
        self.wording = Wording(self.shapes, self.supply)
        self._sites: dict[int, tuple[str, ...]] = {}

    def gaps(self, shape: int, among: int, limit: int = 3) -> list[Gap]:
        blockers = blockers_of(self.matching.refusals(shape), shape, self.shapes, self.supply, among)
        return smallest_gaps(blockers, among, limit)

    def explain(self, gap: Gap, shape: int, subject: str = "slot that accepts it") -> list[Words]:
        return [self.wording.words(blocker, shape, gap.slots, subject) for blocker in gap.blockers]

    def outcome(self, shape: int, negotiation: Negotiation, rejection: str = "") -> Outcome:
        matches = self.matches(shape)
        if not matches:
            return self._unknown(self.matching.refusals(shape)) or self._never(shape)
        if matches not in self._sites:
            self._sites[matches] = tuple(self.supply.sites_in(matches))
        sites, free = self._sites[matches], matches & self.supply.free
        if not free:
            return Outcome(Verdict.WAITING, *self._waiting(shape, matches), sites=sites)
        reason, headline, holdup = negotiation.holdup(self.shapes.ads, shape, rejection)
        verb = "matches" if free.bit_count() == 1 else "match"
        message = f"{count(free.bit_count(), 'free slot')} {verb}, at {self.wording.place(free)}. {holdup}"
        return Outcome(
            Verdict.MATCHES, reason, headline, message + self._time_warning(shape, free), free.bit_count(), sites
        )

    def _time_warning(self, shape: int, free: int) -> str:
        if not (needed := self.shapes.runtime[shape]):
            return ""
        longest = self.supply.time_left[self.wording.largest("time", self.supply.time_left, free)]
        if needed <= longest:
            return ""
        return f" It needs {duration(needed)} and none has over {duration(longest)} left, so it would be cut short."

    def _unknown(self, refusals: list[Refusal]) -> Outcome | None:
        if not (unsure := [refusal for refusal in refusals if refusal.unknown]):
            return None
        possible = self.supply.potential
        for refusal in refusals:
            possible &= ~refusal.slots | refusal.unknown
        own = next((refusal for refusal in unsure if refusal.of_job), None)
        culprit = own if own and own.clause.trouble else next((r for r in unsure if r.unknown & possible), None)
        if culprit is None:
            return None
        detail = culprit.clause.trouble or f"`{culprit.clause.text[:200]}` is too large or too slow to evaluate"
        whose = "Its ad" if culprit.of_job else f"Its match with {self.wording.place(culprit.unknown)}"
        message = f"{whose} could not be analysed: {detail.rstrip('.')}. Correct or simplify that expression."
        return Outcome(Verdict.UNKNOWN, Reason.NOT_ANALYSED, "Could not be analysed", message)

    def _never(self, shape: int) -> Outcome:
        if not self.supply.potential:
            return Outcome(
                Verdict.NEVER, Reason.NO_SLOTS, "The pool has no slots", "The pool has no slots. Start some nodes."
            )
        nearest, *others = (self.explain(gap, shape) for gap in self.gaps(shape, self.supply.potential))
        causes = ". ".join(words.cause for words in nearest)
        remedies = dict.fromkeys(remedy_of(words) for words in [nearest, *others][:2])
        if len(nearest) == 1 and nearest[0].reason == Reason.POLICY:
            remedies = {nearest[0].remedy.partition(" (")[0]: None}
        message = f"{causes}. {capitalized(', or '.join(remedies))}."
        return Outcome(Verdict.NEVER, nearest[0].reason, nearest[0].headline, message)

    def _no_pilots(self, matches: int) -> tuple[Reason, str, str]:
        place, seen = self.wording.place(matches), self.supply.amount(LAST_SEEN)[bitsets.positions(matches)].max()
        if seen >= self.supply.now:
            message = f"It fits new pilots at {place}; those that run now have an older policy. It waits for one."
        else:
            when = f"{datetime.fromtimestamp(seen, UTC):%Y-%m-%d %H:%M} UTC, {duration(self.supply.now - seen)} ago"
            message = (
                f"It fits only pilots at {place}, and none such is in the pool; last seen {when}. It waits for one."
            )
        return Reason.NO_PILOTS, f"Waits for a pilot at {place}", message

    def _waiting(self, shape: int, matches: int) -> tuple[Reason, str, str]:
        supply = self.supply
        if not matches & ~supply.blocked:
            sentence = supply.ads.strings(stamps.BLOCKED)[bitsets.first(matches)]
            cause = f"{self.wording.place(matches)} is {sentence}"
            return Reason.BLOCKED, cause, f"{cause}. It fits nowhere else, and waits for the block to end."
        if not matches & ~supply.away:
            return self._no_pilots(matches)
        matches &= ~supply.away
        fits = f"It fits {count(matches.bit_count(), 'slot')} at {self.wording.place(matches)}"
        if blocked := matches & supply.behind_busy_partner:
            message = (
                f"{fits}. Partner slot busy: {count(blocked.bit_count(), 'slot')} of them must stand empty while a "
                "high-priority job uses the core. It waits for that job to end, or for another slot."
            )
            return Reason.PARTNER_BUSY, "Partner slot busy", message
        matches &= ~supply.shutting_down
        if not matches:
            message = f"{fits}, on nodes that are shutting down or restarting. It waits for one to come back."
            return Reason.UNAVAILABLE, "Every node that fits is shutting down", message
        if not matches & ~supply.unavailable:
            rows = supply.rows[bitsets.positions(matches)]
            states = " or ".join(sorted(set(supply.slots.ads.strings("State")[rows])))
            message = f"{fits}, and none takes a job while its state is {states}. It waits for the node to allow that."
            return Reason.UNAVAILABLE, f"Every slot that fits is in the state {states}", message
        # Free slots that would take it if they were new.
        near = (matches >> supply.free_count) & supply.free
        if not near:
            return (
                Reason.BUSY,
                "Every slot that fits is busy",
                f"{fits}, and none is free. It waits for one to free up.",
            )
        if not near & ~supply.retiring:
            message = f"{fits}, but the free ones are on pilots that are retiring. It waits for a new pilot."
            return Reason.RETIRING, "The free slots that fit are retiring", message
        causes = self.explain(self.gaps(shape, near & ~supply.retiring, 1)[0], shape, "free slot that accepts it")
        message = f"{'. '.join(words.cause for words in causes)}. {fits} when they are empty and new, so it waits."
        lacking = {Reason.GPUS: "GPUs", Reason.CPUS: "cores", Reason.LIFETIME: "time"}.get(
            causes[0].reason, causes[0].reason
        )
        if block := next((words for words in causes if words.reason == Reason.BLOCKED), None):
            return block.reason, block.headline, f"{block.cause}. {fits}, and waits for the block to end."
        if causes[0].reason in (Reason.POLICY, Reason.REQUIREMENTS):
            return causes[0].reason, f"For now: {causes[0].headline}", message
        return causes[0].reason, f"Waits for a slot with enough {lacking} free", message


def judge_queue(queue: Queue, matches: Matches, shape_of: Rows, negotiation: Negotiation) -> tuple[list[Outcome], Rows]:
    """Returns the distinct outcomes, those of the shapes first, and the index of each job's outcome."""
    judge, outcome_of = Judge(matches), np.full(len(queue), -1)
    outcome_of[queue.needs_slot] = shape_of
    rejections = recent_rejections(queue.ads, outcome_of, matches.supply.now)
    outcomes = [judge.outcome(shape, negotiation, rejections.get(shape, "")) for shape in range(len(matches.shapes))]
    rest = np.flatnonzero(~queue.needs_slot)
    kinds, first = joint(*(queue.ads.column(name).at(rest) for name in ("JobStatus", "JobUniverse", "HoldReason")))
    outcome_of[rest] = len(outcomes) + kinds
    return outcomes + [_without_slot(queue, row) for row in rest[first].tolist()], outcome_of


def _without_slot(queue: Queue, row: int) -> Outcome:
    if queue.held[row]:
        reason = string_of(without_secrets(queue.ads.text("HoldReason", row)))[:_MAX_HOLD_REASON].strip()
        reason = reason or "no reason was given"
        # The part before the particulars, such as a file or a host.
        gist = reason.partition(":")[0].partition(" from slot")[0][:80]
        message = f"Held: {reason.rstrip('.')}. Mend the cause, then run `condor_release`."
        return Outcome(Verdict.HELD, Reason.HELD, f"Held: {gist}", message)
    universe = SLOTLESS_UNIVERSES[int(queue.ads.numbers("JobUniverse")[row])]
    message = f"A {universe} universe job needs no slot; its schedd starts it."
    return Outcome(Verdict.NO_SLOT_NEEDED, Reason(f"{universe}_universe"), f"{universe.title()} universe", message)


def remedy_of(words: list[Words]) -> str:
    return listed(list(dict.fromkeys(part.remedy for part in words)), most=6)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
