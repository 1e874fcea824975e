"""The last stage of an analysis: placing the queue on the free slots, and judging the cores that are left."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

import numpy as np

from jobs.capacity.fit import Fit
from jobs.capacity.recheck import Recheck
from jobs.matching.causes import CAUSES, Cause
from jobs.matching.supply import STANDARD_RESOURCES, Supply
from poolpolicy.core.condor.ads.table import Mask, Numbers, Rows
from poolpolicy.core.condor.matching import bitsets
from sites.nodes.pairs import pair_rows

# The startd rounds a request up to these after the match, as far as the slot has any left.
_QUANTA = {"memory": 128, "disk": 1024}
_CORES = STANDARD_RESOURCES.index("cpus")
_POLICY = CAUSES.index(Cause.POLICY)
_TRIES_BEFORE_SIFTING = 4
_NOBODY = 255
# For each combination of causes: fewer causes first, then the earlier cause.
_RANKS = bytes(causes.bit_count() * 8 + bitsets.first(causes or 128) for causes in range(256))
_FLAG_BYTES = 50_000_000


@dataclass(frozen=True, eq=False)
class Placement:
    """Arrays by free slot, but for `placed`, which is by job."""

    idle: Numbers
    fitting: Numbers
    usable: Numbers
    # An index into CAUSES, or one past its end where no job is left; and the shape that it was judged against.
    cause: Rows
    nearest: Rows
    placed: Mask


def place(fit: Fit, supply: Supply, shapes: Rows, slots: Mask) -> Placement:
    """Puts each job on the first free slot of `slots` that it fits. `shapes` has each job's shape, oldest first."""
    taking_part = bitsets.of(slots)
    present = np.unique(shapes).tolist()
    open_to = {shape: taking_part & ~reduce(or_, fit.against[shape]) for shape in present}
    fits = bitsets.mask(reduce(or_, open_to.values(), 0), supply.free_count)
    filling = _Filling(fit, supply, open_to)
    placed = np.fromiter(map(filling.place, shapes.tolist()), bool, len(shapes))
    idle = np.where(slots, supply.free_amounts[_CORES], 0)
    usable = np.where(slots, idle - filling.left[_CORES], 0)
    ranks, nearest = _judge(fit, filling, np.unique(shapes[~placed]).tolist(), np.flatnonzero(idle > usable))
    fitting = idle * fits
    _count_pairs_once(supply, slots, (idle, fitting, usable), ranks, nearest)
    return Placement(idle, fitting, usable, np.where(ranks == _NOBODY, len(CAUSES), ranks % 8), nearest, placed)


def rounded(requests: Numbers, resources: tuple[str, ...]) -> Numbers:
    quanta = np.array([_QUANTA.get(name, 1) for name in resources])
    return np.ceil(requests / quanta) * quanta


def _count_pairs_once(supply: Supply, slots: Mask, cores: tuple[Numbers, ...], ranks: Rows, nearest: Rows) -> None:
    """A pair's core counts only when neither slot is claimed, and then as the better of the two."""
    pairs = supply.pairs
    claimed = pairs[supply.slots.claimed[pair_rows(supply.slots)].any(axis=1)].ravel()
    whole = pairs[(pairs >= 0).all(axis=1)]
    low, high = whole[slots[whole].all(axis=1)].T
    for figure in cores:
        figure[claimed[claimed >= 0]] = 0
        figure[low], figure[high] = np.maximum(figure[low], figure[high]), 0
    nearest[low] = np.where(ranks[high] < ranks[low], nearest[high], nearest[low])
    ranks[low] = np.minimum(ranks[low], ranks[high])


class _Filling:
    def __init__(self, fit: Fit, supply: Supply, open_to: dict[int, int]) -> None:
        self.requests, self.open_to = fit.requests, open_to
        self.left = supply.free_amounts.copy()
        self.taken = rounded(fit.requests, supply.resources)
        self.divisible = supply.slots.partitionable[supply.free_rows].tolist()
        self.untouched = np.ones(supply.free_count, bool)
        self.not_full = supply.free
        self.resources, self.recheck = supply.resources, Recheck(fit.leftover_clauses)
        self.low_partner = {high: low for low, high in supply.pairs.tolist() if low >= 0}

    def place(self, shape: int) -> bool:
        if not (slots := self.open_to[shape]):
            return False
        slots &= self.not_full
        if closed := self.recheck.closed_to(shape):
            slots &= ~closed
        request, tries = self.requests[shape], 0
        while slots:
            slot = bitsets.first(slots)
            # The match itself has vouched for a slot that is as the poll saw it.
            if self.untouched[slot] or ((request <= self.left[:, slot]).all() and self._still_starts(shape, slot)):
                self._take(slot, self.taken[shape])
                break
            slots ^= 1 << slot
            if (tries := tries + 1) == _TRIES_BEFORE_SIFTING:
                slots &= bitsets.of(self.untouched | (request[:, None] <= self.left).all(axis=0))
        self.open_to[shape] = slots
        return bool(slots)

    def _still_starts(self, shape: int, slot: int) -> bool:
        if not self.recheck.applies_to(slot):
            return True
        return self.recheck.admits(shape, slot, dict(zip(self.resources, self.left[:, slot].tolist(), strict=True)))

    def _take(self, slot: int, request: Numbers) -> None:
        self.untouched[slot] = False
        left = self.left[:, slot]
        left -= np.minimum(request, left) if self.divisible[slot] else left.copy()
        if left[_CORES] < 1:
            self.not_full &= ~(1 << slot)
        if slot in self.low_partner:
            self.not_full &= ~(1 << self.low_partner[slot])


def _judge(fit: Fit, filling: _Filling, unplaced: list[int], stranded: Rows) -> tuple[Rows, Rows]:
    left, count = filling.left, filling.left.shape[1]
    best, nearest = np.full(len(stranded), _NOBODY, np.uint8), np.full(len(stranded), -1)
    amounts = np.ascontiguousarray(left[: len(STANDARD_RESOURCES), stranded])
    kept = max(16, _FLAG_BYTES // max(len(stranded), 1))

    @lru_cache(maxsize=kept)
    def holds_on(place: int, slots: int) -> np.ndarray:
        return bitsets.mask(slots, count)[stranded].view(np.uint8) * np.uint8(1 << place)

    @lru_cache(maxsize=kept)
    def short_of(resource: int, request: float) -> np.ndarray:
        return (amounts[resource] < request).view(np.uint8) * np.uint8(1 << CAUSES.index(STANDARD_RESOURCES[resource]))

    def against_now(shape: int) -> tuple[int, ...]:
        against = fit.against[shape]
        if closed := filling.recheck.closed_to(shape):
            return (*against[:_POLICY], against[_POLICY] | closed, *against[_POLICY + 1 :])
        return against

    causes = np.empty(len(stranded), np.uint8)
    alike = {(against_now(shape), *fit.requests[shape, : len(amounts)].tolist()): shape for shape in reversed(unplaced)}
    for (against, *requests), shape in reversed(alike.items()) if len(stranded) else []:
        causes.fill(0)
        for resource, request in enumerate(requests):
            causes |= short_of(resource, request)
        for place, slots in enumerate(against):
            if slots:
                causes |= holds_on(place, slots)
        ranks = np.frombuffer(causes.tobytes().translate(_RANKS), np.uint8)
        if (better := ranks < best).any():
            best[better], nearest[better] = ranks[better], shape
    all_ranks, shapes = np.full(count, _NOBODY), np.full(count, -1)
    all_ranks[stranded], shapes[stranded] = best, nearest
    return all_ranks, shapes
