"""Both sides' clauses again, on slots that placed jobs have made smaller."""

from __future__ import annotations

import time
from functools import cached_property

import numpy as np

from jobs.capacity.rounding import Rounding
from jobs.matching.causes import Cause, is_own_limit, tested_request
from jobs.matching.shapes import Shapes
from poolpolicy.core.condor.ads.table import Numbers
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.clauses import Clause
from poolpolicy.core.condor.matching.prepared import Pair, Prepared, PreparedClauses
from poolpolicy.core.condor.matching.reach import EVALUATED

# Past either, a slot's first answer stands. The seconds are of this thread's CPU time, in those evaluations.
MAX_EVALUATIONS = 100_000
MAX_SECONDS = 10
_DEVICES, _PIECES = "availablegpus", "numdynamicslots"


class LeftoverRules:
    """What every placement of these shapes shares."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.rounding = shapes, Rounding(shapes)
        changing = frozenset([*shapes.supply.resources, _DEVICES, _PIECES, EVALUATED])

        def may_change(clause: Clause, of_job: bool) -> bool:
            # Placing itself sees to it that each request fits.
            is_implied = tested_request(clause.text) in changing if of_job else is_own_limit(clause, of_job)
            return not is_implied and bool(shapes.reach.of(clause.text) & changing)

        self.clauses = PreparedClauses(shapes.side, shapes.supply.side, may_change)
        self.sized_by_slot = np.logical_or.reduce([shapes.sized_by_slot(name) for name in shapes.supply.resources])

    @cached_property
    def fitting_gpus(self) -> Prepared:
        rows, jobs = np.flatnonzero(self.shapes.ads.has("RequireGPUs")), self.shapes.side
        text = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)"
        return Prepared(text, jobs, self.shapes.supply.side, rows, of_job=True)


class Leftovers:
    """A slot that has refused a job is closed to all later ones that the clause cannot tell from it."""

    def __init__(self, rules: LeftoverRules) -> None:
        self._rules, self._supply = rules, rules.shapes.supply
        self._devices: dict[int, list[str]] = {}
        self._pieces = self._supply.amount(_PIECES)[: self._supply.free_count].copy()
        self._closed: dict[Prepared, dict[object, int]] = {}
        self._answers: dict[object, bool] = {}
        self._seconds = 0.0

    def request(self, shape: int, slot: int, left: Numbers, usual: Numbers) -> Numbers:
        """Returns the shape's request as it is for what is left of the slot."""
        if not self._rules.sized_by_slot[shape]:
            return usual
        shapes, amounts = self._rules.shapes, self._amounts(slot, left)
        values = np.array([shapes.request_on(name, shape, slot, amounts) for name in self._supply.resources])
        return np.where(values > 0, values, np.where(np.isnan(values), usual, usual.clip(max=1)))

    def admits(self, shape: int, slot: int, left: Numbers) -> bool:
        if len(self._answers) > MAX_EVALUATIONS or self._seconds > MAX_SECONDS:
            return True
        for clause in self._rules.clauses.between(shape, slot):
            if (pair := clause.pair(shape, slot)) and self._refuses(pair, self._amounts(slot, left)):
                by_key, key = self._closed.setdefault(clause, {}), clause.job_key(shape)
                by_key[key] = by_key.get(key, 0) | 1 << slot
                return False
        return True

    def closed_to(self, shape: int) -> dict[Cause, int]:
        closed: dict[Cause, int] = {}
        for clause, by_key in self._closed.items():
            if slots := by_key.get(clause.job_key(shape), 0):
                cause = Cause.REQUIREMENTS if clause.of_job else Cause.POLICY
                cause = Cause.GPUS if _DEVICES in clause.text.lower() else cause
                closed[cause] = closed.get(cause, 0) | slots
        return closed

    def note_start(self, shape: int, slot: int, gpus: int) -> None:
        """The startd gives a job the first of the free GPUs that meet its `require_gpus`."""
        self._pieces[slot] += 1
        if gpus and self._rules.clauses.texts:
            devices = self._devices.setdefault(slot, self._supply.gpus_at(slot))
            pair = self._rules.fitting_gpus.pair(shape, slot)
            fitting = [each for each in devices if not pair or pair.number(slot={_DEVICES: f"{{{each}}}"}) > 0]
            for device in fitting[:gpus]:
                devices.remove(device)

    def _amounts(self, slot: int, left: Numbers) -> dict[str, object]:
        amounts: dict[str, object] = dict(zip(self._supply.resources, map(int, left.tolist()), strict=True))
        amounts[_PIECES] = int(self._pieces[slot])
        return amounts | ({_DEVICES: f"{{{','.join(self._devices[slot])}}}"} if slot in self._devices else {})

    def _refuses(self, pair: Pair, amounts: dict[str, object]) -> bool:
        if not (read := {name: amount for name, amount in amounts.items() if pair.slot_has(name)}):
            return False
        if (key := (pair, *read.values())) not in self._answers:
            started = time.thread_time()
            self._answers[key] = pair.truth(slot=read) not in (Truth.TRUE, Truth.UNKNOWN)
            self._seconds += time.thread_time() - started
        return self._answers[key]
