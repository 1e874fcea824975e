"""Backups of the embedded database. A restore is made ready in a file of its own, which then takes its place."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from poolpolicy.management import home
from poolpolicy.management.backups.carrying import carry_over
from poolpolicy.management.backups.standing import Standing, read_standing
from poolpolicy.management.backups.versions import require_known
from poolpolicy.management.errors import CommandFailed

SUFFIX = ".sqlite3"

_DEMO_BACKUP = 1


def dump(file: Path) -> None:
    """`file` exists, and is empty."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(file)])
    with closing(sqlite3.connect(file, isolation_level=None)) as copy:
        copy.execute("PRAGMA secure_delete=ON")
        copy.execute("DELETE FROM django_session")
        copy.execute(f"PRAGMA user_version={_DEMO_BACKUP if settings.DEMO else 0}")


def replace_with(file: Path, *, aside: Path) -> Counter[str]:
    live, staged = settings.HOME / home.DATABASE, settings.HOME / "restoring.sqlite3"
    if live.exists() and live.samefile(file):
        raise CommandFailed(f"{file} is the database itself. Give a backup of it.")
    try:
        _stage(file, staged)
        replaced = read_standing() if live.exists() and live.stat().st_size else Standing()
        connection.close()
        connection.settings_dict["NAME"] = staged
        call_command("migrate", verbosity=0, interactive=False)
        counts = carry_over(replaced, file=file)
        connection.close()
        _move(live, aside)
        _move(staged, live)
    finally:
        connection.close()
        connection.settings_dict["NAME"] = live
        _delete(staged)
    return counts


def _stage(file: Path, staged: Path) -> None:
    _delete(staged)
    # A plain copy of a home keeps its newest writes in the -wal file.
    for ending in ("", "-wal"):
        if Path(f"{file}{ending}").exists():
            home.touch_private(Path(f"{staged}{ending}"))
            shutil.copyfile(f"{file}{ending}", f"{staged}{ending}")
    try:
        with closing(sqlite3.connect(staged)) as copy:
            (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            has_migrations = copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'django_migrations'").fetchone()
            applied = set(copy.execute("SELECT app, name FROM django_migrations")) if has_migrations else set()
            (mark,) = copy.execute("PRAGMA user_version").fetchone()
    except sqlite3.DatabaseError as error:
        raise CommandFailed(f"{file} is damaged: {error}. Use another backup. Nothing changed.") from None
    require_known(file, applied)
    if (mark == _DEMO_BACKUP) != settings.DEMO:
        kind, advice = ("real state", "Leave out --demo") if settings.DEMO else ("the demo's data", "Add --demo")
        raise CommandFailed(f"{file} holds {kind}. {advice}, or give another backup. Nothing changed.")


def _move(database: Path, to: Path) -> None:
    for ending in ("", *home.JOURNALS):
        with suppress(FileNotFoundError):
            Path(f"{database}{ending}").replace(f"{to}{ending}")


def _delete(database: Path) -> None:
    for ending in ("", *home.JOURNALS):
        Path(f"{database}{ending}").unlink(missing_ok=True)
