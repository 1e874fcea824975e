"""Users who ask for far more memory or cores than their jobs use."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from jobs.findings.queue import schedds_of
from jobs.usage.sampling import Sampled
from poolpolicy.core.condor.ads.table import AdTable, Numbers, Rows
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.findings.observation import Observation, Severity
from poolpolicy.core.units import count, size
from sites.nodes.slots import Slots, groups_of

# A younger job may not have reached its peak.
_SETTLED_SECONDS = 600
_LEAST_JOBS = 5
# Nine jobs in ten use no more than this share of their request.
_SHARE_USED = 0.3
_LEAST_SPARE_MB, _LEAST_SPARE_CORES = 1024, 1.4
# A free core with less memory than this beside it is of use to few jobs.
_MB_FOR_A_CORE = 1024


def over_requests(sampled: Sampled) -> Iterator[Observation]:
    slots, rows = sampled.slots, sampled.rows
    memory, cores = (asked_and_used(slots, rows, sampled.jobs, sampled.now, name) for name in ("Memory", "Cpus"))
    is_settled = ~(sampled.now - slots.ads.numbers("JobStart")[rows] < _SETTLED_SECONDS)
    users = slots.ads.column("RemoteUser").map(lambda text: string_of(text).partition("@")[0], object)[rows]
    for user, jobs in groups_of(users, np.flatnonzero(is_settled & (users != ""))).items():
        sentences, stranded = [], 0
        if len(some := _wasteful(*memory, jobs, _LEAST_SPARE_MB)):
            asked, used = (each[some] for each in memory)
            stranded = _cores_without_memory(slots, rows[some], asked - used)
            enough = size(math.ceil(used.max() * 1.25 / 512) * 512 or 512)
            sentences.append(
                f"{count(len(some), 'running job')} of {user} ask for {size(round(np.median(asked)))} of memory, and "
                f"nine in ten use {size(math.ceil(np.quantile(used, 0.9)))} or less. That strands "
                f"{count(stranded, 'idle core')} on their nodes. Ask for `request_memory = {enough.replace(',', '')}`."
            )
        if len(some := _wasteful(*cores, jobs, _LEAST_SPARE_CORES)):
            asked, used = (each[some] for each in cores)
            stranded += (unused := int((asked - np.maximum(np.ceil(used - 0.1), 1)).sum()))
            sentences.append(
                f"{count(len(some), 'running job')} of {user} ask for {count(np.median(asked), 'core')}, and nine in "
                f"ten use {np.quantile(used, 0.9):.1f} or less. That strands {count(unused, 'core')}. Ask for a lower "
                "`request_cpus`."
            )
        if sentences:
            severity, sources = (
                Severity.WARNING if stranded else Severity.INFO,
                sampled.slots.ads.strings("GlobalJobId")[rows[jobs]],
            )
            schedds = schedds_of(np.array([job.rsplit("#", 2)[0] for job in sources.tolist()], object))
            yield Observation(
                user, severity, user, " ".join(sentences), "slots", "See the jobs", {"user": user}, sources=schedds
            )


def asked_and_used(slots: Slots, rows: Rows, jobs: AdTable, now: int, resource: str) -> tuple[Numbers, Numbers]:
    """Takes some slots and the ad of each one's job. A figure that neither has is NaN."""
    of_jobs = Side(jobs, now)
    # A static slot's size says nothing of what its job asked for.
    given = np.where(slots.dynamic[rows], slots.amount(resource)[rows], np.nan)
    asked, used = jobs.numbers(f"Request{resource}"), slots.ads.numbers(f"{resource}Usage")[rows]
    used = np.where(np.isnan(used), numbers_of(of_jobs, f"{resource}Usage"), used) if np.isnan(used).any() else used
    return np.where(np.isnan(asked), given, asked).clip(0, 2**40), used.clip(0, 2**40)


def _wasteful(asked: Numbers, used: Numbers, jobs: Rows, least_spare: float) -> Rows:
    """Returns the jobs whose figures are known, if nearly all of them waste their request, and otherwise none."""
    jobs = jobs[(asked[jobs] > 0) & (used[jobs] >= 0)]
    wastes = (used[jobs] <= _SHARE_USED * asked[jobs]) & (asked[jobs] - used[jobs] >= least_spare)
    return jobs if len(jobs) >= _LEAST_JOBS and wastes.mean() >= 0.9 else jobs[:0]


def _cores_without_memory(slots: Slots, rows: Rows, spare: Numbers) -> int:
    """Returns the idle cores beside these slots that lack memory, and that the spare memory would serve."""
    spare_on: defaultdict[str, float] = defaultdict(float)
    for node, megabytes in zip(slots.node[rows].tolist(), spare.tolist(), strict=True):
        spare_on[node] += max(megabytes, 0)
    lacking = slots.amount("Cpus") - slots.amount("Memory") // _MB_FOR_A_CORE
    parents = np.flatnonzero(slots.partitionable & (lacking > 0)).tolist()
    return int(sum(min(lacking[row], spare_on.get(slots.node[row], 0) // _MB_FOR_A_CORE) for row in parents))
