"""One job against each site, and one slot against the queue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jobs.analysis import Analysis
from jobs.matching.causes import CAUSE_TITLES, CAUSES, NO_DEMAND
from jobs.why_idle.verdicts import Judge, capitalized, remedy_of
from jobs.why_idle.wording import amount_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.units import count, duration

RULE_TITLES = {
    "memory": "Memory",
    "disk": "Disk",
    "gpus": "GPUs",
    "cpus": "Cores",
    "lifetime": "Time",
    "policy": "Site policy",
    "requirements": "Its Requirements",
}


@dataclass(frozen=True)
class SiteAnswer:
    """`cells` has the sentences under each of RULE_TITLES: those that block the job on the site's nearest slots."""

    name: str
    slots: int
    fitting: int
    free: int
    cells: list[list[str]]
    remedy: str


def site_answers(judge: Judge, shape: int) -> list[SiteAnswer]:
    supply, matches = judge.supply, judge.matches(shape)
    answers = []
    for name, positions in supply.sites.items():
        slots = positions & supply.potential
        gaps = [] if matches & positions else judge.gaps(shape, slots, 1)
        words = judge.explain(gaps[0], shape) if gaps else []
        cells = [[part.cause for part in words if part.reason == reason] for reason in RULE_TITLES]
        fitting, free = (matches & slots).bit_count(), (matches & positions & supply.free).bit_count()
        answers.append(SiteAnswer(name, slots.bit_count(), fitting, free, cells, capitalized(remedy_of(words))))
    return sorted(answers, key=lambda site: (-site.free, -site.fitting, sum(map(len, site.cells))))


def smallest_changes(judge: Judge, shape: int) -> list[str]:
    """What would let it run at all or, if it could, start now."""
    supply, matches = judge.supply, judge.matches(shape)
    if matches & supply.free:
        return []
    among = supply.free & ~supply.retiring if matches else supply.potential
    changes = []
    for gap in judge.gaps(shape, among):
        remedy = remedy_of(judge.explain(gap, shape))
        changes.append(f"{capitalized(remedy)}{', to start now' if matches else ''}.")
    return list(dict.fromkeys(changes))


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
        if slot.state == "Unclaimed":
            return SlotAnswer("It is not idle: all of its cores are in use.")
        return SlotAnswer(f"It takes no new job while its state is {slot.state}, which the node's own config decides.")
    position = int(positions[0])
    idle, usable = placement.idle[position], placement.usable[position]
    if not idle:
        return SlotAnswer("It shares its core with a partner slot, and is free for a job of its own priority.")
    if idle == usable:
        return SlotAnswer("The queue would fill it. It waits only for the negotiator.")
    cause = (*CAUSES, NO_DEMAND)[placement.cause[position]]
    start = f"The queue would fill {count(usable, 'core')}. " if usable else ""
    if cause == NO_DEMAND:
        return SlotAnswer(f"{start}{count(idle - usable, 'core')} would stay idle, since no other job waits.")
    shape = int(placement.nearest[position])
    unplaced = np.flatnonzero(analysis.queue.needs_slot)[~placement.placed]
    nearest = int(unplaced[analysis.outcome_of[unplaced] == shape][0])
    summary = (
        f"{start}{count(idle - usable, 'core')} stranded: {CAUSE_TITLES[cause][0].lower()}{CAUSE_TITLES[cause][1:]}."
    )
    return SlotAnswer(summary, _causes_on(analysis, judge, shape, position, cause), nearest)


def _causes_on(analysis: Analysis, judge: Judge, shape: int, position: int, cause: str) -> tuple[str, ...]:
    supply = analysis.supply
    if cause == "retiring":
        return ("The pilot is past GLIDEIN_ToRetire, and starts no new job.",)
    if cause == "lifetime" and (needed := analysis.fit.runtimes[shape]) > supply.time_left[position]:
        return (f"It needs {duration(needed)}, and the pilot has {duration(supply.time_left[position])} left.",)
    if gaps := judge.gaps(shape, 1 << position, 1):
        return tuple(f"{words.cause}." for words in judge.explain(gaps[0], shape, "piece of this slot that is free"))
    if cause == "policy":
        return ("The slot's START refuses it once the jobs placed before it have taken their share.",)
    if cause not in supply.resources:
        return ("The jobs placed before it use up a resource that it needs.",)
    asked = amount_of(cause, analysis.fit.requests[shape, supply.resources.index(cause)])
    return (f"It asks for {asked}, which is more than the jobs placed before it leave.",)
