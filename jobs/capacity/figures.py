"""Idle, fitting, usable and stranded cores, for the pool and for each site."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jobs.capacity.placement import Placement
from jobs.matching.causes import Cause
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import Mask, Rows
from sites.nodes.slots import groups_of


@dataclass(frozen=True)
class Cores:
    idle_cores: int
    fitting_cores: int
    usable_cores: int
    stranded: dict[Cause, int]

    @property
    def stranded_cores(self) -> int:
        return self.idle_cores - self.usable_cores


@dataclass(frozen=True)
class SiteCapacity(Cores):
    name: str


@dataclass(frozen=True)
class Capacity(Cores):
    unplaced_jobs: int
    limited_jobs: int
    unknown_jobs: int
    unmaterialized_jobs: int
    sites: list[SiteCapacity]
    # Whether the figures were asked for a site that we do not know.
    unknown_site: bool = False


def capacity_of(
    placement: Placement, supply: Supply, among: Mask | None, *, unknown_jobs: int, unmaterialized_jobs: int
) -> Capacity:
    """Returns the figures of a placement. `among` says which of the pool's slots took part."""
    sites = [name for name, rows in supply.slots.by_site.items() if among is None or among[rows].any()]

    def figures(slots: Rows) -> tuple[int, int, int, dict[Cause, int]]:
        idle, usable = placement.idle[slots], placement.usable[slots]
        stranded = np.bincount(placement.cause[slots], idle - usable, len(Cause))
        by_cause = {cause: int(cores) for cause, cores in zip(Cause, stranded, strict=True)}
        return int(idle.sum()), int(placement.fitting[slots].sum()), int(usable.sum()), by_cause

    by_site, nowhere = groups_of(supply.slots.site[supply.free_rows]), np.empty(0, np.intp)
    return Capacity(
        *figures(np.arange(supply.free_count)),
        unplaced_jobs=int(placement.unplaced.sum()),
        limited_jobs=int(placement.limited.sum()),
        unknown_jobs=unknown_jobs,
        unmaterialized_jobs=unmaterialized_jobs,
        sites=[SiteCapacity(*figures(by_site.get(name, nowhere)), name) for name in sites],
    )
