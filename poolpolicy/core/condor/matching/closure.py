"""All that an expression reads in one ad, through the attributes that it refers to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from poolpolicy.core.condor.matching.reads import MAX_HAZARD, Reads

ROOT = ""
CLOCK = "currenttime"

# With every reference expanded. Attributes that each use the last one twice would otherwise never finish.
MAX_SIZE = 2_000_000
MAX_STEPS = 20_000
MAX_DEPTH = 100


class _TooLargeError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Closure:
    """`graph` maps each name that was looked up to what its value reads, or to None where the ad lacks it."""

    graph: Mapping[str, Reads | None]

    @cached_property
    def found(self) -> list[str]:
        return [name for name, reads in self.graph.items() if reads is not None and name != ROOT]

    @cached_property
    def hidden(self) -> bool:
        return any(reads.hidden for reads in self._values)

    @cached_property
    def foreign(self) -> frozenset[str]:
        """The names that it reads in the other ad."""
        names = frozenset().union(*map(self._foreign_of, self._values))
        return names | self.graph.keys() - {ROOT} if any(reads.in_context for reads in self._values) else names

    @cached_property
    def foreign_through_attributes(self) -> frozenset[str]:
        return frozenset().union(*(self._foreign_of(reads) for name in self.found if (reads := self.graph[name])))

    @cached_property
    def trouble(self) -> str:
        """Why it cannot be evaluated at all."""
        for name, reads in self.graph.items():
            if reads and reads.error:
                return f"{name or 'the expression'} cannot be read: {reads.error}"
        if self._cost is None:
            return (
                f"its attributes expand to over {MAX_SIZE:,} characters, or refer to each other over {MAX_DEPTH} deep"
            )
        return ""

    @cached_property
    def hazard(self) -> int:
        return self._cost[1] if self._cost else 0

    @cached_property
    def _values(self) -> list[Reads]:
        return [reads for reads in self.graph.values() if reads is not None]

    def _foreign_of(self, reads: Reads) -> frozenset[str]:
        if not reads.uses:
            return frozenset()
        return reads.names("target") | {name for name in reads.names("") if self.graph[name] is None and name != CLOCK}

    @cached_property
    def _cost(self) -> tuple[int, int] | None:
        steps, cyclic = 0, False

        def expand(name: str, path: frozenset[str]) -> tuple[int, int]:
            nonlocal steps, cyclic
            reads = self.graph[name]
            cyclic |= name in path
            if reads is None or name in path:
                return 1, 0
            size, hazard = reads.size, reads.hazard
            steps += len(reads.uses)
            if steps > MAX_STEPS or len(path) > MAX_DEPTH:
                raise _TooLargeError
            for (scope, used), times in reads.uses:
                if scope != "target":
                    used_size, used_hazard = expand(used, path | {name})
                    size, hazard = size + times * used_size, hazard + times * used_hazard
            if size > MAX_SIZE:
                raise _TooLargeError
            return size, hazard

        try:
            size, hazard = expand(ROOT, frozenset())
        except _TooLargeError:
            return None
        # The bindings crash on a cycle through a call that starts an evaluation of its own, such as countMatches().
        return size, hazard + MAX_HAZARD * (cyclic and hazard > 0)
