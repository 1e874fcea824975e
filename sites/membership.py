"""Which site a slot belongs to: the one that it advertises, else the one whose host pattern fits."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from poolpolicy.condor.literals import string_of
from poolpolicy.condor.table import ABSENT, AdTable, Mask, Strings
from sites import stamps

NO_SITE = "(no site)"


@dataclass(frozen=True)
class KnownSite:
    id: int
    key: str
    name: str
    hosts: tuple[str, ...]
    # Differs from `name` while a new name is only a draft.
    published_name: str = ""


@dataclass(frozen=True)
class Directory:
    sites: tuple[KnownSite, ...] = ()
    attributes: Sequence[str] = ("GLIDEIN_Site",)

    def site_names(self, slots: AdTable) -> Strings:
        by_key = {site.key: site.name for site in self.sites}
        names = slots.column(stamps.SITE_KEY).map(lambda text: by_key.get(string_of(text), ""), object)
        renamed = {site.published_name: site.name for site in self.sites if site.published_name}
        for attribute in (stamps.SITE, *self.attributes):
            advertised = slots.column(attribute).map(lambda text: renamed.get(name := string_of(text), name), object)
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
    unstamped = slots.with_values(np.arange(len(slots)), dict.fromkeys([stamps.SITE_KEY, stamps.SITE], ABSENT))
    return Directory((site,), attributes).site_names(unstamped) == site.name


def may_overlap(globs: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    """Those of `globs` that might fit the same machine as one of `others`, to judge by their fixed endings."""
    endings = {_fixed_ending(glob) for glob in others}
    return tuple(
        glob
        for glob, own in zip(globs, map(_fixed_ending, globs), strict=True)
        if any(own.endswith(ending) or ending.endswith(own) for ending in endings)
    )


def _fixed_ending(glob: str) -> str:
    return re.split(r"[*?\]]", glob.lower())[-1]
