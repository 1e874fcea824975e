"""Creating and changing accounts."""

import secrets
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.accounts.throttle import forgive_account
from poolpolicy.core.accounts.tokens import revoke_token
from poolpolicy.core.audit.log import record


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
def update_user(
    *, actor: User, user: User, role: str | None = None, active: bool | None = None, pool_user: str | None = None
) -> User:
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
    if pool_user is not None:
        user.pool_user = pool_user.strip()
    user.clean_fields(exclude=["password"])
    if admins == [user] and not user.is_admin:
        raise ValidationError(f"{user.username} is the last admin. Make someone else an admin first.")
    user.save(update_fields=["role", "is_active", "pool_user"])
    record(actor=actor, action="update", kind="user", name=user.username, before=before, after=_audited(user))
    # Reactivation counts too, so that nothing that was left on a deactivated account comes back to life.
    if user.is_active != before["active"]:
        end_access(actor=actor, user=user, reason="The account was deactivated")
    return user


@transaction.atomic
def change_password(*, user: User, old_password: str, new_password: str) -> None:
    require(user, Role.USER)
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
    """Returns a new random password. The user's sessions and tokens end, as the old password may have made them."""
    password = give_password(actor=actor, user=user)
    end_access(actor=actor, user=user, reason="The password was reset")
    return password


@transaction.atomic
def give_password(*, actor: User, user: User) -> str:
    """Returns a new random password, for an account that has none."""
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


@transaction.atomic
def end_access(*, actor: User, user: User, reason: str) -> None:
    """Ends the account's sessions and revokes its tokens, for good."""
    User.objects.filter(pk=user.pk).update(session_generation=F("session_generation") + 1)
    user.refresh_from_db(fields=["session_generation"])
    for token in user.tokens.all():
        revoke_token(actor=actor, token=token, reason=reason)


def _audited(user: User) -> dict[str, Any]:
    return {"role": user.role, "active": user.is_active, "pool_user": user.pool_user or None}
