"""Reading snapshots. They never change, so each process opens one once."""

import threading
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.pool.models import Snapshot

TABLES = ("slots", "jobs", "schedds", "negotiators", "accounting")
_NO_ADS = AdTable.from_ads([])


@dataclass(frozen=True, eq=False)
class PoolAds:
    token: UUID | None = None
    taken_at: datetime | None = None
    clock_gap: int = 0
    slots: AdTable = _NO_ADS
    jobs: AdTable = _NO_ADS
    schedds: AdTable = _NO_ADS
    negotiators: AdTable = _NO_ADS
    accounting: AdTable = _NO_ADS

    @property
    def now(self) -> int:
        """When it was taken, by the pool's clock."""
        return int(self.taken_at.timestamp()) + self.clock_gap if self.taken_at else 0


UNREAD = PoolAds()
# So that readers who arrive together open a new snapshot once.
_opening = threading.Lock()


def latest() -> PoolAds:
    """Empty before the first poll."""
    token = Snapshot.objects.values_list("token", flat=True).first()
    with _opening:
        return open_snapshot(token) if token else UNREAD


@lru_cache(maxsize=2)
def open_snapshot(token: UUID) -> PoolAds:
    stored = Snapshot.objects.get(token=token)
    tables = {name: AdTable.from_bytes(bytes(getattr(stored, name))) for name in TABLES}
    return PoolAds(token=token, taken_at=stored.taken_at, clock_gap=stored.clock_gap, **tables)
