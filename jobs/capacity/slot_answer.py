"""One slot against the queue: why its cores are idle."""

from dataclasses import dataclass

import numpy as np

from jobs.analysis import Analysis
from jobs.matching.causes import CAUSE_TITLES, Cause
from jobs.why_idle.figures import amount_of
from jobs.why_idle.verdicts import Judge
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.units import count, duration


@dataclass(frozen=True)
class SlotAnswer:
    summary: str
    causes: tuple[str, ...] = ()
    # The row in the queue of the unplaced job that comes nearest to fitting.
    nearest: int | None = None


def slot_answer(analysis: Analysis, judge: Judge, row: int) -> SlotAnswer:
    supply, placement = analysis.supply, analysis.placement
    slot = supply.slots.slot(row)
    if not len(positions := np.flatnonzero(supply.free_rows == row)):
        if slot.user:
            return SlotAnswer(f"It is not idle: {slot.user} has claimed it.")
        if row in supply.rows[bitsets.positions(supply.behind_busy_partner)]:
            return SlotAnswer("Partner slot busy: a high-priority job has this core, so it starts nothing.")
        if supply.slots.offline[row]:
            return SlotAnswer("It is offline: the machine sleeps, or has yet to be started.")
        if supply.slots.backfill[row]:
            return SlotAnswer("It is a backfill slot, whose cores are counted with the slots that they belong to.")
        if slot.state == "Unclaimed":
            return SlotAnswer("It is not idle: all of its cores are in use.")
        return SlotAnswer(f"It takes no new job while its state is {slot.state}, which the node's own config decides.")
    position = int(positions[0])
    idle, usable = placement.idle[position], placement.usable[position]
    if not idle:
        return SlotAnswer("It shares its core with a partner slot, and is free for a job of its own priority.")
    if idle == usable:
        return SlotAnswer("The queue would fill it. It waits only for the negotiator.")
    cause = tuple(Cause)[placement.cause[position]]
    start = f"The queue would fill {count(usable, 'core')}. " if usable else ""
    if cause == Cause.NO_DEMAND:
        return SlotAnswer(f"{start}{count(idle - usable, 'core')} would stay idle, since no other job waits.")
    shape = int(placement.nearest[position])
    rows = np.flatnonzero(analysis.queue.is_demand)
    alike = analysis.outcome_of[rows] == shape
    # Where all of them are placed, it is one that a factory has yet to make.
    nearest = int(np.append(rows[alike & ~placement.placed], rows[alike])[0])
    summary = (
        f"{start}{count(idle - usable, 'core')} stranded: {CAUSE_TITLES[cause][0].lower()}{CAUSE_TITLES[cause][1:]}."
    )
    return SlotAnswer(summary, _causes_on(analysis, judge, shape, position, cause), nearest)


def _causes_on(analysis: Analysis, judge: Judge, shape: int, position: int, cause: Cause) -> tuple[str, ...]:
    supply = analysis.supply
    if cause == Cause.RETIRING:
        return ("The pilot is past GLIDEIN_ToRetire, and starts no new job.",)
    if cause == Cause.LIMIT:
        reached = analysis.fit.charges.reached(shape)
        return tuple(limit.sentence for limit in reached) or (
            "The jobs placed before it reach a quota or limit that it counts against.",
        )
    if cause == Cause.LIFETIME and (needed := analysis.fit.runtimes[shape]) > supply.time_left[position]:
        return (f"It needs {duration(needed)}, and the pilot has {duration(supply.time_left[position])} left.",)
    if gaps := judge.wording.gaps(shape, 1 << position, 1):
        return tuple(
            f"{words.cause}." for words in judge.wording.explain(gaps[0], shape, "piece of this slot that is free")
        )
    if cause == Cause.POLICY:
        return ("The slot's START refuses it once the jobs placed before it have taken their share.",)
    if cause not in supply.resources:
        return ("The jobs placed before it use up a resource that it needs.",)
    asked = amount_of(cause, analysis.fit.requests[shape, supply.resources.index(cause)])
    return (f"It asks for {asked}, which is more than the jobs placed before it leave.",)
