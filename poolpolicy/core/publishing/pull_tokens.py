"""Issuing, checking and revoking the tokens with which nodes pull one file."""

import secrets

from django.db import transaction

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.bearer import digest_of_secret
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing.models import Channel, PullToken

PREFIX_LENGTH = 11


@transaction.atomic
def issue(*, actor: User, channel: Channel, file: str, name: str, subject: str) -> tuple[PullToken, str]:
    """Also returns the secret, which cannot be shown again. `subject` names the channel in the audit log."""
    require(actor, Role.ADMIN)
    secret = f"pull_{secrets.token_hex(24)}"
    token = PullToken(
        channel=channel, file=file, name=name, prefix=secret[:PREFIX_LENGTH], digest=digest_of_secret(secret)
    )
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
    return PullToken.objects.filter(digest=digest_of_secret(secret)).first()


def _audited(token: PullToken) -> dict[str, str]:
    return {"name": token.name, "channel": token.channel_id, "file": token.file}
