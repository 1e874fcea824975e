"""Checking that a backup is ours, and that this version can open it."""

from pathlib import Path

from django.db.migrations.loader import MigrationLoader

from poolpolicy.management.errors import CommandFailed


def require_known(file: Path, applied: set[tuple[str, ...]]) -> None:
    """`applied` holds the app and the name of each migration in the backup."""
    if not {("accounts", "0001_initial"), ("audit", "0002_append_only")} <= applied:
        raise CommandFailed(f"{file} is not a backup of PoolPolicy. Nothing changed.")
    if unknown := applied - MigrationLoader(None).disk_migrations.keys():
        raise CommandFailed(
            f"{file} is from a newer PoolPolicy (it has the migration {'.'.join(min(unknown))}). "
            "Install that version first. Nothing changed."
        )
