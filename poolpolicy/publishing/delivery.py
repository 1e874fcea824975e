"""Bringing each target up to its channel's newest revision, with retries."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from poolpolicy.publishing.models import Delivery, Revision, Target
from poolpolicy.publishing.revisions import latest
from poolpolicy.publishing.transports import folder, git, ssh
from poolpolicy.publishing.transports.outcome import DeliveryError
from poolpolicy.web.leases import lease

TRANSPORTS: dict[str, Callable[[Target, Revision], None]] = {
    Target.Kind.FOLDER: folder.send,
    Target.Kind.SSH: ssh.send,
    Target.Kind.GIT: git.send,
}

FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 600
# About 20 minutes, which outlasts a collector's restart. A node that has left the pool would fail for ever.
RECONFIG_TRIES = 9

# Tells the daemons that read a target's file, and returns what went wrong.
Reconfigure = Callable[[Target], list[str]]


@dataclass(frozen=True)
class Progress:
    state: str
    delivery: Delivery

    @property
    def tone(self) -> str:
        if self.state == "delivered" and self.delivery.error:
            return "warn"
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
        finished = "delivered" if delivery.delivered == delivery.tried else "nothing published"
        return Progress("failing" if delivery.retry_at else finished, delivery)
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
        delivery.tried, delivery.failures, delivery.hosts_left = revision.number, 0, []
    wanted = revision.number if target.file in revision.files else delivery.delivered
    problems = _send(target, revision, delivery) if delivery.delivered != wanted else []
    if delivery.reconfig_tries_left:
        problems += _tell_daemons(target, delivery, reconfigure)
    unfinished = delivery.delivered != wanted or delivery.reconfig_tries_left
    delivery.error = "\n".join(problems)
    delivery.failures = delivery.failures + 1 if unfinished else 0
    wait = min(FIRST_RETRY_SECONDS * 2 ** min(delivery.failures - 1, 10), LONGEST_RETRY_SECONDS)
    delivery.retry_at = timezone.now() + timedelta(seconds=wait) if unfinished else None
    if Target.objects.filter(pk=target.pk).exists():
        delivery.save()


def _send(target: Target, revision: Revision, delivery: Delivery) -> list[str]:
    remaining = copy.copy(target)
    remaining.hosts = delivery.hosts_left or target.hosts
    problems = []
    try:
        TRANSPORTS[target.kind](remaining, revision)
    except DeliveryError as error:
        problems = [str(error)]
        if not error.reached:
            return problems
        delivery.hosts_left = [host for host in remaining.hosts if host not in error.reached]
    else:
        delivery.delivered, delivery.delivered_at, delivery.hosts_left = revision.number, timezone.now(), []
    delivery.reconfig_tries_left = RECONFIG_TRIES if target.reconfig else 0
    return problems


def _tell_daemons(target: Target, delivery: Delivery, reconfigure: Reconfigure) -> list[str]:
    problems = reconfigure(target)
    delivery.reconfig_tries_left = delivery.reconfig_tries_left - 1 if problems else 0
    if problems and not delivery.reconfig_tries_left:
        return [
            *problems,
            f"Stopped telling the daemons after {RECONFIG_TRIES} tries. They read the file when they next start; "
            "on a node that is still running, run condor_reconfig.",
        ]
    return problems
