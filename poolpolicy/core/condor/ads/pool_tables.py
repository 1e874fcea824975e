"""Every kind of ad that a poll reads."""

from dataclasses import dataclass
from datetime import datetime

from poolpolicy.core.condor.ads.table import AdTable

NO_ADS = AdTable(0, {})


@dataclass(frozen=True, eq=False)
class PoolTables:
    slots: AdTable = NO_ADS
    jobs: AdTable = NO_ADS
    schedds: AdTable = NO_ADS
    negotiators: AdTable = NO_ADS
    accounting: AdTable = NO_ADS


@dataclass(frozen=True, eq=False)
class PoolAds(PoolTables):
    """A stored poll."""

    taken_at: datetime | None = None
    clock_gap: int = 0
    # Why part of the pool is missing from it.
    problems: tuple[str, ...] = ()

    @property
    def now(self) -> int:
        """When it was taken, by the pool's clock."""
        return int(self.taken_at.timestamp()) + self.clock_gap if self.taken_at else 0
