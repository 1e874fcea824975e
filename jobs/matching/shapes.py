"""Jobs grouped by all that can matter to a match, and what each group requests."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from functools import cache, cached_property, lru_cache

import numpy as np

from jobs.matching.history import histories
from jobs.matching.parallel import machine_counts, with_dedicated_clause
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN
from poolpolicy.core.condor.matching.clauses import REQUIREMENTS
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.prepared import Prepared
from poolpolicy.core.condor.matching.reach import Reach
from poolpolicy.core.condor.matching.reads import Reads
from poolpolicy.core.condor.matching.side import Side, joint
from poolpolicy.core.condor.schedds import USER_LIMIT_COLUMN
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.submit_names import HIGH_PRIORITY, RUNTIMES

_FOR_MESSAGES = (
    "Owner",
    "User",
    "AccountingGroup",
    "ConcurrencyLimits",
    SCHEDD_COLUMN,
    USER_LIMIT_COLUMN,
    "JobUniverse",
    "MinHosts",
    HIGH_PRIORITY,
    *IDENTITY_ATTRIBUTES,
)


class Shapes:
    def __init__(self, jobs: AdTable, rows: Rows, supply: Supply) -> None:
        """`rows` has one job of each shape."""
        self.rows, self.supply = rows, supply
        self.ads = with_dedicated_clause(jobs.take(rows))
        self.side = Side(self.ads, supply.now)
        self._against: dict[str, Prepared] = {}

    @classmethod
    def of(cls, jobs: AdTable, rows: Rows, supply: Supply) -> tuple[Shapes, Rows]:
        """The shapes of those rows, and each row's shape."""
        side = Side(with_dedicated_clause(jobs), supply.now)
        names = {REQUIREMENTS, *(f"request{name}" for name in supply.resources)}
        names |= {name.lower() for name in (*_FOR_MESSAGES, *dict(RUNTIMES))}
        asked_of_slots = frozenset([REQUIREMENTS])
        # A job may read a slot attribute that reads the job in turn.
        while True:
            read, whole = supply.reads_of_jobs(asked_of_slots)
            # A misspelt attribute changes no match, but it changes the message.
            names |= read | {miss for name in read if (miss := near_miss(name, frozenset(jobs.columns)))}
            grouping = side.group(Reads.of_names(side.known(frozenset(names))), rows, whole=whole)
            asked = asked_of_slots.union(*(supply.side.known(closure.foreign) for closure in grouping.closures))
            if asked == asked_of_slots:
                shape_of, first = joint(grouping.classes, histories(jobs, supply.now)[rows])
                return cls(jobs, rows[first], supply), shape_of
            asked_of_slots = asked

    def __len__(self) -> int:
        return len(self.ads)

    def request(self, resource: str) -> Numbers:
        """Returns each shape's request for a resource, as it is with no slot to read, or NaN."""
        key = ("request", resource)
        if key not in self.side.memo:
            self.side.memo[key] = numbers_of(self.side, f"request{resource}")
        return self.side.memo[key]

    def sized_by_slot(self, resource: str) -> Mask:
        """Returns the shapes whose request reads the slot, as one for all of its cores does."""
        if (key := ("sized by slot", resource)) not in self.side.memo:
            name, found = f"request{resource}", np.zeros(len(self), bool)
            rows = np.flatnonzero(np.isnan(self.ads.numbers(name)) & self.ads.has(name))
            own = self.side.group(Reads.of_names(frozenset([name])), rows)
            on_slots = cache(lambda foreign: self.supply.ads.has(foreign).any())
            found[rows] = own.per_class(lambda closure: any(map(on_slots, closure.foreign)))[own.classes]
            self.side.memo[key] = found
        return self.side.memo[key]

    def request_on(self, resource: str, shape: int, position: int, left: Mapping[str, object] = {}) -> float:
        """Returns the request as it is for one slot, of which `left` may be all that is left."""
        if not self.sized_by_slot(resource)[shape]:
            return self.request(resource)[shape]
        if resource not in self._against:
            rows = np.flatnonzero(self.sized_by_slot(resource))
            self._against[resource] = Prepared(f"MY.request{resource}", self.side, self.supply.side, rows, of_job=True)
        pair = self._against[resource].pair(shape, position)
        return pair.number(slot=left) if pair else np.nan

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.side, self.supply.side)

    @cached_property
    def deferral_times(self) -> Numbers:
        return numbers_of(self.side, "DeferralTime")

    @cached_property
    def machine_counts(self) -> Numbers:
        return machine_counts(self.ads)

    @cached_property
    def runtime(self) -> Numbers:
        """Returns each shape's run time in seconds, or 0 for a job that does not say."""
        seconds = np.full(len(self.ads), np.nan)
        for name, unit in RUNTIMES:
            seconds = np.where(np.isnan(seconds), numbers_of(self.side, name) * unit, seconds)
        return np.nan_to_num(seconds)


@lru_cache(maxsize=4096)
def near_miss(name: str, others: frozenset[str]) -> str:
    """Another name that looks like a slip of the finger for this one, or ""."""
    # Names that differ in a number, such as has_avx and has_avx2, are different things.
    digits = [character for character in name if character.isdigit()]
    alike = [
        other
        for other in others
        if other != name and abs(len(other) - len(name)) <= 2 and [c for c in other if c.isdigit()] == digits
    ]
    found = difflib.get_close_matches(name, alike, 3, 0.85) + sorted(other for other in alike if _one_slip(name, other))
    return next((other for other in found if other.replace("gpu", "cpu") != name.replace("gpu", "cpu")), "")


def _one_slip(name: str, other: str) -> bool:
    """One wrong letter, or two neighbours swapped, which in a short name is too much for difflib."""
    if len(name) != len(other) or len(name) < 4:
        return False
    first, *rest = (place for place in range(len(name)) if name[place] != other[place])
    return not rest or (rest == [first + 1] and name[first : first + 2] == other[first : first + 2][::-1])
