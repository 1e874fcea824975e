"""What a job waits for when no free slot matches it, but some slot would."""

from __future__ import annotations

import numpy as np

from jobs.matching.away import LAST_SEEN
from jobs.matching.causes import rule_of
from jobs.matching.later import UNKNOWN_TIME
from jobs.matching.renewal import AT_REST, HEALTH_CHECKS
from jobs.matching.supply import STANDARD_RESOURCES
from jobs.why_idle.figures import moment, quoted, shortened
from jobs.why_idle.outcome import Reason
from jobs.why_idle.wording import Wording
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.units import count, listed
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME
from sites.rules.block import DRAIN_RULE

# A reason, a headline and a message.
Wait = tuple[Reason, str, str]
_LACKING = {Reason.GPUS: "GPUs", Reason.CPUS: "cores", Reason.LIFETIME: "time"}
_FOR_THE_LOAD = "It waits for the load to fall, or the node's owner to leave."


class Waiting:
    def __init__(self, wording: Wording) -> None:
        self.wording, self.matches, self.supply = wording, wording.matches, wording.supply
        self._known: dict[tuple[object, int], Wait] = {}

    def cause(self, shape: int, matches: int) -> Wait:
        """`matches` are the renewed slots that match it now."""
        supply = self.supply
        if not matches:
            return self._clock(shape)
        states = (
            (supply.away, self._no_pilots),
            (supply.offline, self._offline),
            (supply.backfill, self._backfill),
            (supply.draining, self._draining),
            (supply.shutting_down, self._shutting_down),
            (supply.unhealthy, self._unhealthy),
        )
        # Each is the cause only if it holds on every slot that the ones before it leave.
        for slots, words in states:
            if not matches & ~supply.blocked:
                break
            if not matches & ~slots:
                if (key := (words.__name__, matches)) not in self._known:
                    self._known[key] = words(matches)
                return self._known[key]
            matches &= ~slots
        if not matches & ~supply.blocked:
            cause = self.wording.blocks(matches)
            return Reason.BLOCKED, cause, f"{cause}. It fits nowhere else, and waits for the block to end."
        if blocked := matches & supply.behind_busy_partner:
            message = (
                f"{self._fits(matches)}. Partner slot busy: {count(blocked.bit_count(), 'slot')} of them must stand "
                "empty while a high-priority job uses the core. It waits for that job to end, or for another slot."
            )
            return Reason.PARTNER_BUSY, "Partner slot busy", message
        if not matches & ~supply.unavailable:
            return self._held_by_node(matches)
        # Free slots that would take it if they were new.
        if not (near := (matches >> supply.free_count) & supply.free):
            return self._busy(shape, matches)
        if not near & ~supply.retiring:
            message = (
                f"{self._fits(matches)}, but the free ones are on pilots that are retiring. It waits for a new pilot."
            )
            return Reason.RETIRING, "The free slots that fit are retiring", message
        return self._not_yet(shape, matches, near & ~supply.retiring)

    def _fits(self, matches: int) -> str:
        return f"It fits {count(matches.bit_count(), 'slot')} at {self.wording.place(matches)}"

    def _not_yet(self, shape: int, matches: int, near: int) -> Wait:
        if not (gaps := self.wording.gaps(shape, near, 1)):
            return self._busy(shape, matches)
        gap, fits = gaps[0], self._fits(matches)
        causes = self.wording.explain(gap, shape, "free slot that accepts it")
        if block := next((words for words in causes if words.reason == Reason.BLOCKED), None):
            return block.reason, block.headline, f"{block.cause}. {fits}, and waits for the block to end."
        first, message = causes[0], f"{'. '.join(words.cause for words in causes)}. {fits} when they are empty and new"
        reach = self.matches.shapes.reach
        if any(reach.of(each.clause.text) & AT_REST.keys() for each in gap.blockers):
            return Reason.LOAD, "Waits for the load to fall", f"{message}. {_FOR_THE_LOAD}"
        if first.reason in (Reason.POLICY, Reason.REQUIREMENTS):
            return first.reason, f"For now: {first.headline}", f"{message}, so it waits."
        lacking = self.supply.spelled(gap.blockers[0].resource) if first.reason == Reason.RESOURCE else first.reason
        return (
            first.reason,
            f"Waits for a slot with enough {_LACKING.get(first.reason, lacking)} free",
            f"{message}, so it waits.",
        )

    def _busy(self, shape: int, matches: int) -> Wait:
        custom = self.supply.resources[len(STANDARD_RESOURCES) :]
        if asked := listed(
            [self.supply.spelled(name) for name in custom if self.matches.shapes.request(name)[shape] > 0]
        ):
            message = (
                f"{self._fits(matches)}, and none with {asked} is free. It waits for a job that uses {asked} to end."
            )
            return Reason.RESOURCE, f"Waits for a slot with enough {asked} free", message
        message = f"{self._fits(matches)}, and none is free. It waits for one to free up."
        return Reason.BUSY, "Every slot that fits is busy", message

    def _clock(self, shape: int) -> Wait:
        matches, now, later = self.matches.ever(shape), self.supply.now, self.matches.later
        refusals = self.matches.matching.refusals(shape)
        time = opening.first_time(matches) if (opening := later.opening(shape, refusals)) else UNKNOWN_TIME
        when = f"from about {moment(time, now)}" if time < UNKNOWN_TIME else "later"
        timed = next(refusal for refusal in refusals if refusal.slots & matches)
        if timed.of_job and (deferred := self.matches.shapes.deferral_times[shape]) > 0:
            message = (
                f"Its `deferral_time` is {moment(deferred, now)}. {self._fits(matches)}, and waits for that deferral "
                "to end."
            )
            return Reason.DEFERRED, "Waits for its deferral time", message
        clause, place = quoted(timed.clause.text), self.wording.place(timed.slots & matches)
        if rule := rule_of(timed.clause):
            reason = Reason.DOWNTIME if rule == DRAIN_RULE.attribute.lower() else Reason.WINDOW
            sentence = self.supply.ads.strings(rule + stamps.SENTENCE_SUFFIX)[bitsets.first(timed.slots & matches)]
            message = f"{place} refuses it for now: {sentence}. {self._fits(matches)} {when}, and waits until then."
            return (
                reason,
                f"Waits for a {'window' if reason == Reason.WINDOW else 'downtime to end'} at {place}",
                message,
            )
        whose = "Its requirement" if timed.of_job else f"At {place}, the START clause"
        message = f"{whose} `{clause}` depends on the time. {self._fits(matches)} {when}, and waits until then."
        return Reason.CLOCK, f"Waits for the time when {clause}", message

    def _no_pilots(self, matches: int) -> Wait:
        if not matches & ~self.supply.stand_ins:
            place, entries = self.wording.place(matches), listed(self.wording.strings(ENTRY_NAME, matches))
            message = (
                f"It fits what the factory lists for {entries} at {place}, of which the pool has had no pilot lately. "
                "It waits for one. A clause on an attribute that the entry lacks counts as met, so a real pilot may "
                "still refuse it."
            )
            return Reason.NO_PILOTS, f"Waits for a pilot at {place}", message
        matches &= ~self.supply.stand_ins
        place, seen = self.wording.place(matches), self.supply.amount(LAST_SEEN)[bitsets.positions(matches)].max()
        if seen >= self.supply.now:
            message = f"It fits new pilots at {place}; those that run now have an older policy. It waits for one."
        else:
            when = moment(seen, self.supply.now)
            message = (
                f"It fits only pilots at {place}, and none such is in the pool; last seen {when}. It waits for one."
            )
        return Reason.NO_PILOTS, f"Waits for a pilot at {place}", message

    def _offline(self, matches: int) -> Wait:
        message = f"{self._fits(matches)}, on machines that are offline. It waits for one to be woken or started."
        return Reason.OFFLINE, "Every machine that fits is offline", message

    def _backfill(self, matches: int) -> Wait:
        message = (
            f"{self._fits(matches)}, all for backfill. It can start there whenever the other slots leave the cores "
            "idle, and is evicted when they need them."
        )
        return Reason.BACKFILL, "Fits only backfill slots", message

    def _draining(self, matches: int) -> Wait:
        why = "".join(f" ({shortened(reason)})" for reason in self.wording.strings("DrainReason", matches)[:1])
        rows = self.supply.rows[bitsets.positions(matches)]
        ends = self.supply.slots.amount("ExpectedMachineGracefulDrainingCompletion")[rows]
        first = np.min(ends, where=ends > self.supply.now, initial=np.inf)
        when = f" The first expects to be empty by {moment(first, self.supply.now)}." if first < np.inf else ""
        message = (
            f"{self._fits(matches)}, on nodes that are draining{why}.{when} It waits for a drain to end, which takes "
            "`condor_drain -cancel` unless the node was told to resume."
        )
        return Reason.DRAINING, "Every node that fits is draining", message

    def _shutting_down(self, matches: int) -> Wait:
        message = (
            f"{self._fits(matches)}, on nodes that are shutting down or restarting. It waits for one to come back."
        )
        return Reason.UNAVAILABLE, "Every node that fits is shutting down", message

    def _unhealthy(self, matches: int) -> Wait:
        checks = shortened(self.supply.ads.text(HEALTH_CHECKS, bitsets.first(matches)))
        message = f"{self._fits(matches)}, on nodes that fail a health check (`{checks}`). It waits for one to recover."
        return Reason.UNAVAILABLE, "Every node that fits is unhealthy", message

    def _held_by_node(self, matches: int) -> Wait:
        states, start = (
            " or ".join(self.wording.strings("State", matches)),
            self.supply.ads.text("Start", bitsets.first(matches)),
        )
        message = f"{self._fits(matches)}, and none takes a job while its state is {states}."
        if states == "Owner" and self.matches.shapes.reach.of(start or "true") & AT_REST.keys():
            return Reason.LOAD, "Waits for the load to fall", f"{message} {_FOR_THE_LOAD}"
        return (
            Reason.UNAVAILABLE,
            f"Every slot that fits is in the state {states}",
            f"{message} It waits for the node to allow that.",
        )
