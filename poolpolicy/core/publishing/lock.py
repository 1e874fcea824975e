"""The lock under which policy changes. Hold it only to write: an urgent block waits for it."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar

from django.apps import apps
from django.conf import settings
from django.db import connection, connections, transaction

from poolpolicy.core.publishing.header import POOL

_is_rehearsal = ContextVar("is_rehearsal", default=False)


@contextmanager
def policy_lock() -> Iterator[None]:
    """A transaction that no other policy change overlaps. Checks span objects, so a lock per row would not do."""
    with transaction.atomic():
        # SQLite has one writer at a time, so there the transaction itself is the lock.
        if connection.vendor == "postgresql" and not _is_rehearsal.get():
            with connection.cursor() as cursor:
                cursor.execute("SELECT set_config('lock_timeout', %s, true)", [f"{settings.LOCK_SECONDS}s"])
            apps.get_model("publishing", "Channel").objects.select_for_update().get_or_create(key=POOL)
        yield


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
        yield
        transaction.set_rollback(True)
