"""The second stage of an analysis: every job's outcome, whether or not it needs a slot."""

import numpy as np

from jobs.matching.matches import Matches
from jobs.matching.queue import Queue
from jobs.why_idle import holds
from jobs.why_idle.charges import Charges
from jobs.why_idle.figures import shortened
from jobs.why_idle.holdups import Holdups
from jobs.why_idle.negotiation import Negotiation, recently_rejected
from jobs.why_idle.outcome import Outcome, Reason, Verdict
from jobs.why_idle.schedd_jobs import SCHEDD_UNIVERSES, judge_schedd_jobs
from jobs.why_idle.verdicts import Judge
from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching.side import joint

_OF_THE_GRID = Outcome(
    Verdict.NO_SLOT_NEEDED,
    Reason.GRID_UNIVERSE,
    "Grid universe",
    "A grid universe job needs no slot; its schedd starts it.",
)


def judge_queue(
    queue: Queue, matches: Matches, shape_of: Rows, negotiation: Negotiation, charges: Charges
) -> tuple[list[Outcome], Rows]:
    """Returns the distinct outcomes, those of the shapes first, and the index of each job's outcome."""
    outcomes, outcome_of, now = list[Outcome](), np.full(len(queue), -1), matches.supply.now

    def add(jobs: Mask, found: list[Outcome], indices: Rows | int) -> None:
        outcome_of[jobs] = len(outcomes) + indices
        outcomes.extend(found)

    judge, holdups = Judge(matches), Holdups(matches.shapes.ads, negotiation, charges)
    outcome_of[queue.needs_slot] = shape_of
    reasons = queue.ads.strings("LastRejMatchReason")
    rejections = {
        outcome_of[row]: shortened(reasons[row].strip()) for row in recently_rejected(queue.ads, now).tolist()
    }
    judged = {shape: judge.outcome(shape, holdups, rejections.get(shape, "")) for shape in matches.in_like_order()}
    outcomes += map(judged.__getitem__, range(len(judged)))

    held = np.flatnonzero(queue.held)
    kinds, first = joint(*(queue.ads.column(name).at(held) for name in holds.READ))
    add(queue.held, [holds.held(queue.ads, row) for row in held[first].tolist()], kinds)
    if (of_schedds := ~queue.held & np.isin(queue.numbers("JobUniverse"), SCHEDD_UNIVERSES)).any():
        add(of_schedds, *judge_schedd_jobs(queue, of_schedds, negotiation, now))
    if (rest := outcome_of < 0).any():
        add(rest, [_OF_THE_GRID], 0)
    return outcomes, outcome_of
