"""Backups of PostgreSQL, by its own client programs.

A restore swaps the tables in one transaction, and migrates them afterwards. In between, a table of its own holds what
must be carried over. No service starts while that table is there, and a second try reads it.
"""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from cattrs.preconf.json import make_converter
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from psycopg import pq, sql
from psycopg.conninfo import make_conninfo

from poolpolicy.management import home
from poolpolicy.management.backups.carrying import carry_over
from poolpolicy.management.backups.standing import Standing, read_standing
from poolpolicy.management.backups.versions import require_known
from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.startup import UNFINISHED_RESTORE, has_our_tables
from poolpolicy.management.stores import APPLICATION_NAME

SUFFIX = ".dump"
_MOST_HOURS, _LOCK_SECONDS = 6, 60

_json = make_converter()


def dump(file: Path) -> None:
    _run(
        "pg_dump",
        "--format=custom",
        f"--lock-wait-timeout={_LOCK_SECONDS}s",
        "--exclude-table-data=django_session",
        f"--file={file}",
        _database(),
    )


def replace_with(file: Path, *, aside: Path) -> Counter[str]:
    _refuse_running_services()
    require_known(file, _migrations_in(file))
    tables = connection.introspection.table_names()
    replaced = _standing(tables)
    with tempfile.TemporaryDirectory(prefix="restoring-", dir=settings.HOME) as folder:
        before, content = Path(folder, "before.sql"), Path(folder, "content.sql")
        _run("pg_restore", "--no-owner", "--clean", "--if-exists", f"--file={content}", str(file.absolute()))
        if tables and UNFINISHED_RESTORE not in tables:
            _keep_aside(aside)
        before.write_text(_preamble(tables, replaced))
        options = ["--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        _run("psql", *options, f"--file={before}", f"--file={content}", _database())
    call_command("migrate", verbosity=0, interactive=False)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {UNFINISHED_RESTORE}")
        return carry_over(replaced, file=file)


def _refuse_running_services() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT DISTINCT coalesce(host(client_addr), 'the database host') FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = %s AND pid <> pg_backend_pid() ORDER BY 1",
            [APPLICATION_NAME],
        )
        if hosts := [host for (host,) in cursor.fetchall()]:
            raise CommandFailed(f"PoolPolicy is running on {', '.join(hosts)}. Stop every service, and then restore.")


def _migrations_in(file: Path) -> set[tuple[str, ...]]:
    script = _run("pg_restore", "--data-only", "--table=django_migrations", "--file=-", str(file.absolute()))
    return {tuple(line.split("\t")[1:3]) for line in script.splitlines() if line.count("\t") == 3}


def _standing(tables: list[str]) -> Standing:
    if UNFINISHED_RESTORE in tables:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT standing FROM {UNFINISHED_RESTORE}")
            return _json.loads(cursor.fetchone()[0], Standing)
    if tables and not has_our_tables():
        raise CommandFailed(
            "The database has tables, but not PoolPolicy's. Check DATABASE_URL, or point it at a new, empty database."
        )
    return read_standing()


def _keep_aside(aside: Path) -> None:
    home.touch_private(aside)
    try:
        dump(aside)
    except CommandFailed as failure:
        aside.unlink()
        raise CommandFailed(
            f"The present database cannot be copied aside, so it was left alone. {failure} "
            "If it is damaged, point DATABASE_URL at a new, empty database, and restore into that."
        ) from None


def _preamble(tables: list[str], replaced: Standing) -> str:
    """Returns SQL that drops our tables, since an older backup would leave the newer ones, and notes `replaced`."""
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    dropped = sorted((ours | {"django_migrations", UNFINISHED_RESTORE}) & set(tables))
    statements = [
        sql.SQL("SET client_min_messages = error"),
        sql.SQL("SET lock_timeout = {}").format(1000 * _LOCK_SECONDS),
        *(sql.SQL("DROP TABLE {} CASCADE").format(sql.Identifier(table)) for table in dropped),
        sql.SQL("CREATE TABLE {} AS SELECT {}::text AS standing").format(
            sql.Identifier(UNFINISHED_RESTORE), _json.dumps(replaced)
        ),
    ]
    return "".join(f"{statement.as_string()};\n" for statement in statements)


def _database() -> str:
    """Returns the option that names the database. The password is left out, since the process list shows options."""
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} - {"password"}
    parameters = {name: value for name, value in connection.get_connection_params().items() if name in known}
    return f"--dbname={make_conninfo(**parameters)}"


def _run(program: str, *arguments: str) -> str:
    password = connection.get_connection_params().get("password")
    environment = os.environ | ({"PGPASSWORD": str(password)} if password else {})
    command = [program, "--no-password", *arguments]
    try:
        done = subprocess.run(
            command,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            timeout=3600 * _MOST_HOURS,
        )
    except subprocess.TimeoutExpired:
        raise CommandFailed(f"{program} did not finish in {_MOST_HOURS} hours.") from None
    except FileNotFoundError:
        raise CommandFailed(f"{program} is not installed. Install PostgreSQL's client programs.") from None
    if done.returncode != 0:
        raise CommandFailed(f"{program} failed: {' '.join(done.stderr.split())[:500].rstrip('.')}.")
    return done.stdout
