"""What API tokens and pull tokens share."""

import hashlib
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import DatabaseError
from django.utils import timezone

from poolpolicy.core.web.database import impatiently


def digest_of_secret(secret: str) -> str:
    # The secret is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def note_use(token: Any) -> None:
    """Writes once a minute at most, so that a busy reader does not queue for the database's write lock."""
    now = timezone.now()
    if token.last_used is None or now - token.last_used > timedelta(minutes=1):
        # Reading must go on while the database is locked or full.
        with suppress(DatabaseError), impatiently():
            type(token).objects.filter(pk=token.pk).update(last_used=now)
