"""Tokens and passwords handed out on the command line."""

import itertools

from django.core.exceptions import ValidationError
from django.db import transaction

from poolpolicy.accounts.access import system_actor
from poolpolicy.accounts.models import Role, User
from poolpolicy.accounts.tokens import issue_token
from poolpolicy.accounts.users import create_user, reset_password, update_user
from poolpolicy.management.errors import CommandFailed

# No account can have a space in its name, so none can pass for this actor in the audit log.
ACTOR = system_actor("command line")


@transaction.atomic
def new_token(*, username: str, role: str | None) -> str:
    return issue_token(actor=ACTOR, user=_account(username, role), name="command line")


@transaction.atomic
def new_password(*, username: str, role: str | None) -> str:
    try:
        return reset_password(actor=ACTOR, user=_account(username, role))
    except ValidationError as error:
        raise CommandFailed(" ".join(error.messages)) from error


@transaction.atomic
def first_sign_in() -> tuple[str, str] | None:
    """A user name and a new password, unless some admin can sign in already."""
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    if any(admin.has_usable_password() for admin in admins):
        return None
    # An account that is merely called admin is not promoted: someone may hold a token for it.
    taken = {name.lower() for name in User.objects.exclude(pk__in=admins).values_list("username", flat=True)}
    names = itertools.chain(["admin"], (f"admin{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in taken)
    user = admins.filter(username__iexact=name).first() or create_user(actor=ACTOR, username=name, role=Role.ADMIN)
    return user.username, reset_password(actor=ACTOR, user=user)


def _account(username: str, role: str | None) -> User:
    user = User.objects.filter(username=username).first()
    if user and not user.is_active:
        raise CommandFailed(f"{username} is deactivated. Reactivate the account on the Accounts page, or use another.")
    try:
        if user is None:
            return create_user(actor=ACTOR, username=username, role=role or Role.ADMIN)
        return update_user(actor=ACTOR, user=user, role=role)
    except ValidationError as error:
        raise CommandFailed(f"Cannot set up the account {username!r}. {' '.join(error.messages)}") from error
