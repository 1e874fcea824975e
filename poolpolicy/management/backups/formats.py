"""Telling what kind of backup a file is, before anything is touched."""

from pathlib import Path

from poolpolicy.management.errors import CommandFailed

_FIRST_BYTES = {"sqlite": b"SQLite format 3\0", "postgresql": b"PGDMP"}


def engine_of(file: Path) -> str:
    """Returns Django's name for the kind of database that wrote the file."""
    try:
        with file.open("rb") as source:
            start = source.read(16)
    except OSError as error:
        raise CommandFailed(f"Cannot read {file}: {error.strerror}.") from None
    for engine, first_bytes in _FIRST_BYTES.items():
        if start.startswith(first_bytes):
            return engine
    raise CommandFailed(f"{file} is not a backup. Give a file that the command `backup` wrote. Nothing changed.")
