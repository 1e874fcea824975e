"""Which site a slot belongs to: the one that it advertises, else the one whose host pattern fits."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poolpolicy.condor.literals import string_of
from poolpolicy.condor.table import AdTable, Strings
from sites import stamps

NO_SITE = "(no site)"


@dataclass(frozen=True)
class KnownSite:
    id: int
    key: str
    name: str
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Directory:
    sites: tuple[KnownSite, ...] = ()
    attributes: Sequence[str] = ("GLIDEIN_Site",)

    def site_names(self, slots: AdTable) -> Strings:
        by_key = {site.key: site.name for site in self.sites}
        names = slots.column(stamps.SITE_KEY).map(lambda text: by_key.get(string_of(text), ""), object)
        for attribute in (stamps.SITE, *self.attributes):
            names = np.where(names == "", slots.strings(attribute), names)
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
