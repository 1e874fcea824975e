"""What a restore must not undo, read from the database that it replaces: who is shut out, and the numbers used."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Model, QuerySet

from poolpolicy.core.accounts.models import Token, User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.models import Channel, PullToken
from sites.models import Group, Remit


@dataclass(frozen=True)
class Account:
    date_joined: datetime
    role: str
    is_active: bool
    password: str
    locked: bool = False


@dataclass(frozen=True)
class Standing:
    """An empty one stands for a database that could not be read."""

    accounts: dict[str, Account] = field(default_factory=dict)
    # The site keys that each limited coordinator has.
    remits: dict[str, list[str]] = field(default_factory=dict)
    on_call: set[str] = field(default_factory=set)
    # The owners of each group, by its name.
    owners: dict[str, list[str]] = field(default_factory=dict)
    # By digest, whether each API token is locked.
    tokens: dict[str, bool] = field(default_factory=dict)
    pull_tokens: set[str] = field(default_factory=set)
    # The times of `access_entries`, which show how much of a backup's history this database shares.
    history: set[datetime] = field(default_factory=set)
    highest_numbers: dict[str, int] = field(default_factory=dict)


def read_standing() -> Standing:
    try:
        users = _rows(User, "username", "date_joined", "role", "is_active", "password", newer="locked")
        channels = _rows(Channel, "key", "number", newer="highest_seen")
        remits = _rows(Remit, "user__username", "site_keys", newer="blocks_only")
        return Standing(
            accounts={row.pop("username"): Account(**row) for row in users},
            remits={row["user__username"]: row["site_keys"] for row in remits},
            on_call={row["user__username"] for row in remits if row.get("blocks_only")},
            owners={row["name"]: row.get("owners", []) for row in _rows(Group, "name", newer="owners")},
            tokens={row["digest"]: row.get("locked", False) for row in _rows(Token, "digest", newer="locked")},
            pull_tokens=set(PullToken.objects.values_list("digest", flat=True)),
            history=set(access_entries().values_list("time", flat=True)),
            highest_numbers={row["key"]: max(row["number"], row.get("highest_seen", 0)) for row in channels},
        )
    except DatabaseError:
        return Standing()


def access_entries() -> QuerySet[Entry]:
    return Entry.objects.filter(kind__in=["user", "token", "pull token"]).exclude(action__startswith="sign-in")


def _rows(model: type[Model], *fields: str, newer: str) -> list[dict[str, Any]]:
    """The database may not have been migrated, so the field `newer` is read only if it is there."""
    with connection.cursor() as cursor:
        columns = connection.introspection.get_table_description(cursor, model._meta.db_table)
    return list(model._default_manager.values(*fields, *{newer} & {column.name for column in columns}))
