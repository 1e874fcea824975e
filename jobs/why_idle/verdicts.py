"""The verdict on a job that needs a slot, and the sentence that explains it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from jobs.matching.causes import rule_of
from jobs.matching.matches import Matches
from jobs.matching.parallel import PARALLEL_UNIVERSE
from jobs.matching.room import room_for
from jobs.why_idle.blame import Gap
from jobs.why_idle.figures import quoted
from jobs.why_idle.holdups import Holdups
from jobs.why_idle.outcome import Outcome, Reason, Verdict
from jobs.why_idle.waiting import Waiting
from jobs.why_idle.wording import Wording
from jobs.why_idle.words import capitalized, remedy_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.units import count, duration
from sites.layouts.plan import HIGH_TYPE
from sites.policy import stamps
from sites.policy.submit_names import HIGH_PRIORITY

_TO_BE_CLAIMED = (
    Reason.PARALLEL,
    "Waits for its schedd to claim its slots",
    "It waits for its schedd, which claims slots for parallel jobs in turn.",
)


class Judge:
    def __init__(self, matches: Matches) -> None:
        self.matches, self.shapes, self.supply = matches, matches.shapes, matches.supply
        self.wording = Wording(matches)
        self._waiting = Waiting(self.wording)

    def outcome(self, shape: int, holdups: Holdups, rejection: str) -> Outcome:
        if not self.shapes.ads.text("Requirements", shape):
            return _not_analysed(
                "Its ad has no Requirements, which every queued job has. Dump whole ads, with `condor_q -long`."
            )
        matches = self.matches.of(shape)
        free, is_parallel = (
            matches & self.supply.free,
            self.shapes.ads.numbers("JobUniverse")[shape] == PARALLEL_UNIVERSE,
        )
        ever = matches if matches and not is_parallel else self.matches.ever(shape)
        if self.supply.left_out and not free:
            return _not_analysed(self.supply.left_out)
        if not ever:
            return self._unknown(shape) or self._never(shape)
        sites, known = self.wording.sites(ever), holdups.known(shape)
        if is_parallel:
            if parallel := self._parallel(shape, ever, free, sites):
                return parallel
            known = known or (_TO_BE_CLAIMED if free else None)
        if known and known[0] == Reason.BLOCKED:
            return Outcome(Verdict.WAITING, *known, sites=sites)
        if not free:
            reason, headline, message = self._waiting.cause(shape, matches)
            if known:
                # A new slot would not start it, or would not keep it.
                reason, headline, message = *known[:2], f"{known[2]} {message}"
            return Outcome(Verdict.WAITING, reason, headline, message + self._not_high_priority(shape), sites=sites)
        reason, headline, holdup = known or holdups.negotiator(shape, rejection)
        verb = "matches" if free.bit_count() == 1 else "match"
        message = f"{count(free.bit_count(), 'free slot')} {verb}, at {self.wording.place(free)}. {holdup}"
        message += self._time_warning(shape, free) + self._not_high_priority(shape)
        return Outcome(Verdict.MATCHES, reason, headline, message, free.bit_count(), sites)

    def _parallel(self, shape: int, ever: int, free: int, sites: tuple[str, ...]) -> Outcome | None:
        """Returns None if the free slots hold all of its nodes."""
        supply, needed = self.supply, self.shapes.machine_counts[shape]
        request = np.nan_to_num([self.shapes.request(name)[shape] for name in supply.resources])
        request[supply.resources.index("cpus")] = cores = max(request[supply.resources.index("cpus")], 1)

        def room(slots: int) -> int:
            positions = bitsets.positions(slots)
            amounts = np.array([supply.amount(name)[positions] for name in supply.resources])
            return room_for(request, amounts, supply.slots.partitionable[supply.rows[positions]], supply.resources)

        needs = f"Its `machine_count` is {needed:,.0f}, so it needs that many slots of {count(cores, 'core')} at once"
        if (most := max(room(ever & supply.potential & ~supply.backfill), 1)) < needed:
            message = (
                f"{needs}. The dedicated slots at {self.wording.place(ever)} hold {most:,}. Lower `machine_count` to "
                f"{most}."
            )
            return Outcome(Verdict.NEVER, Reason.PARALLEL, "Needs more dedicated slots than there are", message)
        if free and (now := room(free)) < needed:
            message = (
                f"{needs}. The dedicated slots at {self.wording.place(ever)} hold {most:,}, and {now:,} now. It waits "
                "for the rest."
            )
            return Outcome(
                Verdict.WAITING, Reason.PARALLEL, "Waits for enough dedicated slots", message, free.bit_count(), sites
            )
        return None

    def _not_high_priority(self, shape: int) -> str:
        """The rule of a pair takes such a job for an ordinary one, which its user would not guess."""
        if self.shapes.ads.text(HIGH_PRIORITY, shape) != "true":
            return ""
        refused = 0
        for refusal in self.matches.matching.refusals(shape):
            refused |= (
                refusal.slots & self._high_slots
                if stamps.kind_of_rule(rule_of(refusal.clause)) == "poolpolicypairrule"
                else 0
            )
        if not refused:
            return ""
        return (
            f" At {self.wording.place(refused)} it counts as an ordinary job, since its user is not on "
            "`high_priority_users`. Ask a coordinator to add the user to that list."
        )

    @cached_property
    def _high_slots(self) -> int:
        return bitsets.of(self.supply.amount("SlotTypeID") == HIGH_TYPE)

    def _time_warning(self, shape: int, free: int) -> str:
        if not (needed := self.shapes.runtime[shape]):
            return ""
        longest = self.supply.time_left[self.wording.largest("time", self.supply.time_left, free)]
        if needed <= longest:
            return ""
        return f" It needs {duration(needed)} and none has over {duration(longest)} left, so it would be cut short."

    def _unknown(self, shape: int) -> Outcome | None:
        refusals = self.matches.lasting_refusals(shape)
        if not (unsure := [refusal for refusal in refusals if refusal.unknown]):
            return None
        possible = self.supply.potential
        for refusal in refusals:
            possible &= ~refusal.slots | refusal.unknown
        own = next((refusal for refusal in unsure if refusal.of_job), None)
        culprit = own if own and own.clause.trouble else next((r for r in unsure if r.unknown & possible), None)
        if culprit is None:
            return None
        names = () if culprit.clause.trouble else sorted(self.shapes.reach.of(culprit.clause.text))
        texts = {name: self.shapes.ads.text(name, shape) for name in names}
        unread = [
            f"its {name} cannot be read: {error}"
            for name, text in texts.items()
            if text and (error := reads_of(text).error)
        ]
        slow = f"`{quoted(culprit.clause.text)}` is too large or too slow to evaluate"
        detail = culprit.clause.trouble or next(iter(unread), slow)
        whose = "Its ad" if culprit.of_job else f"Its match with {self.wording.place(culprit.unknown)}"
        message = f"{whose} could not be analysed: {detail.rstrip('.')}. Correct or simplify that expression."
        return _not_analysed(message)

    def _never(self, shape: int) -> Outcome:
        if not self.supply.potential:
            return Outcome(
                Verdict.NEVER, Reason.NO_SLOTS, "The pool has no slots", "The pool has no slots. Start some nodes."
            )
        gaps = self.wording.gaps(shape, self.supply.potential, 2)
        nearest, *_ = words = [self.wording.explain(gap, shape) for gap in gaps]
        causes = ". ".join(each.cause for each in nearest)
        remedies = dict.fromkeys(
            remedy_of(each, with_asides=each is not nearest) + self._fewer_machines(shape, gap)
            for gap, each in zip(gaps, words, strict=True)
        )
        message = f"{causes}. {capitalized(', or '.join(remedies))}."
        return Outcome(Verdict.NEVER, nearest[0].reason, nearest[0].headline, message)

    def _fewer_machines(self, shape: int, gap: Gap) -> str:
        """A request that is lowered to all that one slot has leaves room for one node of a parallel job."""
        is_for_one_slot = len(gap.blockers) > 1 or gap.blockers[0].resource
        sure = 1 if is_for_one_slot else gap.slots.bit_count()
        return f" and lower `machine_count` to {sure}" if sure < self.shapes.machine_counts[shape] else ""


def _not_analysed(message: str) -> Outcome:
    return Outcome(Verdict.UNKNOWN, Reason.NOT_ANALYSED, "Could not be analysed", message)
