"""Adding revisions to a channel, and finding them."""

from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F, QuerySet

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.drafts import policy_lock
from poolpolicy.core.publishing.models import Channel, Revision
from poolpolicy.core.publishing.numbers import next_number
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.errors import ConflictError

MAX_REASON = 2000


def latest(key: str) -> Revision | None:
    return Revision.objects.filter(channel=key, number=F("channel__number")).first()


def cleared(channel: Channel) -> Revision | None:
    """The newest revision that may go out."""
    return Revision.objects.filter(channel=channel, number=channel.cleared).first()


def history_of(key: str) -> QuerySet[Revision]:
    return Revision.objects.filter(channel=key).defer("files", "facts", "policy")


def latest_of(keys: Iterable[str]) -> dict[str, Revision]:
    """By channel, in one query. Files are large, and load on first use."""
    revisions = Revision.objects.filter(channel__in=list(keys), number=F("channel__number")).defer("files")
    return {revision.channel_id: revision for revision in revisions}


def check_digest(digest: str, previewed: str | None, subject: str) -> None:
    if previewed is not None and previewed != digest:
        raise ConflictError(
            f"Nothing was published: {subject} was edited after your preview. Look at the new preview first."
        )


def clean_reason(reason: str) -> str:
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON or "\0" in reason:
        raise ValidationError({"reason": f"Say why, in at most {MAX_REASON:,} characters. The audit log keeps it."})
    return reason


def append(
    *,
    actor: User,
    key: str,
    policy: Any,
    digest: str,
    render: Callable[[int], dict[str, str]],
    reason: str,
    facts: dict[str, Any] | None = None,
) -> Revision:
    """`render` gives the checked files for a revision number. The caller authorizes and audits."""
    reason = clean_reason(reason)
    with policy_lock():
        channel, _ = Channel.objects.get_or_create(key=key)
        previous, channel.number = channel.number, next_number(channel)
        revision = Revision.objects.create(
            channel=channel,
            number=channel.number,
            policy=policy,
            digest=digest,
            files=render(channel.number),
            facts=facts or {},
            author=actor.username,
            reason=reason,
        )
        channel.save(update_fields=["number"])
        holds.note_revision(channel, previous)
        start_on_commit("sweep")
    revision.refresh_from_db()
    return revision
