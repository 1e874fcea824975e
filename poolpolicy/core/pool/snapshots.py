"""Reading snapshots. They never change, so each process opens one once."""

import logging
import threading
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import fields
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db import DatabaseError
from django.db.models import QuerySet

from poolpolicy.core.blobs import UnreadableError
from poolpolicy.core.condor.ads.pool_tables import PoolAds, PoolTables
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.pool.models import PollState, Snapshot
from poolpolicy.core.web.database import impatiently

TABLES = [field.name for field in fields(PoolTables)]
UNREAD = PoolAds()
_SET_ASIDE = "What was stored of the last poll could not be read, so pages show an older one or none until the next."
logger = logging.getLogger(__name__)
# So that readers who arrive together open a new snapshot once.
_opening = threading.Lock()
# The one that this request is answered from, while its process prepares a newer one.
pinned: ContextVar[PoolAds | None] = ContextVar("pinned snapshot", default=None)


def latest() -> PoolAds:
    """Returns the newest that can be read. It is empty before the first poll."""
    if pool := pinned.get():
        return pool
    for token in Snapshot.objects.values_list("token", flat=True):
        try:
            with _opening:
                return open_snapshot(token)
        except (UnreadableError, Snapshot.DoesNotExist) as error:
            set_aside(Snapshot.objects.filter(token=token).only("id"), error)
    return UNREAD


def are_lost() -> bool:
    """Whether the pool has been read, but nothing of it is left."""
    return latest() is UNREAD and PollState.objects.exclude(as_of=None).exists()


def set_aside(stored: QuerySet[Any], error: Exception) -> None:
    """Drops what a poll stored, and says so until the next one."""
    logger.warning("A stored %s cannot be read, and is set aside: %s.", stored.model._meta.model_name, error)
    with suppress(DatabaseError), impatiently():
        if stored.delete()[0]:
            PollState.objects.update(problems=[_SET_ASIDE])


@lru_cache(maxsize=2)
def open_snapshot(token: UUID) -> PoolAds:
    stored = Snapshot.objects.get(token=token)
    tables = {name: AdTable.from_bytes(getattr(stored, name)) for name in TABLES}
    return PoolAds(taken_at=stored.taken_at, clock_gap=stored.clock_gap, problems=tuple(stored.problems), **tables)
