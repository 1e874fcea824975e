"""Suspendable pairs: ours, and those that were set up by hand."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.matching.evaluation import numbers_of, values_of
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.memo import kept_with_first_argument
from sites.layouts.plan import PAIR_ROLE, PARTNER
from sites.nodes.slots import Slot, Slots

# An attribute that gives a slot's role, with its values for low and high, and one that gives the partner's SlotID.
_RECIPES: tuple[tuple[str, object, object, str], ...] = (
    (PAIR_ROLE, "low", "high", PARTNER),
    ("PairRole", "low", "high", "PairSlotID"),
    ("IsHighPrioritySlot", False, True, ""),
)


@dataclass(frozen=True)
class Pair:
    machine: str
    low: Slot
    high: Slot
    suspended_seconds: int | None


@kept_with_first_argument(1)
def pair_rows(slots: Slots) -> Rows:
    """The row of each pair's low slot and of its high one, in reading order."""
    pairs: list[tuple[int, int]] = []
    side, slot_ids = Side(slots.ads, 0), slots.amount("SlotID")
    taken = slots.dynamic | slots.partitionable
    for attribute, low, high, partner in _RECIPES:
        rows = np.flatnonzero(slots.ads.has(attribute) & ~taken)
        roles = dict(zip(rows.tolist(), values_of(side, attribute, rows), strict=True))
        rows = np.array([row for row, role in roles.items() if role in (low, high)], np.intp)
        named = numbers_of(side, partner) if partner and len(rows) else np.full(len(slots), np.nan)
        for members in slots.nodes_of(rows).values():
            ids = slot_ids[members]
            partners = np.where(np.isnan(named[members]), ids.min() + ids.max() - ids, named[members])
            highs = {slot_ids[row]: row for row in members.tolist() if roles[row] == high}
            found = zip(members.tolist(), partners.tolist(), strict=True)
            pairs += [(row, highs[other]) for row, other in found if roles[row] == low and other in highs]
        taken[rows] = True
    pairs.sort(key=lambda pair: (slots.site[pair[0]].casefold(), slots.node[pair[0]], slot_ids[pair[0]]))
    return np.array(pairs, np.intp).reshape(-1, 2)


def pair_at(slots: Slots, rows: Rows, now: int) -> Pair:
    low, high = (slots.slot(int(row)) for row in rows)
    since = slots.ads.numbers("EnteredCurrentActivity")[rows[0]]
    suspended = low.activity == "Suspended" and np.isfinite(since)
    return Pair(low.machine, low, high, max(int(now - since), 0) if suspended else None)


def select_pairs(slots: Slots, site: str = "") -> Rows:
    pairs = pair_rows(slots)
    return pairs[slots.site[pairs[:, 0]] == slots.site_called(site)] if site else pairs
