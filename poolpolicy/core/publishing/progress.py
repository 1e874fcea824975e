"""How far each target has got, and whether there is work to do for it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from poolpolicy.core.publishing.models import Delivery, HeldEdit, Target
from poolpolicy.core.web.health import is_disk_full

LONGEST_RETRY_SECONDS = 600
POLLS_BETWEEN_CHECKS = 5


@dataclass(frozen=True)
class Progress:
    state: str
    delivery: Delivery
    # Why it is held back, as a sentence.
    held: str = ""

    @property
    def tone(self) -> str:
        if self.state == "delivered" and self.delivery.note:
            return "warn"
        return {"delivered": "good", "failing": "bad", "pending": "info", "held back": "warn"}.get(self.state, "plain")


def all_targets() -> QuerySet[Target]:
    edits = HeldEdit.objects.filter(model=Target._meta.label_lower, object_id=OuterRef("pk"))
    targets = Target.objects.select_related("channel", "delivery").prefetch_related("channel__holds")
    return targets.annotate(has_held_edit=Exists(edits))


def is_held_back() -> bool:
    return settings.READ_ONLY or settings.DEMO


def progress_of(target: Target) -> Progress:
    delivery, channel = delivery_of(target), target.channel
    if not channel.number:
        return Progress("nothing published", delivery)
    if channel.awaits_comparison:
        return Progress("held back", delivery, "The database was restored, and an admin has yet to compare it.")
    if delivery.tried == channel.cleared and delivery.retry_at:
        return Progress("failing", delivery)
    if delivery.tried == channel.number:
        return Progress("delivered" if delivery.delivered == delivery.tried else "nothing published", delivery)
    if is_held_back():
        return Progress("held back", delivery, "A demo or read-only server delivers nothing.")
    if _has_held_edit(target) or channel.cleared != channel.number:
        return Progress("held back", delivery, "Changes made on a read-only server wait to be sent or dropped.")
    if is_disk_full():
        # A worker could not even store its failure.
        delivery.error = "This server's disk is full. Free some space."
        return Progress("failing", delivery)
    return Progress("pending", delivery)


def delivery_of(target: Target) -> Delivery:
    """A new one if the target has changed since its last delivery."""
    stored: Delivery | None = getattr(target, "delivery", None)
    if stored is not None and stored.target_version == target.version:
        return stored
    checksum = stored.checksum if stored is not None and stored.place == target.place else ""
    return Delivery(target_id=target.pk, target_version=target.version, checksum=checksum, place=target.place)


def is_due(target: Target) -> bool:
    delivery, channel = delivery_of(target), target.channel
    if is_held_back() or _has_held_edit(target) or not channel.cleared:
        return False
    if channel.awaits_comparison:
        return has_come(delivery.check_at)
    if delivery.tried != channel.cleared:
        return True
    if delivery.retry_at:
        return has_come(delivery.retry_at)
    return bool(delivery.tell) or has_come(delivery.check_at)


def has_come(moment: datetime | None) -> bool:
    """A moment that is further off than any wait of ours was set before the clock stepped back."""
    longest = timedelta(seconds=LONGEST_RETRY_SECONDS + POLLS_BETWEEN_CHECKS * settings.POLL_SECONDS)
    return moment is None or not timedelta() < moment - timezone.now() <= longest


def _has_held_edit(target: Target) -> bool:
    if (annotated := getattr(target, "has_held_edit", None)) is not None:
        return annotated
    return HeldEdit.objects.filter(model=Target._meta.label_lower, object_id=target.pk).exists()
