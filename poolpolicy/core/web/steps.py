"""Progress of long work, for a page that another process serves."""

from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError, connection
from django.utils import timezone

from poolpolicy.core.web.database import impatiently
from poolpolicy.core.web.models import Step


def note_step(work: str, text: str) -> None:
    """Nobody else would see what is written within a transaction, so there it is left out."""
    if not connection.in_atomic_block:
        with suppress(DatabaseError), impatiently():
            Step(work, text).save()


def step_of(work: str, *, within: float) -> str:
    """Returns "" unless one was noted in the last so many seconds."""
    recent = Step.objects.filter(work=work, at__gt=timezone.now() - timedelta(seconds=within))
    return recent.values_list("text", flat=True).first() or ""
