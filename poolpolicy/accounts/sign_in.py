"""Checking a password, with a limit on guesses."""

from datetime import timedelta

from django.contrib import auth
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone

from poolpolicy.accounts.models import User
from poolpolicy.audit.log import record
from poolpolicy.audit.models import Entry

MAX_FAILURES = 10
FAILURE_WINDOW_MINUTES = 5


def sign_in(*, request: HttpRequest, username: str, password: str) -> None:
    account = User.objects.filter(username__iexact=username).first()
    if account and _is_locked(account):
        raise ValidationError(
            f"This account had {MAX_FAILURES} wrong passwords in a row. "
            f"Try again in {FAILURE_WINDOW_MINUTES} minutes, or ask an admin for a new password."
        )
    user = auth.authenticate(request, username=account.username if account else username, password=password)
    if user is None:
        # An unknown name is not logged: it may be a password, typed in the wrong box.
        if account:
            record(actor=account, action="sign-in-failed", kind="user", name=account.username)
        raise ValidationError("The user name or the password is wrong, or the account is deactivated.")
    auth.login(request, user)
    record(actor=user, action="sign-in", kind="user", name=user.get_username())


def _is_locked(account: User) -> bool:
    recent = Entry.objects.filter(
        kind="user",
        name=account.username,
        action__in=["sign-in-failed", "sign-in", "reset-password"],
        time__gt=timezone.now() - timedelta(minutes=FAILURE_WINDOW_MINUTES),
    )
    return list(recent.values_list("action", flat=True)[:MAX_FAILURES]) == ["sign-in-failed"] * MAX_FAILURES
