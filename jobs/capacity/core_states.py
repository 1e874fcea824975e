"""Every core of the pool in one state: busy, usable, stranded by some cause, or unavailable."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from jobs.analysis import Analysis
from jobs.matching.causes import CAUSE_TITLES
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.memo import kept_with_first_argument
from sites.nodes.counted import with_busy_cores
from sites.nodes.pairs import pair_rows
from sites.nodes.slots import Slots, groups_of

# The causes stand in the order of Placement.cause.
STATE_TITLES = {"busy": "Busy", "usable": "Usable", **CAUSE_TITLES, "unavailable": "Takes no jobs"}
_BUSY, _USABLE, _FIRST_CAUSE, _UNAVAILABLE = 0, 1, 2, -1


@dataclass(frozen=True, eq=False)
class CoreStates:
    slots: Slots
    # By slot and state.
    cores: Rows

    def totals(self, rows: Rows | None = None) -> dict[str, int]:
        return dict(
            zip(STATE_TITLES, (self.cores if rows is None else self.cores[rows]).sum(axis=0).tolist(), strict=True)
        )

    @kept_with_first_argument(1024)
    def machines(self, site: str) -> list[tuple[str, list[int]]]:
        rows = self.slots.of_site(site)
        groups = groups_of(self.slots.ads.strings("Machine"), rows[self.cores[rows].any(axis=1)])
        return [(machine, self.cores[members].sum(axis=0).tolist()) for machine, members in groups.items()]


@kept_with_first_argument(1)
def core_states(analysis: Analysis) -> CoreStates:
    supply, placement = analysis.supply, analysis.placement
    slots = supply.slots
    cpus = np.where(slots.away | slots.backfill, 0, slots.amount("Cpus")).astype(np.intp)
    low, high = pair_rows(slots).T
    cpus[np.where(slots.claimed[high], low, high)] = 0
    cores = np.zeros((len(slots), len(STATE_TITLES)), np.intp)
    cores[:, _BUSY], cores[:, _UNAVAILABLE] = cpus * with_busy_cores(slots), cpus * ~slots.claimed
    cores[supply.free_rows, _UNAVAILABLE] = 0
    cores[supply.free_rows, _USABLE] = placement.usable
    cores[supply.free_rows, _FIRST_CAUSE + placement.cause] = placement.idle - placement.usable
    return CoreStates(slots, cores)
