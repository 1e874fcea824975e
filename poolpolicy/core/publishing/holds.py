"""Holding back what nobody has asked to send: what was done on a read-only server, and a restored database."""

from collections.abc import Collection, Mapping

from django.conf import settings
from django.db.models.functions import Greatest

from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.models import Channel, Delivery, HeldEdit, Hold, ReadOnlyServer, Revision


def hold_everything(cause: str) -> None:
    """With the cause "restore", nothing is delivered or pulled until an admin has compared it with the pool."""
    with policy_lock():
        Channel.objects.bulk_create([Channel(POOL), Channel(PILOTS)], ignore_conflicts=True)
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


def note_revisions(channels: Collection[Channel]) -> None:
    """Call it before these channels get new revisions. On a read-only server, it holds those back."""
    for channel in channels if ReadOnlyServer.applies() else ():
        Hold.objects.get_or_create(channel=channel, cause=Hold.Cause.READ_ONLY, defaults={"cleared": channel.number})


def trial_holds() -> list[Hold]:
    return list(Hold.objects.filter(cause=Hold.Cause.READ_ONLY).select_related("channel"))


def keep_only(cleared: Mapping[str, int]) -> None:
    """Ends the other channels' holds from a read-only server, and lets these send up to the given revision."""
    for hold in trial_holds():
        if hold.channel_id in cleared:
            Hold.objects.filter(pk=hold.pk).update(cleared=cleared[hold.channel_id])
        else:
            hold.delete()


def send_trials() -> None:
    Hold.objects.filter(cause=Hold.Cause.READ_ONLY).delete()
    HeldEdit.objects.all().delete()


def drop_trials() -> None:
    """Deletes the held revisions, whose numbers are never used again, and undoes the held edits."""
    for hold in trial_holds():
        channel = Channel.objects.filter(key=hold.channel_id)
        channel.update(highest_seen=Greatest("highest_seen", "number"), number=hold.cleared)
        Revision.objects.filter(channel=hold.channel_id, number__gt=hold.cleared).delete()
    for edit in HeldEdit.objects.all():
        edit.undo()
    send_trials()
