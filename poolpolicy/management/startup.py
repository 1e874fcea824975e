"""Brings Django and the database up for a command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
import redis
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.home import exclusive


def prepare(*, demo: bool) -> None:
    set_up_django(demo=demo)
    migrate()


def set_up_django(*, demo: bool) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "poolpolicy.settings"
    if demo:
        os.environ["POOLPOLICY_DEMO"] = "true"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise CommandFailed(str(error)) from error


def migrate() -> None:
    with _using_database(), exclusive(settings.HOME / "migrate.lock"):
        if _is_behind():
            call_command("migrate", verbosity=0, interactive=False)


def require_migrated() -> None:
    with _using_database():
        if _is_behind():
            raise CommandFailed("The database is not ready for this version. Run the command `migrate` first.")


def check_redis() -> None:
    if not settings.CELERY_BROKER_URL.startswith("redis"):
        return
    try:
        with redis.Redis.from_url(settings.CELERY_BROKER_URL, socket_timeout=10) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise CommandFailed(f"Cannot use Redis: {str(error).rstrip('.')}. Check REDIS_URL.") from error


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _using_database() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        place = connection.settings_dict["NAME"] if connection.vendor == "sqlite" else "DATABASE_URL"
        cause = str(error).partition("\n")[0]
        raise CommandFailed(f"Cannot use the database: {cause}. Check {place}.") from error
