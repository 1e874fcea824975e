"""The first stage of an analysis: which slots each shape of job matches, and which clauses refuse the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from jobs.matching.later import Later
from jobs.matching.queue import Queue
from jobs.matching.shapes import Shapes
from jobs.matching.stand_ins import waived
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Matching, Refusal, match
from poolpolicy.core.memo import kept_with_first_argument


@dataclass(frozen=True, eq=False)
class Matches:
    shapes: Shapes
    supply: Supply
    matching: Matching

    def of(self, shape: int) -> int:
        """Returns the set of the supply's positions that the shape matches."""
        return self._left_by(tuple(self.matching.by_job[shape]))

    @kept_with_first_argument(1024)
    def _left_by(self, refusals: tuple[Refusal, ...]) -> int:
        return _without(self._open_to_all, refusals)

    def in_like_order(self) -> list[int]:
        """Returns the shapes, with those that have the same refusals next to each other."""
        alike: dict[tuple[Refusal, ...], list[int]] = {}
        for shape, refusals in enumerate(self.matching.by_job):
            alike.setdefault(tuple(refusals), []).append(shape)
        return list(chain.from_iterable(alike.values()))

    def ever(self, shape: int) -> int:
        """Returns those, and the positions that it will match as time passes."""
        if not self.later.opening(shape, self.matching.refusals(shape)):
            return self.of(shape)
        return _without(self.supply.free | self.supply.potential, self.lasting_refusals(shape))

    def lasting_refusals(self, shape: int) -> list[Refusal]:
        return self.later.lasting(shape, self.matching.refusals(shape))

    @cached_property
    def later(self) -> Later:
        return Later(self.shapes.side, self.supply, self.shapes.reach)

    @cached_property
    def _open_to_all(self) -> int:
        return _without(self.supply.free | self.supply.potential, self.matching.for_all)


def _without(positions: int, refusals: Iterable[Refusal]) -> int:
    refused = 0
    for refusal in refusals:
        refused |= refusal.slots
    return bitsets.without(positions, refused)


def match_queue(queue: Queue, supply: Supply, jobs: Mask | None = None) -> tuple[Matches, Rows]:
    """Returns the matches, and the shape of each of these jobs, oldest first. The default is those that need a slot."""
    shapes, shape_of = Shapes.of(queue.ads, np.flatnonzero(queue.needs_slot if jobs is None else jobs), supply)
    return Matches(shapes, supply, waived(match(shapes.side, supply.side), shapes.side, supply)), shape_of
