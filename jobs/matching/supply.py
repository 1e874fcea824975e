"""The slots that jobs are matched against: the free ones as they are, then every slot as it would be when new."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from jobs.matching.renewal import DIE, HEALTH_CHECKS, RETIRE, TIME_TO_LIVE, renewed
from poolpolicy.core.condor.ads.table import AdTable, Numbers, Rows, Strings
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.side import Side
from sites.nodes.counted import free_slots
from sites.nodes.pairs import pair_rows
from sites.nodes.slots import Slots, groups_of
from sites.policy import stamps

STANDARD_RESOURCES = ("memory", "disk", "gpus", "cpus")
MAX_RESOURCES = 32


class Supply:
    """Positions 0..F-1 are the free slots by name, F..2F-1 the same slots renewed, and the rest the others renewed."""

    def __init__(self, slots: Slots, now: int, *, stored: AdTable | None = None, left_out: str = "") -> None:
        """`left_out` says which slots of a dump could not be judged, and so are not among these."""
        self.slots, self.now, self._stored, self.left_out = slots, now, stored, left_out
        is_free = free_slots(slots)
        free = np.flatnonzero(is_free)
        self.free_rows: Rows = free[np.argsort(slots.ads.strings("Name")[free], kind="stable")]
        self.free_count = len(free)
        self._others = ~is_free

    @cached_property
    def rows(self) -> Rows:
        """The row of `slots` at each position."""
        # A dynamic slot adds nothing to its parent's whole.
        return np.concatenate([self.free_rows, self.free_rows, np.flatnonzero(self._others & ~self.slots.has_parent)])

    @cached_property
    def ads(self) -> AdTable:
        if self._stored is not None:
            return self._stored
        ads = self.slots.ads.take(self.rows)
        if stamps.EXEMPT in ads:
            # It is false for any job that has yet to start, and reads a time that would set every slot apart.
            ads = ads.with_values(np.flatnonzero(ads.has(stamps.EXEMPT)), {stamps.EXEMPT: "false"})
        return renewed(ads, np.arange(self.free_count, len(self.rows)), self.now)

    @cached_property
    def side(self) -> Side:
        return Side(self.ads, self.now)

    @cached_property
    def free(self) -> int:
        return bitsets.span(0, self.free_count)

    @cached_property
    def potential(self) -> int:
        return bitsets.span(self.free_count, len(self.rows))

    @cached_property
    def sites(self) -> dict[str, int]:
        """Returns the positions of each site's slots."""
        groups = groups_of(self.slots.site[self.rows])
        return {name: bitsets.of(np.bincount(places) > 0) for name, places in groups.items()}

    @cached_property
    def resources(self) -> tuple[str, ...]:
        """Returns the names of the slots' resources in lower case, the standard ones first."""
        texts = self.slots.ads.column("MachineResources").texts
        listed = {name for text in texts for name in string_of(text).lower().split() if name.isidentifier()}
        return (*STANDARD_RESOURCES, *sorted(listed - {"swap", *STANDARD_RESOURCES}))[:MAX_RESOURCES]

    @cached_property
    def free_amounts(self) -> Numbers:
        """Returns what is free, by resource and free slot."""
        return np.array([self.slots.amount(name)[self.free_rows] for name in self.resources])

    @cached_property
    def time_left(self) -> Numbers:
        """Returns the seconds left at each position, which are infinite for a slot that is no pilot."""
        left = np.fmin(numbers_of(self.side, DIE) - self.now, numbers_of(self.side, TIME_TO_LIVE))
        return np.where(np.isnan(left), np.inf, left)

    @cached_property
    def retiring(self) -> int:
        is_over = (numbers_of(self.side, RETIRE) <= self.now) | (numbers_of(self.side, TIME_TO_LIVE) <= 0)
        return bitsets.of(is_over) & self.free

    @cached_property
    def pairs(self) -> Rows:
        """For each pair, the position among the free slots of its low slot and of its high one, or -1."""
        positions = np.full(len(self.slots), -1)
        positions[self.free_rows] = np.arange(self.free_count)
        return positions[pair_rows(self.slots)]

    @cached_property
    def behind_busy_partner(self) -> int:
        """The positions of low slots that stand empty because their partner is claimed."""
        low, high = pair_rows(self.slots).T
        return bitsets.of(np.isin(self.rows, low[self.slots.claimed[high] & ~self.slots.claimed[low]]))

    @cached_property
    def away(self) -> int:
        return bitsets.of(self.slots.away[self.rows])

    @cached_property
    def stand_ins(self) -> int:
        """Those of `away` that are only a factory's entries."""
        return bitsets.of(self.ads.has(stamps.STAND_IN))

    @cached_property
    def unavailable(self) -> int:
        """The positions of slots that their own node holds back."""
        state = self.slots.ads.strings("State")[self.rows]
        return bitsets.of((state == "Owner") | (state == "Drained"))

    @cached_property
    def shutting_down(self) -> int:
        """Returns the slots whose startd is shutting down, and so advertises no START."""
        ads = self.slots.ads
        return bitsets.of(((ads.numbers("Requirements") == 0) & ~ads.has("Start"))[self.rows])

    @cached_property
    def offline(self) -> int:
        return bitsets.of(self.slots.offline[self.rows])

    @cached_property
    def backfill(self) -> int:
        return bitsets.of(self.slots.backfill[self.rows])

    @cached_property
    def draining(self) -> int:
        return bitsets.of((self.slots.ads.numbers("Draining") == 1)[self.rows])

    @cached_property
    def unhealthy(self) -> int:
        ads = self.slots.ads
        return bitsets.of((ads.has(HEALTH_CHECKS) & ~(numbers_of(Side(ads, self.now), "Healthy") > 0))[self.rows])

    @cached_property
    def blocked(self) -> int:
        return bitsets.of(self.ads.has(stamps.BLOCKED))

    def amount(self, resource: str) -> Numbers:
        key = ("amount", resource)
        if key not in self.side.memo:
            self.side.memo[key] = np.nan_to_num(self.ads.numbers(resource))
        return self.side.memo[key]

    def gpus_at(self, position: int) -> list[str]:
        """Returns the items of the slot's AvailableGPUs, each of which names or is the ad of one device."""
        try:
            devices = syntax.unwrap(syntax.parse(self.ads.text("AvailableGPUs", position)))
        except syntax.ExpressionError:
            return []
        return [device.text for device in devices.children if devices.kind is syntax.Kind.LIST]

    def spelled(self, resource: str) -> str:
        return self.ads.column(resource).name

    def sites_in(self, positions: int) -> list[str]:
        if positions.bit_count() > 20 * len(self.sites):
            return [name for name, members in self.sites.items() if members & positions]
        # With few slots among many sites, looking each slot up is quicker than testing each site.
        names, places = self._site_places
        return names[np.flatnonzero(np.bincount(places[bitsets.positions(positions)]))].tolist()

    @cached_property
    def _site_places(self) -> tuple[Strings, Rows]:
        places = np.zeros(len(self.rows), np.intp)
        for place, members in enumerate(self.sites.values()):
            places[bitsets.positions(members)] = place
        return np.array(list(self.sites), object), places

    def reads_of_jobs(self, names: frozenset[str]) -> tuple[frozenset[str], bool]:
        """The job attributes that these slot attributes read, and whether they may read any other."""
        closures = [closure for name in names for closure in self.side.grouped_by(frozenset([name])).closures]
        return frozenset().union(*(c.foreign for c in closures)), any(closure.hidden for closure in closures)
