"""The third stage of an analysis: how each shape fits the free slots. It is all that capacity needs, and is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from jobs.matching.causes import CAUSES, Cause, cause_of
from jobs.matching.matches import Matches
from poolpolicy.core.condor.ads.table import Numbers
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.evaluation import value_against
from poolpolicy.core.condor.matching.leftovers import LeftoverClause, leftover_clauses

_PLACE = {cause: place for place, cause in enumerate(CAUSES)}


@dataclass(frozen=True, eq=False)
class Fit:
    # For each shape and each of CAUSES, the free slots that it holds on.
    against: list[tuple[int, ...]]
    # By shape and resource.
    requests: Numbers
    runtimes: Numbers
    leftover_clauses: list[LeftoverClause]

    @classmethod
    def of(cls, matches: Matches) -> Fit:
        shapes, supply, matching = matches.shapes, matches.supply, matches.matching
        requests = _requests(matches)
        time_left = supply.time_left[: supply.free_count]
        too_short = {seconds: bitsets.of(time_left < seconds) for seconds in set(shapes.runtime.tolist())}
        shared: dict[int, int] = {}
        against = []
        for shape, seconds in enumerate(shapes.runtime.tolist()):
            causes = [supply.retiring, too_short[seconds], *[0] * (len(CAUSES) - 2)]
            for refusal in matching.refusals(shape):
                cause, slots = cause_of(refusal.clause, refusal.of_job), refusal.slots & supply.free
                if cause == Cause.LIFETIME:
                    slots &= ~supply.retiring
                elif cause is None:
                    for resource, amounts, request in zip(
                        supply.resources[:4], supply.free_amounts, requests[shape], strict=False
                    ):
                        short = bitsets.of(amounts < request) & refusal.slots
                        causes[_PLACE[Cause(resource)]] |= short
                        slots &= ~short
                    cause = Cause.POLICY
                causes[_PLACE[cause]] |= slots
            against.append(tuple(shared.setdefault(slots, slots) for slots in causes))
        divisible = supply.slots.partitionable[supply.rows] & (supply.side.rows < supply.free_count)
        clauses = leftover_clauses(shapes.side, supply.side, divisible, frozenset(supply.resources))
        return cls(against, requests, shapes.runtime, clauses)

    def as_data(self) -> dict[str, Any]:
        sets: dict[int, int] = {}
        against = [[sets.setdefault(slots, len(sets)) for slots in causes] for causes in self.against]
        lists = {"requests": self.requests.tolist(), "runtimes": self.runtimes.tolist()}
        lists["leftover_clauses"] = [vars(clause) for clause in self.leftover_clauses]
        return {"sets": [f"{slots:x}" for slots in sets], "against": against, "width": self.requests.shape[1], **lists}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Fit:
        sets = [int(text, 16) for text in data["sets"]]
        against = [tuple(map(sets.__getitem__, causes)) for causes in data["against"]]
        return cls(
            against,
            np.array(data["requests"], np.float64).reshape(-1, data["width"]),
            np.array(data["runtimes"], np.float64),
            [LeftoverClause(**fields) for fields in data["leftover_clauses"]],
        )


def _requests(matches: Matches) -> Numbers:
    shapes, supply = matches.shapes, matches.supply
    requests = np.array([shapes.request(name) for name in supply.resources]).T.copy()
    for place, name in enumerate(supply.resources):
        # A request that depends on the slot, such as all of its cores, is taken as on the first slot that matches.
        for shape in np.flatnonzero(np.isnan(requests[:, place]) & shapes.ads.has(f"request{name}")).tolist():
            if free := matches.of(shape) & supply.free:
                value = value_against(shapes.side, shape, f"request{name}", supply.side, bitsets.first(free))
                requests[shape, place] = value if type(value) in (int, float) else np.nan
    requests = np.clip(np.nan_to_num(requests, posinf=0), 0, None)
    cores = supply.resources.index("cpus")
    requests[:, cores] = np.maximum(requests[:, cores], 1)
    return requests
