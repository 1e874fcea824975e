"""Tokens and passwords handed out, and confirmed after a restore, on the command line."""

import itertools
import sys

from django.core.exceptions import ValidationError
from django.db import transaction

from poolpolicy.core.accounts.access import command_actor
from poolpolicy.core.accounts.locks import confirm
from poolpolicy.core.accounts.models import Role, Token, User
from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.accounts.users import create_user, give_password, reset_password
from poolpolicy.management.errors import CommandFailed

ACTOR = command_actor()


@transaction.atomic
def new_token(*, username: str, role: str | None) -> str:
    return issue_token(actor=ACTOR, user=_account(username, role), name="command line")


@transaction.atomic
def new_password(*, username: str, role: str | None) -> str:
    user = _account(username, role)
    tokens = user.tokens.count()
    try:
        password = reset_password(actor=ACTOR, user=user)
    except ValidationError as error:
        raise CommandFailed(" ".join(error.messages)) from error
    # Nothing from before the restore opens this account any more.
    confirm(actor=ACTOR, locked=[user] if user.locked else [])
    if tokens:
        print(f"API tokens of {user.username} that this revoked: {tokens}.", file=sys.stderr)
    return password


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
    return user.username, give_password(actor=ACTOR, user=user)


def locked_now() -> list[User | Token]:
    return [*User.objects.filter(locked=True), *Token.objects.filter(locked=True).select_related("user")]


@transaction.atomic
def confirm_named(*, names: list[str], everything: bool) -> str:
    """Unlocks accounts by name and tokens by prefix. Returns a list of what is still locked."""
    locked = locked_now()
    if unknown := set(names) - set(map(_name, locked)):
        raise CommandFailed(f"No locked account or token is called {min(unknown)!r}. `confirm` alone lists them.")
    chosen = [one for one in locked if everything or _name(one) in names]
    confirm(actor=ACTOR, locked=chosen)
    left = [f"  {_name(one)}: {_described(one)}" for one in locked if one not in chosen]
    return "\n".join(["Locked:", *left]) if left else "Nothing is locked."


def _name(one: User | Token) -> str:
    return one.username if isinstance(one, User) else one.prefix


def _described(one: User | Token) -> str:
    if isinstance(one, User):
        return f"account, {one.role}{'' if one.is_active else ', deactivated'}"
    return f"token {one.name!r} of {one.user.username}, made on {one.created:%Y-%m-%d}"


def _account(username: str, role: str | None) -> User:
    """Returns the account, which is created only if its role is certain, and is never changed."""
    if user := User.objects.filter(username=username).first():
        if not user.is_active:
            raise CommandFailed(
                f"{username} is deactivated. Reactivate the account on the Accounts page, or use another."
            )
        if role not in (None, user.role):
            raise CommandFailed(
                f"{username} has the {user.role} role, not {role}. "
                "Leave out --role, or change the role on the Accounts page."
            )
        return user
    if role is None and (username != "admin" or User.objects.exists()):
        raise CommandFailed(f"There is no account {username!r}. Check the name, or add --role to create it.")
    try:
        return create_user(actor=ACTOR, username=username, role=role or Role.ADMIN)
    except ValidationError as error:
        raise CommandFailed(f"Cannot set up the account {username!r}. {' '.join(error.messages)}") from error
