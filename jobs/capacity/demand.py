"""What a provisioner should start: the unplaced jobs, the sites that would take them, and the pilots that they need."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jobs.analysis import Analysis
from jobs.capacity.placement import Placement
from jobs.matching.away import like_next_pilots
from jobs.matching.matches import Matches
from jobs.matching.room import rounded
from jobs.matching.supply import STANDARD_RESOURCES
from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching import bitsets
from sites.policy import stamps
from sites.policy.clock import UNSTATED_SECONDS


@dataclass(frozen=True)
class Request:
    cpus: int
    memory_mb: int
    disk_mb: int
    gpus: int
    runtime_seconds: int
    sites: Sequence[str]
    jobs: int


@dataclass(frozen=True)
class SiteDemand:
    """`jobs` would run here. `pilots` is for this site's even share of each, so that the sites' figures add up."""

    site: str
    jobs: int
    pilots: int


@dataclass(frozen=True)
class Demand:
    requests: list[Request]
    sites: list[SiteDemand]
    pilots: int
    jobs_without_site: int


def pilots_taking(analysis: Analysis, matches: Matches, shapes: Rows, slots: Mask | None) -> dict[int, int]:
    """Returns, for each of the shapes, the positions of the new pilots that would run it. `slots` says which count."""
    supply = analysis.supply
    chosen = like_next_pilots(supply.slots) & (True if slots is None else slots)
    next_pilots = bitsets.of(chosen[supply.rows]) & supply.potential
    next_pilots &= ~bitsets.of(supply.ads.has(stamps.PAUSED))
    # A pilot that runs now does not drain for a downtime, and the next one will.
    until_down = np.nan_to_num(supply.ads.numbers(stamps.DRAINS_AT) - supply.now, nan=np.inf)
    lasts = {
        seconds: bitsets.of((supply.time_left >= seconds) & (until_down > (seconds or UNSTATED_SECONDS)))
        for seconds in set(analysis.fit.runtimes.tolist())
    }
    runtimes = analysis.fit.runtimes
    return {shape: matches.of(shape) & next_pilots & lasts[runtimes[shape]] for shape in np.unique(shapes).tolist()}


def demand_of(analysis: Analysis, taking: Mapping[int, int], shapes: Rows, placement: Placement) -> Demand:
    """Returns what the unplaced jobs call for. `shapes` has each job's shape, and `taking` is `pilots_taking`."""
    supply = analysis.supply
    sizes = np.array([supply.amount(name) for name in STANDARD_RESOURCES])
    # Where an entry does not state its memory or disk, its cores alone say how many jobs a pilot holds.
    sizes[:2][(sizes[:2] == 0) & supply.ads.has(stamps.STAND_IN)] = 2**53
    divisible = supply.slots.partitionable[supply.rows]

    alike: Counter[tuple[int, float, tuple[float, ...]]] = Counter()
    unplaced = np.bincount(shapes, placement.unplaced + placement.unplaced_behind).astype(np.intp)
    for shape, jobs in zip(np.flatnonzero(unplaced).tolist(), unplaced[unplaced > 0].tolist(), strict=True):
        seconds, asked = analysis.fit.runtimes[shape], analysis.fit.requests[shape, : len(STANDARD_RESOURCES)]
        alike[taking[shape], seconds, tuple(asked.tolist())] += jobs

    requests: Counter[tuple[float, tuple[float, ...], tuple[str, ...]]] = Counter()
    names, site_of = list(supply.sites), np.zeros(len(supply.rows), np.intp)
    for number, positions in enumerate(supply.sites.values()):
        site_of[bitsets.positions(positions)] = number
    waiting, pilots = np.zeros(len(names), np.intp), np.zeros(len(names))
    for (fitting, seconds, amounts), jobs in alike.items():
        places = bitsets.positions(fitting)
        taken = rounded(np.array(amounts), STANDARD_RESOURCES)
        holds = (sizes[:, places][taken > 0] // taken[taken > 0, None]).min(axis=0)
        # The site may start any of its kinds of pilot, so count on the one that holds the fewest.
        room = np.full(len(names), np.inf)
        np.minimum.at(room, site_of[places], np.where(divisible[places], np.maximum(holds, 1), 1))
        sites = np.flatnonzero(np.isfinite(room))
        requests[seconds, amounts, tuple(map(names.__getitem__, sites.tolist()))] += jobs
        waiting[sites] += jobs
        pilots[sites] += jobs / max(len(sites), 1) / room[sites]

    shares = _whole_pilots(pilots)
    listed = [
        Request(int(cpus), math.ceil(memory), math.ceil(disk / 1024), int(gpus), int(seconds), sites_taking, jobs)
        for (seconds, (memory, disk, gpus, cpus), sites_taking), jobs in requests.most_common()
    ]
    by_site = [SiteDemand(*site) for site in zip(names, waiting.tolist(), shares, strict=True) if site[1]]
    return Demand(listed, by_site, sum(shares), sum(request.jobs for request in listed if not request.sites))


def _whole_pilots(shares: np.ndarray) -> list[int]:
    """Rounds the sum up rather than each share, or one job that fits fifty sites would call for fifty pilots."""
    whole = np.floor(shares + 1e-9)
    missing = max(math.ceil(shares.sum() - 1e-6) - int(whole.sum()), 0)
    whole[np.argsort(whole - shares, kind="stable")[:missing]] += 1
    return whole.astype(int).tolist()
