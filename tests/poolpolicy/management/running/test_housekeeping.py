from datetime import timedelta

from django.contrib.sessions.models import Session
from django.utils import timezone

from poolpolicy.core.accounts.models import Guess
from poolpolicy.management.housekeeping import clear_expired


def test_expired_sessions_and_old_guesses_are_cleared_and_live_ones_stay(db):
    for name, hours in [("old", -1), ("live", 1)]:
        time = timezone.now() + timedelta(hours=hours)
        Session.objects.create(session_key=name, expire_date=time)
        Guess.objects.create(name=name, time=time)

    clear_expired.run()

    assert [session.pk for session in Session.objects.all()] == ["live"]
    assert [guess.name for guess in Guess.objects.all()] == ["live"]
