"""Reading snapshots. They never change, so each process opens one once."""

import threading
from dataclasses import fields
from functools import lru_cache
from uuid import UUID

from poolpolicy.core.condor.ads.pool_tables import PoolAds, PoolTables
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.pool.models import Snapshot

TABLES = [field.name for field in fields(PoolTables)]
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
    return PoolAds(taken_at=stored.taken_at, clock_gap=stored.clock_gap, **tables)
