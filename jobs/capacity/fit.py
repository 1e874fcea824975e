"""The third stage of an analysis: how each shape fits the free slots. It is all that capacity needs, and is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from jobs.capacity.leftovers import LeftoverRules
from jobs.matching.causes import CAUSES, Cause, cause_of
from jobs.matching.matches import Matches
from jobs.matching.shapes import Shapes
from jobs.matching.supply import Supply
from jobs.why_idle.charges import Charges
from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Refusal
from poolpolicy.core.condor.matching.stored_sets import NumberOf

_PLACE = {cause: place for place, cause in enumerate(CAUSES)}


@dataclass(frozen=True, eq=False)
class Fit:
    shapes: Shapes
    # For each shape and each of CAUSES, the free slots that it holds on.
    against: list[tuple[int, ...]]
    # By shape and resource.
    requests: Numbers
    runtimes: Numbers
    # The shapes that some slot would take if it were empty and new.
    could_run: Mask
    charges: Charges

    @classmethod
    def of(cls, matches: Matches, charges: Charges) -> Fit:
        shapes, supply, matching = matches.shapes, matches.supply, matches.matching
        requests = _requests(matches)
        time_left = supply.time_left[: supply.free_count]
        too_short = {seconds: bitsets.of(time_left < seconds) for seconds in set(shapes.runtime.tolist())}
        shared: dict[bitsets.Key, int] = {}

        @cache
        def cause_behind(refusal: Refusal) -> Cause | None:
            return cause_of(refusal.clause, refusal.of_job)

        @cache
        def union(cause: Cause | None, *refusals: Refusal) -> int:
            slots = reduce(or_, (refusal.slots & supply.free for refusal in refusals))
            slots = bitsets.without(slots, supply.retiring) if cause == Cause.LIFETIME else slots
            return shared.setdefault(bitsets.key(slots), slots)

        @cache
        def causes_of(refusals: tuple[Refusal, ...], seconds: float, request: tuple[float, ...]) -> tuple[int, ...]:
            causes, by_cause = [supply.retiring, too_short[seconds], *[0] * (len(CAUSES) - 2)], defaultdict(list)
            for refusal in refusals:
                by_cause[cause_behind(refusal)].append(refusal)
            for cause, alike in by_cause.items():
                slots = union(cause, *alike)
                for part, some in ({cause: slots} if cause else _by_resource(slots, supply, request)).items():
                    place = _PLACE[part]
                    if causes[place] or not cause:
                        some |= causes[place]
                        some = shared.setdefault(bitsets.key(some), some)
                    causes[place] = some
            return tuple(causes)

        against, could_run = [], []
        for shape, seconds in enumerate(shapes.runtime.tolist()):
            refusals = tuple(matching.refusals(shape))
            is_split = None in map(cause_behind, refusals)
            against.append(causes_of(refusals, seconds, tuple(requests[shape].tolist()) if is_split else ()))
            could_run.append(matches.of(shape) > supply.free)
        return cls(shapes, against, requests, shapes.runtime, np.array(could_run, bool), charges)

    @cached_property
    def leftover_rules(self) -> LeftoverRules:
        return LeftoverRules(self.shapes)

    def as_data(self, number_of: NumberOf) -> dict[str, Any]:
        against = [list(map(number_of, causes)) for causes in self.against]
        lists = {"requests": self.requests.tolist(), "runtimes": self.runtimes.tolist()}
        lists |= {
            "could_run": self.could_run.tolist(),
            "shapes": self.shapes.rows.tolist(),
            "charges": self.charges.as_data(),
        }
        return {"against": against, "width": self.requests.shape[1], **lists}

    @classmethod
    def from_data(cls, data: dict[str, Any], sets: Sequence[int], jobs: AdTable, supply: Supply) -> Fit:
        against = [tuple(map(sets.__getitem__, causes)) for causes in data["against"]]
        return cls(
            Shapes(jobs, np.array(data["shapes"], np.intp), supply),
            against,
            np.array(data["requests"], np.float64).reshape(-1, data["width"]),
            np.array(data["runtimes"], np.float64),
            np.array(data["could_run"], bool),
            Charges.from_data(data["charges"]),
        )


def _by_resource(slots: int, supply: Supply, request: Sequence[float]) -> dict[Cause, int]:
    """Splits the slots of a clause that tests every resource at once by what each lacks."""
    lacking = zip(supply.resources[:4], supply.free_amounts, request, strict=False)
    short = {Cause(resource): bitsets.of(amounts < asked) & slots for resource, amounts, asked in lacking}
    return short | {Cause.POLICY: slots & ~reduce(or_, short.values())}


def _requests(matches: Matches) -> Numbers:
    shapes, supply = matches.shapes, matches.supply
    requests = np.array([shapes.request(name) for name in supply.resources]).T.copy()
    for place, name in enumerate(supply.resources):
        # Placing asks each slot. Elsewhere, such a request is taken as on the first slot that matches.
        for shape in np.flatnonzero(shapes.sized_by_slot(name)).tolist():
            if positions := matches.of(shape):
                requests[shape, place] = shapes.request_on(name, shape, bitsets.first(positions))
    requests = np.clip(np.nan_to_num(requests, posinf=0), 0, 2**53)
    cores = supply.resources.index("cpus")
    requests[:, cores] = np.maximum(requests[:, cores], 1)
    return requests
