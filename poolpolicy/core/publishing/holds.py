"""Holding back what nobody has asked to send: what was done on a read-only server, and a restored database."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from django.conf import settings
from django.db.models import F
from django.db.models.functions import Greatest

from poolpolicy.core.publishing.drafts import policy_lock
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Channel, Delivery, HeldEdit, Hold, ReadOnlyServer, Revision, Target
from poolpolicy.core.web.errors import ConflictError

T = TypeVar("T")


def hold_everything(cause: str) -> None:
    """With the cause "restore", nothing is delivered or pulled until an admin has compared it with the pool."""
    with policy_lock():
        Channel.objects.get_or_create(key=PILOTS)
        for channel in Channel.objects.all():
            Hold.objects.get_or_create(channel=channel, cause=Hold.Cause(cause), defaults={"cleared": channel.number})
        Delivery.objects.update(check_at=None, commit="", sights={})


def awaits_comparison() -> bool:
    return Hold.objects.filter(cause=Hold.Cause.RESTORE).exists()


def has_trials() -> bool:
    """Whether anything that was done on a read-only server still waits."""
    return Hold.objects.filter(cause=Hold.Cause.READ_ONLY).exists() or HeldEdit.objects.exists()


def note_server_mode() -> None:
    """Lets commands know whether the server beside them is read-only."""
    if settings.READ_ONLY:
        ReadOnlyServer.objects.get_or_create(pk=1)
    elif ReadOnlyServer.objects.exists():
        ReadOnlyServer.objects.all().delete()


def note_revision(channel: Channel, previous: int) -> None:
    if ReadOnlyServer.applies():
        Hold.objects.get_or_create(channel=channel, cause=Hold.Cause.READ_ONLY, defaults={"cleared": previous})


def trial_holds() -> list[Hold]:
    return list(Hold.objects.filter(cause=Hold.Cause.READ_ONLY).select_related("channel"))


def admit_publish(key: str, policy_digest: str, subject: str) -> None:
    """Refuses a revision that would take held work along unasked. Publishing the held policy itself is asking."""
    trials = Hold.objects.filter(cause=Hold.Cause.READ_ONLY)
    if ReadOnlyServer.applies() or not trials.filter(channel=key).exists():
        return
    held = Revision.objects.filter(channel=key, number=F("channel__number")).values_list("digest", flat=True).first()
    if held != policy_digest or _edits_in_revisions():
        raise ConflictError(
            f"Nothing was published: {subject} has revisions from a read-only server that never went out, and this "
            "one would follow from them. Send or drop them first, at /policy/held/. Drafts keep their edits either way."
        )
    trials.filter(channel=key).delete()
    # The pilots' file holds every site, so its hold ends with the last site's.
    if not trials.exclude(channel__in=[POOL, PILOTS]).exists():
        trials.filter(channel=PILOTS).delete()


def send_trials() -> None:
    Hold.objects.filter(cause=Hold.Cause.READ_ONLY).delete()
    HeldEdit.objects.all().delete()


def drop_trials() -> None:
    """Deletes the held revisions, whose numbers are never used again, and undoes the held edits."""
    for hold in trial_holds():
        _make_newest(hold.channel_id, hold.cleared)
        Revision.objects.filter(channel=hold.channel_id, number__gt=hold.cleared).delete()
    for edit in HeldEdit.objects.all():
        edit.swap()
    send_trials()


def past_the_hold(revise: Callable[[], T]) -> T:
    """Makes revisions that go out at once, such as a block's, without taking anything held along.

    `revise` first runs as if the held work had never been done. If it touched a held channel, it runs again on top of
    that work, which stays held. Returns the result of the first run. The caller holds the policy lock.
    """
    trials = trial_holds()
    if not trials or ReadOnlyServer.applies():
        return revise()
    edits = _edits_in_revisions()
    for hold in trials:
        _make_newest(hold.channel_id, hold.cleared)
    _swap_all(edits)
    result = revise()
    _swap_all(edits)
    touched = False
    for hold in trials:
        cleared = Channel.objects.get(key=hold.channel_id).number
        touched |= cleared != hold.cleared
        Hold.objects.filter(pk=hold.pk).update(cleared=cleared)
        _make_newest(hold.channel_id, hold.channel.number)
    if touched:
        revise()
    return result


def overtaken() -> list[str]:
    """The channels on which `past_the_hold` made no second revision, so that the held work needs a new number."""
    return [hold.channel_id for hold in trial_holds() if hold.channel.number < hold.cleared]


def _edits_in_revisions() -> list[HeldEdit]:
    return list(HeldEdit.objects.exclude(model=Target._meta.label_lower))


def _swap_all(edits: Iterable[HeldEdit]) -> None:
    for edit in edits:
        edit.swap()


def _make_newest(key: str, number: int) -> None:
    Channel.objects.filter(key=key).update(highest_seen=Greatest("highest_seen", "number"), number=number)
