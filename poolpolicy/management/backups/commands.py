"""The `backup` and `restore` commands."""

import os
import sqlite3
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from poolpolicy.core.audit.log import record
from poolpolicy.core.audit.request_id import current_request_id
from poolpolicy.management import home
from poolpolicy.management.backups import postgresql, sqlite
from poolpolicy.management.credentials import ACTOR
from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.startup import require_tables, using_database

_ENGINES = {"sqlite": sqlite, "postgresql": postgresql}


def backup(file: Path) -> str:
    """Returns what to tell the user. The database is not migrated, so a backup can precede an upgrade."""
    if os.path.lexists(file):
        raise CommandFailed(f"{file} exists, and a backup replaces nothing. Give the name of a new file.")
    try:
        with using_database(), tempfile.TemporaryDirectory(prefix=".backup-", dir=file.parent) as folder:
            require_tables()
            # The file gets its name only when it is whole.
            draft = Path(folder, "draft").absolute()
            draft.touch(mode=0o600)
            _ENGINES[connection.vendor].dump(draft)
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            file.touch(mode=0o600, exist_ok=False)
            draft.replace(file)
            record(actor=ACTOR, action="backup", kind="database", name="", after={"file": file.name})
    except (OSError, sqlite3.Error) as error:
        raise CommandFailed(f"Cannot write {file}: {getattr(error, 'strerror', error)}.") from None
    return f"Wrote {file} ({file.stat().st_size:,} bytes)."


def restore(file: Path, *, engine: str) -> str:
    """Returns what to tell the user. `engine` is the kind of database that wrote the file."""
    if engine != connection.vendor:
        name, advice = ("SQLite", "Unset") if engine == "sqlite" else ("PostgreSQL", "Set")
        raise CommandFailed(f"{file} is a backup of {name}, and restores only to that. {advice} DATABASE_URL.")
    aside = settings.HOME / f"replaced-{timezone.now():%Y%m%dT%H%M%S.%f}{_ENGINES[engine].SUFFIX}"
    # The audit log groups the entries of one request.
    current_request_id.set(uuid.uuid4().hex)
    try:
        with ExitStack() as held, using_database():
            held.enter_context(home.exclusive(settings.HOME / "up.lock", wait=False))
            held.enter_context(home.exclusive(settings.HOME / "migrate.lock"))
            counts = _ENGINES[engine].replace_with(file, aside=aside)
            home.touch_private(settings.HOME / home.USED_MARK)
    except BlockingIOError:
        raise CommandFailed(f"PoolPolicy is running in {settings.HOME}. Stop it, and then restore.") from None
    except OSError as error:
        raise CommandFailed(f"Cannot restore {file}: {error}.") from None

    lines = [f"Restored {file}. Everyone must sign in again."]
    lines += [f"  {what.replace('_', ' ').capitalize()}: {count:,}" for what, count in counts.items()]
    if aside.exists():
        lines.append(f"The database that it replaced is kept as {aside}.")
    if counts["accounts_locked"] or counts["tokens_locked"]:
        lines.append(
            "What is locked may have been revoked after the backup, and no record of that is left. "
            "The command `confirm` lists it; `confirm NAME...` unlocks it."
        )
    lines.append("Deliveries are held until an admin has compared the policy with the pool, at /policy/held/.")
    return "\n".join(lines)
