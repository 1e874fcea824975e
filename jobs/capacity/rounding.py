"""What a partitionable slot gives a job: its request, rounded up as that node rounds."""

from __future__ import annotations

import math

import numpy as np

from jobs.matching.room import rounded
from jobs.matching.shapes import Shapes
from poolpolicy.core.condor.ads.table import Numbers
from poolpolicy.core.condor.matching.prepared import Prepared
from sites.nodes.preflight.rounding import MUST_ROUND, ROUNDING_PREFIX


class Rounding:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes, self._supply = shapes, shapes.supply
        ads, resources = self._supply.ads, self._supply.resources
        has_policy = ads.has("ConsumptionCpus")
        self._must_fit = has_policy | (ads.numbers(MUST_ROUND) == 1)
        rules = [f"{prefix}{name}" for name in resources for prefix in ("consumption", ROUNDING_PREFIX)]
        self._is_own = np.logical_or.reduce([ads.has(name) for name in (*rules, "DiskQuantum", MUST_ROUND)])
        self._prepared: dict[str, Prepared] = {}

    def taken(self, shape: int, slot: int, request: Numbers, left: Numbers) -> Numbers | None:
        """Returns None if the node insists on a rounded size that the slot no longer has."""
        resources = self._supply.resources
        taken = rounded(request, resources)
        if self._is_own[slot]:
            present = dict(zip(resources, map(int, left.tolist()), strict=True))
            for place, name in enumerate(resources):
                if (own := self._by_own_rule(name, shape, slot, request[place], present)) >= 0:
                    taken[place] = math.ceil(own)
        if (taken <= left).all():
            return taken
        # Otherwise the startd tries again with every request as it was.
        return None if self._must_fit[slot] else np.ceil(request)

    def _by_own_rule(self, name: str, shape: int, slot: int, request: float, left: dict[str, int]) -> float:
        ads, jobs, slots = self._supply.ads, self._shapes.side, self._supply.side
        if ads.text(f"consumption{name}", slot):
            text, of_job = f"MY.consumption{name}", False
        elif text := ads.text(ROUNDING_PREFIX + name, slot):
            of_job = True
        else:
            quantum = ads.numbers("DiskQuantum")[slot] if name == "disk" else math.nan
            return math.ceil(request / quantum) * quantum if 1 <= quantum < math.inf else math.nan
        if text not in self._prepared:
            self._prepared[text] = Prepared(text, jobs, slots, (jobs if of_job else slots).rows, of_job=of_job)
        if not (pair := self._prepared[text].pair(shape, slot)):
            return math.nan
        return pair.number(slot={key: amount for key, amount in left.items() if pair.slot_has(key)})
