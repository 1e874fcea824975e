"""The first stage of an analysis: which slots each shape of job matches, and which clauses refuse the others."""

from dataclasses import dataclass

import numpy as np

from jobs.matching.queue import Queue
from jobs.matching.shapes import Shapes
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.matching.clauses import Matching, match


@dataclass(frozen=True, eq=False)
class Matches:
    shapes: Shapes
    supply: Supply
    matching: Matching

    def of(self, shape: int) -> int:
        """Returns the set of the supply's positions that the shape matches."""
        refused = 0
        for refusal in self.matching.refusals(shape):
            refused |= refusal.slots
        return (self.supply.free | self.supply.potential) & ~refused


def match_queue(queue: Queue, supply: Supply) -> tuple[Matches, Rows]:
    """Returns the matches, and the shape of each job that needs a slot, oldest first."""
    shapes, shape_of = Shapes.of(queue.ads, np.flatnonzero(queue.needs_slot), supply)
    return Matches(shapes, supply, match(shapes.side, supply.side)), shape_of
