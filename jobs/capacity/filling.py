"""The free slots, as jobs are put on them one by one."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

import numpy as np

from jobs.capacity.fit import Fit
from jobs.capacity.leftovers import Leftovers
from jobs.matching.room import room_for
from jobs.matching.supply import STANDARD_RESOURCES, Supply
from poolpolicy.core.condor.ads.table import Numbers
from poolpolicy.core.condor.matching import bitsets

CORES, _GPUS = STANDARD_RESOURCES.index("cpus"), STANDARD_RESOURCES.index("gpus")
_TRIES_BEFORE_SIFTING = 4
# A slot that has refused this many jobs by an evaluation is offered no more of those, which keeps placing linear.
_MOST_REFUSALS = 20


class Filling:
    def __init__(self, fit: Fit, supply: Supply, open_to: dict[int, int]) -> None:
        self.fit, self.supply, self.open_to = fit, supply, open_to
        self.left = supply.free_amounts.copy()
        self.leftovers = Leftovers(fit.leftover_rules)
        self._divisible = supply.slots.partitionable[supply.free_rows]
        self._untouched = np.ones(supply.free_count, bool)
        self._not_full, self._worn_out, self._refusals = supply.free, 0, Counter[int]()
        self._low_partner = {high: low for low, high in supply.pairs.tolist() if low >= 0}

    def place(self, shape: int) -> float:
        """Puts one job on the first slot that it fits, and returns the cores that it takes, or 0."""
        if not self.open_to[shape]:
            return 0
        if (machines := int(self.fit.shapes.machine_counts[shape])) == 1:
            return self._place_one(shape)
        slots = bitsets.positions(self.open_to[shape] & self._not_full)
        room = room_for(self.fit.requests[shape], self.left[:, slots], self._divisible[slots], self.supply.resources)
        before = self.left.copy(), self._untouched.copy(), self._not_full
        cores = list(takewhile(bool, (self._place_one(shape) for _ in range(machines)))) if room >= machines else []
        if len(cores) == machines:
            return sum(cores)
        # A parallel job starts on all of its slots or on none.
        self.left, self._untouched, self._not_full = before
        return 0

    def _place_one(self, shape: int) -> float:
        is_sized = self.fit.leftover_rules.sized_by_slot[shape]
        slots = self.open_to[shape] & self._not_full
        for closed in (*self.leftovers.closed_to(shape).values(), *[self._worn_out] * bool(is_sized)):
            slots = bitsets.without(slots, closed)
        usual, tries, cores = self.fit.requests[shape], 0, 0.0
        while slots and not (cores := self._take(shape, slot := bitsets.first(slots), usual)):
            slots ^= 1 << slot
            if is_sized and self._is_worn_out(slot):
                self._worn_out |= 1 << slot
            if (tries := tries + 1) == _TRIES_BEFORE_SIFTING and not is_sized:
                slots &= bitsets.of(self._untouched | (usual[:, None] <= self.left).all(axis=0))
        self.open_to[shape] = slots
        return cores

    def _is_worn_out(self, slot: int) -> bool:
        self._refusals[slot] += 1
        return self._refusals[slot] >= _MOST_REFUSALS

    def _take(self, shape: int, slot: int, usual: Numbers) -> float:
        left = self.left[:, slot]
        taken: Numbers | None = left.copy()
        if self._divisible[slot]:
            request = self.leftovers.request(shape, slot, left, usual)
            # The match itself has vouched for a slot that is as the poll saw it.
            if not self._untouched[slot] and not ((request <= left).all() and self.leftovers.admits(shape, slot, left)):
                return 0
            taken = self.fit.leftover_rules.rounding.taken(shape, slot, request, left)
        if taken is None:
            if self._is_worn_out(slot):
                self._not_full &= ~(1 << slot)
            return 0
        taken = np.minimum(taken, left)
        left -= taken
        self._untouched[slot] = False
        self.leftovers.note_start(shape, slot, int(taken[_GPUS]))
        if left[CORES] < 1:
            self._not_full &= ~(1 << slot)
        if slot in self._low_partner:
            self._not_full &= ~(1 << self._low_partner[slot])
        return max(taken.item(CORES), 1)
