"""Placing the queue on the free slots, and judging the cores that are left."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from jobs.causes import CAUSES
from jobs.fit import Fit
from jobs.supply import STANDARD_RESOURCES, Supply
from poolpolicy.condor.matching import bitsets
from poolpolicy.condor.table import Mask, Numbers, Rows

# The startd rounds a request up to these after the match, as far as the slot has any left.
_QUANTA = {"memory": 128, "disk": 1024}
_CORES = STANDARD_RESOURCES.index("cpus")
_TRIES_BEFORE_SIFTING = 4
_NOBODY = 255
# For each combination of causes: fewer causes first, then the earlier cause.
_RANKS = np.array([bin(causes).count("1") * 8 + bitsets.first(causes or 128) for causes in range(256)], np.uint8)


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
    """`shapes` has each job's shape, oldest job first. `slots` says which free slots take part."""
    taking_part = bitsets.of(slots)
    present = np.unique(shapes).tolist()
    open_to = {shape: taking_part & ~reduce(or_, fit.against[shape]) for shape in present}
    fitting = bitsets.mask(reduce(or_, open_to.values(), 0), supply.free_count)
    filling = _Filling(fit, supply, open_to)
    placed = np.fromiter(map(filling.place, shapes.tolist()), bool, len(shapes))
    idle = np.where(slots, supply.free_amounts[_CORES], 0)
    usable = np.where(slots, idle - filling.left[_CORES], 0)
    cause, nearest = _judge(fit, filling.left, np.unique(shapes[~placed]).tolist(), np.flatnonzero(idle > usable))
    return Placement(idle, idle * fitting, usable, cause, nearest, placed)


class _Filling:
    def __init__(self, fit: Fit, supply: Supply, open_to: dict[int, int]) -> None:
        self.requests, self.open_to = fit.requests, open_to
        self.left = supply.free_amounts.copy()
        self.quanta = np.array([_QUANTA.get(name, 1) for name in supply.resources])
        self.divisible = supply.slots.partitionable[supply.free_rows].tolist()
        self.untouched = np.ones(supply.free_count, bool)
        self.not_full = supply.free

    def place(self, shape: int) -> bool:
        if not (slots := self.open_to[shape]):
            return False
        slots &= self.not_full
        request, tries = self.requests[shape], 0
        while slots:
            slot = bitsets.first(slots)
            # The match itself has vouched for a slot that is as the poll saw it.
            if self.untouched[slot] or (request <= self.left[:, slot]).all():
                self._take(slot, request)
                break
            slots ^= 1 << slot
            if (tries := tries + 1) == _TRIES_BEFORE_SIFTING:
                slots &= bitsets.of(self.untouched | (request[:, None] <= self.left).all(axis=0))
        self.open_to[shape] = slots
        return bool(slots)

    def _take(self, slot: int, request: Numbers) -> None:
        self.untouched[slot] = False
        left = self.left[:, slot]
        left -= np.minimum(np.ceil(request / self.quanta) * self.quanta, left) if self.divisible[slot] else left.copy()
        if left[_CORES] < 1:
            self.not_full &= ~(1 << slot)


def _judge(fit: Fit, left: Numbers, unplaced: list[int], stranded: Rows) -> tuple[Rows, Rows]:
    count = left.shape[1]
    best, nearest = np.full(len(stranded), _NOBODY, np.uint8), np.full(len(stranded), -1)
    amounts = left[: len(STANDARD_RESOURCES), stranded]
    known: dict[tuple[int, int], np.ndarray] = {}

    def flags(place: int, slots: int) -> np.ndarray:
        if (place, slots) not in known:
            if len(known) * len(stranded) > 50_000_000:
                known.clear()
            known[place, slots] = bitsets.mask(slots, count)[stranded].view(np.uint8) * np.uint8(1 << place)
        return known[place, slots]

    weights = np.array([[1 << CAUSES.index(name)] for name in STANDARD_RESOURCES], np.uint8)
    for shape in unplaced if len(stranded) else []:
        causes = np.bitwise_or.reduce((amounts < fit.requests[shape, : len(amounts), None]) * weights)
        for place, slots in enumerate(fit.against[shape]):
            if slots:
                causes |= flags(place, slots)
        ranks = _RANKS.take(causes)
        nearest[ranks < best] = shape
        np.minimum(best, ranks, out=best)
    cause, shapes = np.full(count, len(CAUSES)), np.full(count, -1)
    cause[stranded], shapes[stranded] = np.where(best == _NOBODY, len(CAUSES), best % 8), nearest
    return cause, shapes
