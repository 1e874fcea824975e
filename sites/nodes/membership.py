"""Which site a slot belongs to: the one that it names, in any letter case, else the one whose host pattern fits."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Mask, Strings
from poolpolicy.core.condor.classads.literals import string_of
from sites.policy import stamps
from sites.policy.site import NodeTest

NO_SITE = "(no site)"


@dataclass(frozen=True)
class KnownSite:
    id: int
    key: str
    name: str
    hosts: tuple[str, ...]
    # Differs from `name` while a new name is only a draft.
    published_name: str = ""
    former_names: tuple[str, ...] = ()
    # The published classes, or the draft's for a site that was never published.
    classes: tuple[tuple[str, NodeTest], ...] = ()

    @classmethod
    def from_data(cls, fields: list[Any]) -> "KnownSite":
        """Reads the fields in the order in which a stored analysis holds them. Older analyses lack the last."""
        site = cls(*cast(Any, [tuple(field) if isinstance(field, list) else field for field in fields]))
        tests: Any = site.classes
        return replace(
            site,
            classes=tuple(
                (name, NodeTest(tuple(hosts), tuple(entries), *least)) for name, (hosts, entries, *least) in tests
            ),
        )


@dataclass(frozen=True)
class Directory:
    sites: tuple[KnownSite, ...] = ()
    attributes: Sequence[str] = ("GLIDEIN_Site",)

    def site_called(self, name: str) -> str:
        """The present name of the site that `name` stands for, or `name` itself if there is none."""
        as_spelled, in_any_case = self._names
        return as_spelled.get(name) or in_any_case.get(name.lower(), name)

    @cached_property
    def _names(self) -> tuple[dict[str, str], dict[str, str]]:
        # Later entries win: a published name over a draft's, and the first of two twins over the second.
        sites = self.sites[::-1]
        as_spelled = {site.name: site.name for site in sites}
        as_spelled |= {site.published_name: site.name for site in sites if site.published_name}
        former = {name.lower(): site.name for site in sites for name in site.former_names}
        return as_spelled, former | {name.lower(): site for name, site in as_spelled.items()}

    def site_names(self, slots: AdTable) -> Strings:
        by_key = {site.key: site.name for site in self.sites}
        names = slots.column(stamps.SITE_KEY).map(lambda text: by_key.get(string_of(text), ""), object)
        managed, unmanaged = set(by_key.values()), dict[str, str]()

        def by_name(text: str) -> str:
            name = self.site_called(string_of(text))
            return name if name in managed else unmanaged.setdefault(name.lower(), name)

        for attribute in (stamps.SITE, *self.attributes):
            advertised = slots.column(attribute).map(by_name, object)
            names = np.where(names == "", advertised, names)
        unplaced = np.flatnonzero(names == "")
        patterns = [
            (site.name, re.compile("|".join(map(fnmatch.translate, site.hosts)), re.IGNORECASE))
            for site in self.sites
            if site.hosts
        ]

        def by_host(text: str) -> str:
            machine = string_of(text)
            return next((name for name, pattern in patterns if pattern.match(machine)), NO_SITE)

        names[unplaced] = slots.column("Machine").take(unplaced).map(by_host, object)
        return names


def lays_claim(site: KnownSite, slots: AdTable, attributes: Sequence[str]) -> Mask:
    """The slots that would be the site's if they had no stamp, and there were no other site."""
    return Directory((site,), attributes).site_names(unstamped(slots)) == site.name


def unstamped(slots: AdTable) -> AdTable:
    return slots.with_values(np.arange(len(slots)), dict.fromkeys([stamps.SITE_KEY, stamps.SITE], ABSENT))
