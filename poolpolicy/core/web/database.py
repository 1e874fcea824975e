"""Limits on how long we wait for the database, and what is the same on both kinds of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection, connections, transaction
from django.db.models import Func

STATEMENT_SECONDS = 60
IDLE_TRANSACTION_SECONDS = 60
# A server that has not answered this long after its own limit is hung, or stands behind a pooler that lost the limit.
_GRACE_SECONDS = 5
_IMPATIENT_SECONDS = 1


def limit_waits(connection: Any, **_: Any) -> None:
    """For the signal connection_created. Poolers refuse these settings among a connection's options."""
    if connection.vendor == "postgresql":
        _set_limits(connection, STATEMENT_SECONDS, settings.LOCK_SECONDS, IDLE_TRANSACTION_SECONDS)


def lift_limits(using: str, **_: Any) -> None:
    """For the signal pre_migrate, since a migration of a large table may take long."""
    if connections[using].vendor == "postgresql":
        connections[using].ensure_connection()
        _set_limits(connections[using], 3600, 60, 3600)


def _set_limits(wrapper: Any, statement: float, lock: float, idle: float) -> None:
    import psycopg

    raw = wrapper.connection

    def wait(operation: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return type(raw).wait(raw, operation, *arguments, **({"timeout": statement + _GRACE_SECONDS} | options))
        except psycopg.errors._WaitTimeout:
            raw.close()
            raise psycopg.OperationalError("PostgreSQL did not answer in time") from None

    raw.wait = wait
    raw.execute(
        "SELECT set_config('statement_timeout', %s, false), set_config('lock_timeout', %s, false), "
        "set_config('idle_in_transaction_session_timeout', %s, false)",
        [f"{seconds}s" for seconds in (statement, lock, idle)],
    )


def limit_this_transaction(*, lock: float, idle: float = IDLE_TRANSACTION_SECONDS) -> None:
    """These hold behind a pooler too, where each transaction may get another session."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, true), "
                "set_config('idle_in_transaction_session_timeout', %s, true)",
                [f"{lock}s", f"{idle}s"],
            )


@contextmanager
def impatiently(seconds: float = _IMPATIENT_SECONDS) -> Iterator[None]:
    """A transaction for a write that a reader should not wait long for."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
            cursor.execute(f"PRAGMA busy_timeout = {1000 * seconds:.0f}")
    is_outermost = not connection.in_atomic_block
    try:
        with transaction.atomic():
            if is_outermost:
                limit_this_transaction(lock=seconds)
            yield
    finally:
        if connection.vendor == "sqlite":
            connection.connection.execute(f"PRAGMA busy_timeout = {usual}")


class CodePoints(Func):
    """Text, to be ordered as Python orders it, whatever the database's locale."""

    template = "%(expressions)s"

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template='%(expressions)s COLLATE "C"', **context)
