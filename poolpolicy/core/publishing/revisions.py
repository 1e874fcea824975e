"""Adding revisions to a channel, and finding them."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db.models import F, QuerySet
from django.utils import timezone

from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.models import Channel, Revision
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


def with_files(keys: Iterable[str]) -> dict[str, Revision]:
    """As `latest_of`, for a caller that reads the files."""
    return {
        each.channel_id: each for each in Revision.objects.filter(channel__in=list(keys), number=F("channel__number"))
    }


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


def store(planned: list[Revision]) -> None:
    """Makes each the newest of its channel, in order. The caller holds the policy lock, authorizes and audits."""
    keys = {revision.channel_id for revision in planned}
    Channel.objects.bulk_create([Channel(key=key) for key in keys], ignore_conflicts=True)
    channels = Channel.objects.in_bulk(keys)
    holds.note_revisions(channels.values())
    now = timezone.now()
    for revision in planned:
        revision.time, channels[revision.channel_id].number = now, revision.number
    Revision.objects.bulk_create(planned)
    Channel.objects.bulk_update(channels.values(), ["number"])
    start_on_commit("sweep")
