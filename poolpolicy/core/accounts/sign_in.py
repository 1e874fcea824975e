"""Signing in with a password."""

from django.contrib import auth
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from poolpolicy.core.accounts import throttle
from poolpolicy.core.accounts.access import refuse_locked
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record


def sign_in(*, request: HttpRequest, username: str, password: str) -> User:
    account = User.objects.filter(username__iexact=username).first()
    username = account.username if account else username
    guess = throttle.count_guess(request, username, account)
    user = auth.authenticate(request, username=username, password=password)
    if not isinstance(user, User):
        # An unknown name is not logged: it may be a password, typed in the wrong box.
        if account:
            record(actor=account, action="sign-in-failed", kind="user", name=username)
        raise ValidationError("The user name or the password is wrong, or the account is deactivated.")
    throttle.forgive(guess)
    refuse_locked(user)
    auth.login(request, user)
    record(actor=user, action="sign-in", kind="user", name=username)
    return user
