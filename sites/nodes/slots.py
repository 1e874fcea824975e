"""A snapshot's slots, placed in their sites and nodes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows, Strings
from poolpolicy.core.condor.classads.literals import number_of, string_of
from poolpolicy.core.condor.matching.evaluation import numbers_of, values_of
from poolpolicy.core.condor.matching.side import Side
from sites.nodes.classes import classes_of
from sites.nodes.membership import Directory, unstamped
from sites.policy import stamps

PILOT_ATTRIBUTES = ("GLIDEIN_ToRetire", "GLIDEIN_ToDie", "PYGLIDEIN_TIME_TO_LIVE")
_SLOT_NAME = re.compile(r"\D*([0-9]{1,6})(?:_([0-9]{1,6}))?@")


@dataclass(frozen=True)
class Slot:
    name: str
    machine: str
    site: str
    node_class: str
    kind: str
    state: str
    activity: str
    cpus: int
    memory_mb: int
    gpus: int
    user: str | None
    schedd: str | None
    job_id: str | None

    @property
    def tone(self) -> str:
        if self.activity in ("Suspended", "Retiring") or self.state in ("Preempting", "Drained"):
            return "warn"
        return {"Claimed": "info", "Unclaimed": "good"}.get(self.state, "plain")

    @property
    def short_name(self) -> str:
        return self.name.removesuffix(f"@{self.machine}")


def groups_of(labels: Strings, rows: Rows | None = None) -> dict[str, Rows]:
    """The rows that carry each label, by label."""
    rows = np.arange(len(labels)) if rows is None else rows
    groups: dict[str, list[int]] = {}
    for label, row in zip(labels[rows].tolist(), rows.tolist(), strict=True):
        groups.setdefault(label, []).append(row)
    return {label: np.array(groups[label]) for label in sorted(groups, key=str.casefold)}


class Slots:
    def __init__(self, ads: AdTable, directory: Directory | None = None, *, site: Strings | None = None) -> None:
        self.ads = ads
        self.directory = directory or Directory()
        self.site = self.directory.site_names(ads) if site is None else site
        self._side = Side(ads, 0)
        self._amounts: dict[str, Numbers] = {}

    def __len__(self) -> int:
        return len(self.ads)

    def amount(self, attribute: str) -> Numbers:
        if attribute not in self._amounts:
            self._amounts[attribute] = np.nan_to_num(numbers_of(self._side, attribute))
        return self._amounts[attribute]

    @cached_property
    def node(self) -> Strings:
        """The startd's name. One machine may run several pilots."""
        return self.ads.column("Name").map(lambda text: string_of(text).split("@", 1)[-1], object)

    @cached_property
    def node_class(self) -> Strings:
        """The class that each slot advertises. One without a stamp of ours gets the class that it fits."""
        names = np.full(len(self), "", object)
        rows = np.flatnonzero(self.ads.has(stamps.CLASS))
        names[rows] = [name if isinstance(name, str) else "" for name in values_of(self._side, stamps.CLASS, rows)]
        for site in self.directory.sites:
            if site.classes:
                rows = self.of_site(site.name)
                rows = rows[~self.ads.has(stamps.SITE_KEY)[rows]]
                names[rows] = classes_of(site.classes, self.ads.take(rows))
        return names

    @cached_property
    def dynamic(self) -> Mask:
        return (self.ads.numbers("DynamicSlot") == 1) | (self.ads.strings("SlotType") == "Dynamic")

    @cached_property
    def partitionable(self) -> Mask:
        return (self.ads.numbers("PartitionableSlot") == 1) | (self.ads.strings("SlotType") == "Partitionable")

    @cached_property
    def has_parent(self) -> Mask:
        """Dynamic slots whose partitionable slot is in the table too."""
        parents = set(self.node[self.partitionable].tolist())
        return self.dynamic & np.fromiter(map(parents.__contains__, self.node.tolist()), bool, len(self))

    @cached_property
    def pilot(self) -> Mask:
        return np.logical_or.reduce([self.ads.has(name) for name in PILOT_ATTRIBUTES])

    @cached_property
    def away(self) -> Mask:
        return self.ads.strings("State") == stamps.AWAY

    @cached_property
    def offline(self) -> Mask:
        """Ads of machines that sleep or are gone, and placeholders for machines that could be started."""
        return (self.ads.numbers("Offline") == 1) | (self.ads.numbers("Absent") == 1)

    @cached_property
    def backfill(self) -> Mask:
        """Slots that advertise other slots' cores a second time."""
        return self.ads.numbers("BackfillSlot") == 1

    @cached_property
    def revision(self) -> Numbers:
        """Returns the revision in each slot's stamp, or 0 where there is none."""
        return self.amount(stamps.REVISION)

    @cached_property
    def claimed(self) -> Mask:
        state = self.ads.strings("State")
        return (state == "Claimed") | (state == "Preempting")

    @cached_property
    def by_site(self) -> dict[str, Rows]:
        return groups_of(self.site)

    @cached_property
    def by_name(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ads.strings("Name").tolist())}

    @cached_property
    def start_times(self) -> dict[str, float]:
        """Returns when each node's newest startd began."""
        order = np.argsort(self.amount("DaemonStartTime"))
        return dict(zip(self.node[order].tolist(), self.amount("DaemonStartTime")[order].tolist(), strict=True))

    @cached_property
    def reading_order(self) -> Rows:
        """Returns the rows sorted by site and machine, with dynamic slots after their parent."""
        name = self.ads.column("Name")
        numbers_of_slot = cache(_slot_numbers)
        numbers = np.array([numbers_of_slot(text[: text.find("@") + 1]) for text in name.texts])[name.codes]
        labels = (_ranks(self.node), _ranks(self.ads.strings("Machine")), _ranks(self.site, str.casefold))
        return np.lexsort([numbers[:, 1], numbers[:, 0], *labels])

    def with_more(self, more: Slots) -> Slots:
        if not len(more):
            return self
        ads = AdTable.concatenate([self.ads, more.ads])
        return Slots(ads, self.directory, site=np.concatenate([self.site, more.site]))

    def site_called(self, name: str) -> str:
        """The site as the slots name it, given that name or a former one, in any letter case."""
        name = self.directory.site_called(name)
        if any(site.name == name for site in self.directory.sites):
            return name
        return next((shown for shown in self.by_site if shown.lower() == name.lower()), name)

    def of_site(self, name: str) -> Rows:
        return self.by_site.get(name, np.empty(0, np.intp))

    def moving_to(self, name: str) -> Rows:
        """Returns the rows of nodes that have another site's stamp, and would be this site's without it."""
        return self._moving.get(name, np.empty(0, np.intp))

    @cached_property
    def _moving(self) -> dict[str, Rows]:
        bound_for = self.directory.site_names(unstamped(self.ads))
        return groups_of(bound_for, np.flatnonzero((bound_for != self.site) & ~self.pilot))

    def nodes_of(self, rows: Rows) -> dict[str, Rows]:
        return groups_of(self.node, rows)

    def fixed_nodes(self, site: str) -> dict[str, Rows]:
        """The slots, other than dynamic ones, of each of a site's nodes that is no pilot."""
        rows = self.of_site(site)
        return self.nodes_of(rows[~self.dynamic[rows] & ~self.pilot[rows] & ~self.away[rows]])

    def select(
        self,
        *,
        site: str = "",
        node_class: str = "",
        state: str = "",
        machine: str = "",
        user: str = "",
        text: str = "",
    ) -> Rows:
        """Returns the rows that fit. `state` is a state or an activity, and `text` part of a name, user or job id."""
        wanted = np.ones(len(self), bool)
        if site:
            wanted &= self.site == self.site_called(site)
        if node_class:
            wanted &= self.in_class(node_class)
        if machine:
            wanted &= self.ads.strings("Machine") == machine
        if user:
            wanted &= self._any(("RemoteUser",), lambda value: user in (value, value.partition("@")[0]))
        if state:
            wanted &= self._any(("State", "Activity"), lambda value: value.casefold() == state.casefold())
        if text:
            wanted &= self._any(("Name", "RemoteUser", "JobId"), lambda value: text.casefold() in value.casefold())
        return self.reading_order[wanted[self.reading_order]]

    def in_class(self, name: str) -> Mask:
        return np.isin(
            self.node_class, [each for each in set(self.node_class.tolist()) if each.lower() == name.lower()]
        )

    def slot(self, row: int) -> Slot:
        def string(attribute: str) -> str:
            return string_of(self.ads.text(attribute, row))

        def whole(attribute: str) -> int:
            value = number_of(self.ads.text(attribute, row))
            return int(value) if math.isfinite(value) else 0

        job_id = string("JobId")
        schedd = string("GlobalJobId").rsplit("#", 2)[0] or string("RemoteScheddName") or string("ClientMachine")
        return Slot(
            name=string("Name"),
            machine=string("Machine"),
            site=self.site[row],
            node_class=self.node_class[row],
            kind=string("SlotType").lower() or "static",
            state=string("State"),
            activity=string("Activity"),
            cpus=whole("Cpus"),
            memory_mb=whole("Memory"),
            gpus=whole("GPUs"),
            user=string("RemoteUser") or None,
            schedd=schedd or None,
            job_id=job_id or None,
        )

    def _any(self, attributes: Sequence[str], test: Any) -> Mask:
        tests = [self.ads.column(name).map(lambda text: test(string_of(text)), bool) for name in attributes]
        return np.logical_or.reduce(tests)


def _ranks(labels: Strings, key: Callable[[str], str] = str) -> Rows:
    keys = {label: key(label) for label in set(labels.tolist())}
    places = {text: place for place, text in enumerate(sorted(set(keys.values())))}
    return np.fromiter(map({label: places[text] for label, text in keys.items()}.get, labels.tolist()), np.intp)


def _slot_numbers(name: str) -> tuple[int, int]:
    match = _SLOT_NAME.match(name)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)
