"""Issuing, checking and revoking the tokens with which nodes pull one file."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from poolpolicy.accounts.access import require
from poolpolicy.accounts.models import Role, User
from poolpolicy.audit.log import record
from poolpolicy.publishing.models import Channel, PullToken

PREFIX_LENGTH = 11


@transaction.atomic
def issue(*, actor: User, channel: Channel, file: str, name: str, subject: str) -> tuple[PullToken, str]:
    """Also returns the secret, which cannot be shown again. `subject` names the channel in the audit log."""
    require(actor, Role.ADMIN)
    secret = f"pull_{secrets.token_hex(24)}"
    token = PullToken(channel=channel, file=file, name=name, prefix=secret[:PREFIX_LENGTH], digest=_digest(secret))
    token.full_clean()
    token.save()
    record(actor=actor, action="create", kind="pull token", name=str(token), after=_audited(token) | {"of": subject})
    return token, secret


@transaction.atomic
def revoke(*, actor: User, token: PullToken) -> None:
    require(actor, Role.ADMIN)
    record(actor=actor, action="delete", kind="pull token", name=str(token), before=_audited(token))
    token.delete()


def find(secret: str) -> PullToken | None:
    return PullToken.objects.filter(digest=_digest(secret)).first()


def note_use(token: PullToken) -> None:
    """Writes once a minute at most, since a whole site may share the token."""
    now = timezone.now()
    if token.last_used is None or now - token.last_used > timedelta(minutes=1):
        PullToken.objects.filter(pk=token.pk).update(last_used=now)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _audited(token: PullToken) -> dict[str, str]:
    return {"name": token.name, "channel": token.channel_id, "file": token.file}
