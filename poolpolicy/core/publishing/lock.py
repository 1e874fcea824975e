"""The lock under which policy changes. Hold it only to write: an urgent block waits for it."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar

from django.apps import apps
from django.conf import settings
from django.db import connection, connections, transaction
from django.utils import timezone

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.web.database import limit_this_transaction
from poolpolicy.core.web.errors import BusyError

_is_rehearsal = ContextVar("is_rehearsal", default=False)
_MOST_STUCK, _STUCK_SECONDS = 4, 3
_waiting_since: dict[object, float] = {}


@contextmanager
def policy_lock() -> Iterator[None]:
    """A transaction that no other policy change overlaps. Checks span objects, so a lock per row would not do."""
    with ExitStack() as held:
        with _in_line():
            held.enter_context(transaction.atomic())
            # SQLite has one writer at a time, so there the transaction itself is the lock.
            if connection.vendor == "postgresql" and not _is_rehearsal.get():
                limit_this_transaction(lock=settings.LOCK_SECONDS)
                apps.get_model("publishing", "Channel").objects.select_for_update().get_or_create(key=POOL)
        yield


@contextmanager
def _in_line() -> Iterator[None]:
    """Refuses to join a line that does not move, so that threads are left for those who only read."""
    others, me = list(_waiting_since.values()), object()
    if (
        not connection.in_atomic_block
        and len(others) >= _MOST_STUCK
        and time.monotonic() - min(others) > _STUCK_SECONDS
        and not _has_just_moved()
    ):
        raise BusyError
    _waiting_since[me] = time.monotonic()
    try:
        yield
    finally:
        del _waiting_since[me]


def _has_just_moved() -> bool:
    """The lock is not taken in turn, so one thread may wait long while others, in any process, get through."""
    last = Entry.objects.values_list("time", flat=True).first()
    return last is not None and abs((timezone.now() - last).total_seconds()) < _STUCK_SECONDS


@contextmanager
def rehearsal() -> Iterator[None]:
    """A transaction that is rolled back, and that holds up no other. On SQLite it runs on a copy of the database."""
    with ExitStack() as stack:
        stack.callback(_is_rehearsal.reset, _is_rehearsal.set(True))
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rehearsal-", dir=settings.HOME))
            real, copy = connections["default"], stack.enter_context(closing(connection.copy()))
            copy.settings_dict["NAME"] = f"{folder}/copy"
            real.ensure_connection()
            real.connection.backup(stack.enter_context(closing(sqlite3.connect(f"{folder}/copy"))))
            connections["default"] = copy
            stack.callback(connections.__setitem__, "default", real)
        stack.enter_context(transaction.atomic())
        limit_this_transaction(lock=settings.LOCK_SECONDS, idle=600)
        yield
        transaction.set_rollback(True)
