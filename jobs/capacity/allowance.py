"""What is left of each quota and limit while a queue is placed."""

import math

from jobs.why_idle.charges import Charges


class Allowance:
    def __init__(self, charges: Charges) -> None:
        self._of = charges.of_shape
        self._room = [limit.room for limit in charges.limits]
        self._most = [limit.most for limit in charges.limits]

    def permits(self, shape: int) -> bool:
        return all(self._room[index] >= (amount or 1) for index, amount in self._of(shape))

    def start(self, shape: int, cores: float) -> None:
        for index, amount in self._of(shape):
            self._room[index] -= amount or cores
            self._most[index] -= amount or cores

    def on_new_pilots(self, shape: int, jobs: int, cores: float) -> int:
        """Returns how many of that many jobs the limits would let start."""
        for index, amount in self._of(shape):
            if (most := self._most[index]) < math.inf:
                jobs = min(jobs, max(0, int(most // amount) if amount else math.ceil(math.floor(most) / cores)))
        return jobs

    def reserve(self, shape: int, jobs: int, cores: float) -> None:
        for index, amount in self._of(shape):
            self._most[index] -= jobs * (amount or cores)
