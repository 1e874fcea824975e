"""A running job: where it runs, under which tier, what suspends it, and what it uses against what it asked for."""

import math
from dataclasses import dataclass

import numpy as np

from jobs.matching.queue import SUSPENDED
from jobs.services.own_view import own_rows
from jobs.services.results import Results
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.matching.evaluation import numbers_of, values_of
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.units import duration
from sites.nodes.pairs import pair_rows
from sites.nodes.slots import Slots, groups_of
from sites.policy import stamps


@dataclass(frozen=True)
class Use:
    """Memory and disk are in MB. A figure is None where no ad has it."""

    resource: str
    asked: float | None
    used: float | None


@dataclass(frozen=True)
class RunningJob:
    job_id: str
    schedd: str
    owner: str
    slot: str
    machine: str
    site: str
    node_class: str
    tier: str
    seconds: int | None
    suspended: bool
    message: str
    uses: list[Use]


def running_jobs(results: Results, own: str | None, job_id: str, schedd: str = "") -> list[RunningJob]:
    """Returns the oldest such job of each schedd."""
    queue = results.negotiation.running
    wanted = queue.with_id(job_id) & ((queue.schedd == schedd) | (not schedd)) & (own is None or own_rows(queue, own))
    return [_running(results, int(rows[0]), own) for rows in groups_of(queue.schedd, np.flatnonzero(wanted)).values()]


def _running(results: Results, row: int, own: str | None) -> RunningJob:
    queue, slots, now = results.negotiation.running, results.analysis.supply.slots, results.pool.now
    job, name = queue.ads.take(np.array([row])), queue.ads.strings("RemoteHost")[row]
    # The schedd names the partitionable slot until the startd has told it the job's own.
    claimed = np.flatnonzero(slots.ads.strings("GlobalJobId") == (job.strings("GlobalJobId")[0] or None))
    place = int(claimed[0]) if len(claimed) else slots.by_name.get(name)
    slot = None if place is None else slots.slot(place)
    ad = AdTable(1, {}) if place is None else slots.ads.take(np.array([place]))
    tier = values_of(Side(ad, now), stamps.TIER)[0]
    seconds = _known(now - job.numbers("JobCurrentStartDate")[0])
    is_suspended = job.numbers("JobStatus")[0] == SUSPENDED or (slot is not None and slot.activity == "Suspended")
    where = f"on {slot.name} at {slot.site}" if slot else f"on {name}" if name else "on its schedd"
    message = f"It runs {where}" + f", under tier {tier}" * isinstance(tier, str)
    message += f", and started {duration(seconds)} ago." if seconds is not None else "."
    message += f" It is suspended, {_suspender(slots, place, own)}." if is_suspended else ""
    return RunningJob(
        job_id=queue.job_id(row),
        schedd=queue.schedd[row],
        owner=queue.owner[row],
        slot=slot.name if slot else name,
        machine=slot.machine if slot else "",
        site=slot.site if slot else "",
        node_class=slot.node_class if slot else "",
        tier=tier if isinstance(tier, str) else "",
        seconds=None if seconds is None else int(seconds),
        suspended=bool(is_suspended),
        message=message,
        uses=_uses(Side(job, now), ad if len(claimed) or (slot and slot.kind != "partitionable") else AdTable(1, {})),
    )


def _suspender(slots: Slots, place: int | None, own: str | None) -> str:
    for low, high in pair_rows(slots).tolist():
        if low == place and slots.claimed[high]:
            other = slots.slot(high)
            whose = f" ({other.job_id} of {other.user})" * (own is None and bool(other.job_id))
            return f"since a high-priority job{whose} has its core, on {other.short_name}. It goes on when that ends"
    return "by the node's own policy or by `condor_suspend`"


def _uses(job: Side, slot: AdTable) -> list[Use]:
    def of_job(name: str, unit: float = 1) -> float | None:
        return _known(numbers_of(job, name)[0] / unit)

    def used(name: str, unit: float = 1) -> float | None:
        """A slot's figure is newer than the one that has reached the schedd."""
        return of_job(name, unit) if (of_slot := _known(slot.numbers(name)[0] / unit)) is None else of_slot

    uses = [
        Use("cpus", of_job("RequestCpus"), used("CpusUsage")),
        Use("memory", of_job("RequestMemory"), used("MemoryUsage")),
        Use("disk", of_job("RequestDisk", 1024), used("DiskUsage", 1024)),
    ]
    return uses + [Use("gpus", of_job("RequestGPUs"), used("GPUsAverageUsage"))] * bool(of_job("RequestGPUs"))


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
