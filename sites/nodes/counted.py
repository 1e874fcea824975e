"""The slots behind the figures for busy and idle cores. A pair's core counts once."""

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.memo import kept_with_first_argument
from sites.nodes.pairs import pair_rows
from sites.nodes.slots import Slots


def free_slots(slots: Slots) -> Mask:
    is_unclaimed = (slots.ads.strings("State") == "Unclaimed") & (slots.amount("Cpus") >= 1)
    return is_unclaimed & ~slots.offline & ~slots.backfill


@kept_with_first_argument(1)
def with_busy_cores(slots: Slots) -> Mask:
    busy, (low, high) = slots.claimed & ~slots.away & ~slots.backfill, pair_rows(slots).T
    busy[low[slots.claimed[high]]] = False
    return busy


def with_idle_cores(slots: Slots) -> Mask:
    idle, pairs = free_slots(slots), pair_rows(slots)
    idle[pairs[idle[pairs].all(axis=1), 1]] = False
    idle[pairs[slots.claimed[pairs].any(axis=1)]] = False
    return idle


def cores_of(slots: Slots, rows: Rows) -> int:
    chosen, pairs = np.zeros(len(slots), bool), pair_rows(slots)
    chosen[rows] = True
    chosen[pairs[chosen[pairs].all(axis=1), 1]] = False
    return int(slots.amount("Cpus")[chosen].sum())


COUNTED = {"busy": with_busy_cores, "idle": with_idle_cores}
