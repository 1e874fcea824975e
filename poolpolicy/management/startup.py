"""Brings Django and the database up for a command."""

import os

import django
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
    try:
        with exclusive(settings.HOME / "migrate.lock"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False)
    except DatabaseError as error:
        place = connection.settings_dict["NAME"] if connection.vendor == "sqlite" else "DATABASE_URL"
        cause = str(error).partition("\n")[0]
        raise CommandFailed(f"Cannot use the database: {cause}. Check {place}.") from error
