"""Bringing each target up to its channel's newest revision, with retries."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from poolpolicy.publishing.models import Delivery, Revision, Target
from poolpolicy.publishing.revisions import latest
from poolpolicy.publishing.transports import folder
from poolpolicy.publishing.transports.outcome import DeliveryError
from poolpolicy.web.leases import lease

TRANSPORTS: dict[str, Callable[[Target, Revision], None]] = {Target.Kind.FOLDER: folder.send}

FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 600

# Tells the daemons that read a target's file, and returns what went wrong.
Reconfigure = Callable[[Target], list[str]]


@dataclass(frozen=True)
class Progress:
    state: str
    delivery: Delivery

    @property
    def tone(self) -> str:
        return {"delivered": "good", "failing": "bad", "pending": "info"}.get(self.state, "plain")


def all_targets() -> QuerySet[Target]:
    return Target.objects.select_related("channel", "delivery")


def is_held_back() -> bool:
    return settings.READ_ONLY or settings.DEMO


def progress(target: Target) -> Progress:
    delivery = getattr(target, "delivery", None)
    if delivery is None or delivery.target_version != target.version:
        delivery = Delivery(target_id=target.pk, target_version=target.version)
    if not target.channel.number:
        return Progress("nothing published", delivery)
    if delivery.tried == target.channel.number:
        return Progress("failing" if delivery.error else "delivered", delivery)
    return Progress("held back" if is_held_back() else "pending", delivery)


def is_due(target: Target) -> bool:
    current = progress(target)
    retry_at = current.delivery.retry_at
    return not is_held_back() and (current.state == "pending" or (retry_at is not None and retry_at <= timezone.now()))


def due_targets() -> list[int]:
    return [target.pk for target in all_targets() if is_due(target)]


def deliver(target_id: int, reconfigure: Reconfigure) -> None:
    with lease(f"target {target_id}") as held:
        # Loops, since a revision may be published while the one before it is on its way.
        while held and (target := all_targets().filter(pk=target_id).first()) and is_due(target):
            _attempt(target, reconfigure)


def _attempt(target: Target, reconfigure: Reconfigure) -> None:
    revision = latest(target.channel_id)
    assert revision is not None
    delivery = progress(target).delivery
    if delivery.tried != revision.number:
        delivery.tried, delivery.failures = revision.number, 0
    problems = []
    arrived = True
    if delivery.delivered != revision.number:
        try:
            if target.file not in revision.files:
                raise DeliveryError(f"Revision {revision.number} has no {target.file} file. Publish again.")
            TRANSPORTS[target.kind](target, revision)
            delivery.delivered, delivery.delivered_at = revision.number, timezone.now()
        except DeliveryError as error:
            problems.append(str(error))
            arrived = error.partly_delivered
    if arrived and target.reconfig:
        problems += reconfigure(target)
    delivery.error = "\n".join(problems)
    delivery.failures = delivery.failures + 1 if problems else 0
    wait = min(FIRST_RETRY_SECONDS * 2 ** min(delivery.failures - 1, 10), LONGEST_RETRY_SECONDS)
    delivery.retry_at = timezone.now() + timedelta(seconds=wait) if problems else None
    if Target.objects.filter(pk=target.pk).exists():
        delivery.save()
