"""Jobs that a factory has yet to materialize. Each job that it has made shows how far it has come."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jobs.matching.queue import Queue
from poolpolicy.core.condor.ads.table import AdTable, Rows
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN
from poolpolicy.core.condor.matching.side import joint, members
from poolpolicy.core.condor.schedds import is_own
from poolpolicy.core.memo import kept_with_first_argument

MAX_JOBS = 10**9


@dataclass(frozen=True, eq=False)
class Factories:
    """Of the pool's own schedds, and not paused."""

    # One job of each factory, and how many are still to come.
    ads: AdTable
    remaining: Rows
    # By row of the queue: how many more like it would appear as fast as they are started.
    behind: Rows

    @staticmethod
    @kept_with_first_argument(1)
    def of(queue: Queue) -> Factories:
        jobs, behind = queue.all_jobs, np.zeros(len(queue), np.intp)
        remaining = jobs.numbers("TotalSubmitProcs") - jobs.numbers("JobMaterializeNextProcId")
        rows = np.flatnonzero((remaining > 0) & ~(jobs.numbers("JobMaterializePaused") > 0))
        place_of = np.full(len(jobs), -1)
        place_of[queue.rows[queue.needs_slot]] = np.flatnonzero(queue.needs_slot)
        examples = []
        for part in members(joint(*(jobs.column(name).at(rows) for name in (SCHEDD_COLUMN, "ClusterId")))[0]):
            cluster = rows[part]
            example = cluster[place_of[cluster].argmax()]
            if is_own(jobs.strings(SCHEDD_COLUMN)[example], queue.own_schedds):
                examples.append(example)
                # With max_materialize, the rest wait for these to leave the queue, however many slots there are.
                at_once = np.fmin(remaining[example], jobs.numbers("JobMaterializeLimit")[example] - len(cluster))
                if place_of[example] >= 0:
                    behind[place_of[example]] = np.clip(at_once, 0, MAX_JOBS)
        chosen = np.array(examples, np.intp)
        return Factories(jobs.take(chosen), remaining[chosen].clip(max=MAX_JOBS).astype(np.intp), behind)
