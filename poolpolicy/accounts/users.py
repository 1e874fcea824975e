"""Creating and changing accounts."""

import secrets
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from poolpolicy.accounts.access import require
from poolpolicy.accounts.models import Role, User
from poolpolicy.accounts.throttle import forgive_account
from poolpolicy.audit.log import record


@transaction.atomic
def create_user(*, actor: User, username: str, role: str) -> User:
    """The new account has no password, so nobody can sign in to it yet."""
    require(actor, Role.ADMIN)
    user = User(username=username, role=role)
    user.set_unusable_password()
    user.full_clean(validate_unique=False)
    if twin := User.objects.filter(username__iexact=user.username).first():
        raise ValidationError({"username": f"The account {twin.username} exists already. Choose another name."})
    user.save()
    record(actor=actor, action="create", kind="user", name=user.username, after=_audited(user))
    return user


@transaction.atomic
def update_user(*, actor: User, user: User, role: str | None = None, active: bool | None = None) -> User:
    require(actor, Role.ADMIN)
    # Locked, so that two admins cannot each remove the other at once.
    admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    user = User.objects.select_for_update().get(pk=user.pk)
    before = _audited(user)
    if role not in (None, user.role) and user.uses_sign_on:
        raise ValidationError(f"{user.username} uses single sign-on. Change the groups at the provider instead.")
    if role is not None:
        user.role = role
    if active is not None:
        user.is_active = active
    user.clean_fields(exclude=["password"])
    if admins == [user] and not user.is_admin:
        raise ValidationError(f"{user.username} is the last admin. Make someone else an admin first.")
    user.save(update_fields=["role", "is_active"])
    record(actor=actor, action="update", kind="user", name=user.username, before=before, after=_audited(user))
    return user


@transaction.atomic
def change_password(*, user: User, old_password: str, new_password: str) -> None:
    require(user, Role.VIEWER)
    if not user.check_password(old_password):
        raise ValidationError({"old_password": "That is not your present password."})
    try:
        validate_password(new_password, user)
    except ValidationError as error:
        raise ValidationError({"new_password": error.messages}) from error
    user.set_password(new_password)
    user.save(update_fields=["password"])
    record(actor=user, action="change-password", kind="user", name=user.username)


@transaction.atomic
def reset_password(*, actor: User, user: User) -> str:
    """Return a new random password. The user's sessions end."""
    require(actor, Role.ADMIN)
    if user.uses_sign_on:
        # A password would still work after the provider had shut the person out.
        raise ValidationError(f"{user.username} uses single sign-on, and cannot have a password.")
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    user.set_password(password)
    user.save(update_fields=["password"])
    forgive_account(user)
    record(actor=actor, action="reset-password", kind="user", name=user.username)
    return password


def _audited(user: User) -> dict[str, Any]:
    return {"role": user.role, "active": user.is_active}
