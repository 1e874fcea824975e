"""Clearing the rows that expire, which would otherwise stay for good."""

from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from poolpolicy.celery import app
from poolpolicy.core.accounts.models import Guess
from poolpolicy.core.accounts.throttle import WINDOW_MINUTES

CLEAR_SECONDS = 3600


@app.task(name="clear expired")
def clear_expired() -> None:
    SessionStore.clear_expired()
    Guess.objects.filter(time__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
