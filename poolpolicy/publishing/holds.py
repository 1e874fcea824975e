"""Holding back what nobody has asked to send: what was done on a read-only server, and a restored database."""

from poolpolicy.publishing.drafts import policy_lock
from poolpolicy.publishing.header import PILOTS
from poolpolicy.publishing.models import Channel, Hold


def hold_everything(cause: str) -> None:
    """With the cause "restore", nothing is delivered or pulled until an admin has compared it with the pool."""
    with policy_lock():
        Channel.objects.get_or_create(key=PILOTS)
        for channel in Channel.objects.all():
            Hold.objects.get_or_create(channel=channel, cause=Hold.Cause(cause), defaults={"cleared": channel.number})
