"""Issuing, finding and revoking API tokens."""

import secrets
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.bearer import digest_of_secret
from poolpolicy.core.accounts.models import Role, Token, User
from poolpolicy.core.audit.log import record

MAX_DAYS = 3650
PREFIX_LENGTH = 9


@transaction.atomic
def issue_token(*, actor: User, user: User, name: str, days: int | None = None, read_only: bool = False) -> str:
    """Return the secret, which is never stored and cannot be shown again."""
    require(actor, Role.USER if actor.pk == user.pk else Role.ADMIN)
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise ValidationError({"days": f"A token lasts from 1 to {MAX_DAYS} days. Leave this empty for no expiry."})
    secret = f"pp_{secrets.token_hex(24)}"
    token = Token(
        user=user,
        name=name,
        prefix=secret[:PREFIX_LENGTH],
        digest=digest_of_secret(secret),
        read_only=read_only,
        expires=None if days is None else timezone.now() + timedelta(days=days),
    )
    token.full_clean()
    token.save()
    record(actor=actor, action="create", kind="token", name=audited_name(token), after=_audited(token))
    return secret


@transaction.atomic
def revoke_token(*, actor: User, token: Token, reason: str = "") -> None:
    require(actor, Role.USER if actor.pk == token.user_id else Role.ADMIN)
    record(actor=actor, action="delete", kind="token", name=audited_name(token), before=_audited(token), reason=reason)
    token.delete()


def find_token(secret: str) -> Token | None:
    return Token.objects.select_related("user").filter(digest=digest_of_secret(secret)).first()


def audited_name(token: Token) -> str:
    return f"{token.user.username}/{token.name}"


def _audited(token: Token) -> dict[str, Any]:
    return {"user": token.user.username, "name": token.name, "read_only": token.read_only, "expires": token.expires}
