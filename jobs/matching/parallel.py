"""Parallel jobs, which need several slots at once, all dedicated to their schedd."""

from functools import partial

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Numbers
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN

PARALLEL_UNIVERSE = 11
DEDICATED = "TARGET.DedicatedScheduler == "
MAX_MACHINES = 1_000_000


def with_dedicated_clause(jobs: AdTable) -> AdTable:
    """The schedd offers such a job only its own dedicated slots, whatever the job's Requirements say."""
    rows = np.flatnonzero((jobs.numbers("JobUniverse") == PARALLEL_UNIVERSE) & jobs.has("Requirements"))
    if not len(rows):
        return jobs
    named = jobs.strings("Scheduler")[rows]
    schedulers = np.where(named != "", named, "DedicatedScheduler@" + jobs.strings(SCHEDD_COLUMN)[rows])
    column = jobs.column("Requirements")
    for scheduler in set(schedulers.tolist()):
        clause = f"{DEDICATED}{quote(scheduler)}"
        column = column.rewritten(rows[schedulers == scheduler], partial(_extended, clause))
    return jobs.with_columns([column])


def machine_counts(jobs: AdTable) -> Numbers:
    counts = np.nan_to_num(jobs.numbers("MinHosts")).clip(1, MAX_MACHINES)
    return np.where(jobs.numbers("JobUniverse") == PARALLEL_UNIVERSE, np.floor(counts), 1)


def _extended(clause: str, requirements: str) -> str:
    return f"({requirements}) && {clause}"
