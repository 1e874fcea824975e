"""Clauses that read the clock, and when they will let a job in. Each is evaluated as at later moments."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from jobs.matching.causes import LIFE_NAMES, rule_of
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.clauses import Clause, Refusal
from poolpolicy.core.condor.matching.closure import CLOCK
from poolpolicy.core.condor.matching.prepared import Pair, PreparedClauses
from poolpolicy.core.condor.matching.reach import Reach
from poolpolicy.core.condor.matching.side import Side, joint
from sites.policy import stamps

# A few seconds' worth. Past it, only a few moments are tried, and the time is not given.
MAX_EVALUATIONS = 100_000
UNKNOWN_TIME = 2**53
_OF_A_NODE = ("clockmin", "clockday", "mycurrenttime", "monitorselfage")
_CLOCKS = frozenset([CLOCK, *_OF_A_NODE])
_MAX_ROUNDS = 12
_CYCLIC = re.compile("clockmin|clockday|formattime|%", re.IGNORECASE)
_DAY_MINUTES = 24 * 60
_MAX_NUMBERS = 12


@dataclass(frozen=True, eq=False)
class Opening:
    """The renewed slots on which every such clause will hold at once, and from when, by their label."""

    slots: int
    labels: Rows
    times: dict[int, float]

    def first_time(self, among: int) -> float:
        return min(self.times[label] for label in set(self.labels[bitsets.positions(among & self.slots)].tolist()))


class Later:
    def __init__(self, jobs: Side, supply: Supply, reach: Reach) -> None:
        self._jobs, self._supply, self._reach, self._evaluations = jobs, supply, reach, 0
        self._clauses = PreparedClauses(jobs, supply.side, lambda clause, _: self.is_timed(clause))
        self._openings: dict[object, Opening] = {}
        self._times: dict[object, float] = {}

    def is_timed(self, clause: Clause) -> bool:
        """A pilot's life and a block are left out, since a renewed slot has the one ahead and the other behind it."""
        names, rule = self._reach.of(clause.text), rule_of(clause)
        return bool(names & _CLOCKS) and not names & LIFE_NAMES and (not rule or stamps.is_dated(rule))

    def lasting(self, shape: int, refusals: list[Refusal]) -> list[Refusal]:
        """Returns the refusals without the slots on which they pass by themselves."""
        if not (opening := self.opening(shape, refusals)):
            return refusals
        return [replace(r, slots=r.slots & ~opening.slots) if self.is_timed(r.clause) else r for r in refusals]

    def opening(self, shape: int, refusals: Iterable[Refusal]) -> Opening | None:
        refused = 0
        for refusal in refusals if self._clauses.texts else ():
            if refusal.clause.text in self._clauses.texts and self.is_timed(refusal.clause):
                refused |= refusal.slots & self._supply.potential
        if not refused:
            return None
        key = (refused, self._job_labels.item(shape))
        if key not in self._openings:
            positions = bitsets.positions(refused)
            labels, first = np.unique(self._slot_labels[positions], return_index=True)
            found = zip(labels.tolist(), positions[first].tolist(), strict=True)
            times = {label: time for label, position in found if (time := self._time(shape, position)) < np.inf}
            slots = refused & bitsets.of(np.isin(self._slot_labels, list(times)))
            self._openings[key] = Opening(slots, self._slot_labels, times)
        return self._openings[key]

    @cached_property
    def _job_labels(self) -> Rows:
        return self._labels(self._jobs, self._clauses.job_labels)

    @cached_property
    def _slot_labels(self) -> Rows:
        return self._labels(self._supply.side, self._clauses.slot_labels)

    def _labels(self, side: Side, by_clauses: Rows) -> Rows:
        names = side.known(frozenset().union(*map(self._reach.of, self._clauses.texts)))
        return joint(by_clauses, *(side.ads.column(name).codes for name in names))[0]

    def _time(self, shape: int, position: int) -> float:
        """Goes from each clause that fails to the moment when it next holds, until none fails."""
        if not (pairs := self._clauses.pairs(shape, position)):
            return np.inf
        if pairs not in self._times:
            moment: float = self._supply.now
            for _ in range(_MAX_ROUNDS):
                if not (failing := next((p for p in pairs if not self._holds(p, position, int(moment))), None)):
                    break
                if (moment := self._next(failing, position, int(moment))) == np.inf:
                    break
            else:
                moment = np.inf
            # The node's time zone is not in its ad.
            is_vague = self._is_hurried or any("formattime" in f"{p.text}{p.job}{p.slot}".lower() for p in pairs)
            self._times[pairs] = UNKNOWN_TIME if moment < np.inf and is_vague else moment
        return self._times[pairs]

    @property
    def _is_hurried(self) -> bool:
        return self._evaluations > MAX_EVALUATIONS

    def _next(self, pair: Pair, position: int, before: int) -> float:
        holds = partial(self._holds, pair, position)
        midnight = (self._supply.now // 60 - int(self._supply.amount("ClockMin")[position])) * 60
        for moment in _moments(pair, before, midnight, few=self._is_hurried):
            if holds(moment):
                return (
                    moment if self._is_hurried else before + bisect_left(range(before, moment), True, lo=1, key=holds)
                )
            before = moment
        return np.inf

    def _holds(self, pair: Pair, position: int, moment: int) -> bool:
        now, shown = self._supply.now, {name: int(self._supply.amount(name)[position]) for name in _OF_A_NODE}
        days, minutes = divmod(shown["clockmin"] + moment // 60 - now // 60, _DAY_MINUTES)
        clocks = {name: value + moment - now for name, value in shown.items()}
        clocks |= {"clockmin": minutes, "clockday": (shown["clockday"] + days) % 7}
        self._evaluations += 1
        return pair.truth(now=moment, slot={n: v for n, v in clocks.items() if pair.slot_has(n)}) == Truth.TRUE


def _moments(pair: Pair, after: int, midnight: int, *, few: bool) -> list[int]:
    """Returns ever later moments, those that the ads name, and for a daily rule each hour of a week."""
    text = f"{pair.text} {pair.job} {pair.slot}"
    numbers = list(dict.fromkeys(map(int, re.findall(r"(?<![\w.])[0-9]{1,10}\b", text))))
    moments = {after + 60 * 4**step for step in ([10] if few else range(11))}
    moments |= {number + second for number in [n for n in numbers if n > after][:_MAX_NUMBERS] for second in (-1, 1)}
    if _CYCLIC.search(text):
        named = [] if few else [number for number in numbers if number < _DAY_MINUTES][:_MAX_NUMBERS]
        minutes = {*range(0, _DAY_MINUTES, 360 if few else 60), *named, *(number + 1 for number in named)}
        today = after - (after - midnight) % (60 * _DAY_MINUTES)
        moments |= {today + (day * _DAY_MINUTES + each) * 60 for day in range(8) for each in minutes}
    return sorted(moment for moment in moments if moment > after)
