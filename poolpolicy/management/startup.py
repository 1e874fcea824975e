"""Brings Django and the database up for a command."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import django
import redis
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, NotSupportedError, connection
from django.db.migrations.executor import MigrationExecutor

from poolpolicy.core.environment import read_environment
from poolpolicy.management import home
from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.redis_broker import PROTOCOL
from poolpolicy.management.stores import APPLICATION_NAME

UNFINISHED_RESTORE = "poolpolicy_unfinished_restore"

OLDEST_SQLITE = (3, 31)
_announcements: list[object] = []


def prepare(*, demo: bool, create: bool = False) -> None:
    check_home(demo=demo, create=create)
    set_up_django(demo=demo)
    migrate(create=create and first_run())


def first_run() -> bool:
    return not (settings.HOME / home.USED_MARK).exists()


def check_home(*, demo: bool, create: bool) -> None:
    """Refuses an embedded database that is lost or empty, before anything is written. `create` allows a first run."""
    demo = demo or read_environment().demo
    if os.environ.get("DATABASE_URL") and not demo:
        return
    folder = home.locate(demo=demo)
    database = folder / home.DATABASE
    # The mark is read first: it is made after the database, so a first run beside ours cannot mislead us.
    used = os.path.exists(folder / home.USED_MARK)  # noqa: PTH110  (Path.exists fails on a folder that we may not read)
    try:
        size = database.stat().st_size
    except FileNotFoundError:
        if used:
            raise CommandFailed(
                f"{folder} has been used, but {home.DATABASE} is not there. Set DATABASE_URL if it used PostgreSQL, "
                "or run the command `restore FILE`. To start afresh, set POOLPOLICY_HOME to an empty folder."
            ) from None
        if not create:
            raise CommandFailed(
                f"There is no database in {folder}. Give this command the server's POOLPOLICY_HOME or DATABASE_URL. "
                "To start afresh, run the command `up` or `migrate` first."
            ) from None
    except OSError as error:
        raise CommandFailed(f"Cannot read {database}: {error.strerror}. Check POOLPOLICY_HOME.") from None
    else:
        if size == 0:
            raise CommandFailed(
                f"The database {database} is empty (0 bytes). Run the command `restore FILE`. "
                "To start afresh, set POOLPOLICY_HOME to an empty folder."
            )


def set_up_django(*, demo: bool) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "poolpolicy.settings"
    if demo:
        os.environ["POOLPOLICY_DEMO"] = "true"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise CommandFailed(str(error)) from error
    if connection.vendor == "sqlite":
        _require_sound_sqlite()


def _require_sound_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise CommandFailed(
            f"This Python has SQLite {sqlite3.sqlite_version}, and 3.31 or later is needed. Set DATABASE_URL to "
            "PostgreSQL 14 or later, or use a Python with a newer SQLite, such as conda-forge's."
        )
    if kind := home.network_filesystem(settings.HOME):
        raise CommandFailed(
            f"{settings.HOME} is on a network filesystem ({kind}), where SQLite can lose data. Move that folder to a "
            "local disk and set POOLPOLICY_HOME to it, or set DATABASE_URL."
        )


def migrate(*, create: bool) -> None:
    with using_database(), home.exclusive(settings.HOME / "migrate.lock"):
        if connection.vendor == "sqlite" and not (settings.HOME / home.DATABASE).exists():
            _create_embedded()
        require_tables(may_be_empty=create)
        if _is_behind():
            call_command("migrate", verbosity=0, interactive=False)
        home.touch_private(settings.HOME / home.USED_MARK)


def require_tables(*, may_be_empty: bool = False) -> None:
    """Refuses a database that lacks our tables, or is part of the way through a restore."""
    if UNFINISHED_RESTORE in connection.introspection.table_names():
        raise CommandFailed("A restore of this database did not finish. Run the command `restore FILE` again.")
    if not has_our_tables() and not may_be_empty:
        raise CommandFailed(
            f"The database has none of PoolPolicy's tables. Check {_place()}. "
            "The commands `migrate` and `restore FILE` fill a new, empty one."
        )


def has_our_tables() -> bool:
    return {"accounts_user", "audit_entry"} <= set(connection.introspection.table_names())


def announce_service() -> None:
    """Keeps one connection to PostgreSQL open for life, by which `restore` sees a service on any host."""
    if connection.vendor == "postgresql":
        with using_database(), connection.wrap_database_errors:
            parameters = connection.get_connection_params() | {"application_name": APPLICATION_NAME}
            _announcements.append(connection.Database.connect(**parameters))  # type: ignore[attr-defined]


def require_migrated() -> None:
    with using_database():
        if _is_behind():
            raise CommandFailed("The database is not ready for this version. Run the command `migrate` first.")
        require_tables()


def check_redis() -> None:
    if not settings.CELERY_BROKER_URL.startswith("redis"):
        return
    try:
        with redis.Redis.from_url(settings.CELERY_BROKER_URL, socket_timeout=10, protocol=PROTOCOL) as client:
            client.ping()
    except (redis.RedisError, ValueError, TypeError) as error:
        raise CommandFailed(f"Cannot use Redis: {str(error).rstrip('.')}. Check REDIS_URL.") from error


def _create_embedded() -> None:
    """The file gets its name only once it has a header, so that one of 0 bytes is never of our making."""
    draft = settings.HOME / f"{home.DATABASE}.new"
    home.touch_private(draft)
    with closing(sqlite3.connect(draft)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    draft.replace(settings.HOME / home.DATABASE)
    print(f"Created a new database in {settings.HOME}.", file=sys.stderr)


def _place() -> str:
    return str(connection.settings_dict["NAME"]) if connection.vendor == "sqlite" else "DATABASE_URL"


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def using_database() -> Iterator[None]:
    try:
        yield
    except NotSupportedError as error:
        raise CommandFailed(
            f"Cannot use the database: {error} Point DATABASE_URL at a newer server. RHEL 8 and 9 have one as a "
            "module: "
            "dnf module enable postgresql:16."
        ) from error
    except DatabaseError as error:
        cause = str(error).partition("\n")[0]
        raise CommandFailed(f"Cannot use the database: {cause}. Check {_place()}.") from error
