"""Bringing each target up to its channel's newest revision, with retries, and keeping it there."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from poolpolicy.core.publishing import numbers
from poolpolicy.core.publishing.models import Delivery, Revision, Target
from poolpolicy.core.publishing.progress import (
    LONGEST_RETRY_SECONDS,
    POLLS_BETWEEN_CHECKS,
    all_targets,
    delivery_of,
    has_come,
    is_due,
)
from poolpolicy.core.publishing.revisions import cleared
from poolpolicy.core.publishing.transports import folder, git, ssh
from poolpolicy.core.publishing.transports.outcome import DeliveryError
from poolpolicy.core.publishing.transports.parcel import Parcel
from poolpolicy.core.web.leases import lease

TRANSPORTS: dict[str, Callable[[Target, Parcel], None]] = {
    Target.Kind.FOLDER: folder.send,
    Target.Kind.SSH: ssh.send,
    Target.Kind.GIT: git.send,
}

FIRST_RETRY_SECONDS = 5
_COPIES_SHOWN = 10


@dataclass(frozen=True)
class Told:
    """How telling the daemons went. `refused_by` is None if they could not even be listed."""

    problems: list[str]
    refused_by: list[str] | None


Reconfigure = Callable[[Target, Revision, Delivery], Told]


def due_targets() -> list[int]:
    return [target.pk for target in all_targets() if is_due(target)]


def deliver(target_id: int, reconfigure: Reconfigure) -> None:
    with lease(f"target {target_id}") as held:
        # Loops, since a revision may be published while the one before it is on its way.
        while held and (target := all_targets().filter(pk=target_id).first()) and is_due(target):
            if (revision := cleared(target.channel)) is None:
                return
            delivery = delivery_of(target)
            if target.channel.awaits_comparison:
                _inspect(target, revision, delivery)
            else:
                _attempt(target, revision, delivery, reconfigure)
            with transaction.atomic():
                if Target.objects.filter(pk=target.pk).exists():
                    delivery.save()


def check_folders() -> list[int]:
    """Makes the folder targets whose file is missing or altered due, and returns their ids. It only reads."""
    altered = []
    with lease("check folders") as held:
        for target in all_targets().filter(kind=Target.Kind.FOLDER) if held else ():
            delivery = delivery_of(target)
            in_place = delivery.delivered and not delivery.is_unsent and not target.channel.awaits_comparison
            if in_place and not folder.has_file(target, delivery.checksum):
                retry_at = delivery.retry_at and timezone.now()
                Delivery.objects.filter(pk=target.pk).update(check_at=None, retry_at=retry_at)
                altered.append(target.pk)
    return altered


def note_behind(target: Target, revision: Revision, machines: Collection[str]) -> None:
    """Takes the machines that a poll shows without `revision`, and has them told again, ever less often."""
    delivery, now = delivery_of(target), timezone.now()
    stored = Delivery.objects.filter(pk=target.pk, tried=revision.number)
    if delivery.refused_by and not set(delivery.refused_by) & set(machines):
        stored.update(retry_at=now)
    elif machines and not delivery.tell:
        age = now - max(revision.time, delivery.delivered_at or revision.time)
        wait = min(max(age / 4, timedelta(seconds=2 * FIRST_RETRY_SECONDS)), timedelta(seconds=LONGEST_RETRY_SECONDS))
        if has_come(delivery.told_at and delivery.told_at + wait):
            stored.filter(tell="").update(tell=Delivery.Tell.BEHIND)


def _attempt(target: Target, revision: Revision, delivery: Delivery, reconfigure: Reconfigure) -> None:
    if delivery.tried != revision.number:
        delivery.tried, delivery.failures, delivery.hosts_left = revision.number, 0, []
        delivery.is_unsent, delivery.commit, delivery.note = target.file in revision.files, "", ""
    problems = []
    is_check_due = has_come(delivery.check_at)
    if target.file in revision.files and (delivery.is_unsent or is_check_due):
        problems += _send(target, revision, delivery, _hosts_to_visit(target, delivery, is_check_due))
    if is_check_due:
        _plan_check(delivery)
    if delivery.tell:
        told = reconfigure(target, revision, delivery)
        problems += told.problems
        if told.refused_by is not None:
            delivery.tell = Delivery.Tell.BEHIND if told.problems else ""
            delivery.told_at, delivery.refused_by = timezone.now(), told.refused_by
    delivery.error = "\n".join(problems)
    delivery.failures = delivery.failures + 1 if problems else 0
    wait = min(FIRST_RETRY_SECONDS * 2 ** min(delivery.failures - 1, 10), LONGEST_RETRY_SECONDS)
    delivery.retry_at = timezone.now() + timedelta(seconds=wait) if problems else None


def _hosts_to_visit(target: Target, delivery: Delivery, is_check_due: bool) -> list[str]:
    """All for a new revision. After that, those that still lack it, and for a check one batch of the others."""
    if delivery.is_unsent and not delivery.hosts_left:
        return list(target.hosts)
    batch = []
    if is_check_due:
        start = delivery.next_host if delivery.next_host < len(target.hosts) else 0
        batch = target.hosts[start : start + ssh.PARALLEL_HOSTS]
        delivery.next_host = start + len(batch)
    return list(dict.fromkeys([*delivery.hosts_left, *batch]))


def _send(target: Target, revision: Revision, delivery: Delivery, hosts: list[str]) -> list[str]:
    parcel = Parcel(revision, target.file, delivered_checksum=delivery.checksum, commit=delivery.commit)
    was_delivered, now = delivery.delivered == revision.number, timezone.now()
    error = _carry(target, hosts, parcel)
    delivery.is_unsent = error is not None
    delivery.hosts_left = [host for host in hosts if host not in error.reached] if error else []
    if error is None:
        delivery.checksum, delivery.place, delivery.commit = parcel.checksum, target.place, parcel.commit
        if parcel.was_written or not was_delivered:
            delivery.delivered, delivery.delivered_at = revision.number, now
    if parcel.copies:
        more = len(parcel.copies) - _COPIES_SHOWN
        copies = ", ".join(parcel.copies[:_COPIES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        delivery.note = f"The file had been changed by other means. What was there is kept as {copies}."
    elif parcel.was_written and was_delivered and not delivery.note:
        delivery.note = "The file was missing or had been changed, so it was delivered again."
    if target.reconfig and (parcel.was_written or (error is None and not was_delivered)):
        delivery.tell = Delivery.Tell.ALL
    return [str(error)] if error else []


def _inspect(target: Target, revision: Revision, delivery: Delivery) -> None:
    """Finds out what the target holds, for the admin who compares a restored database with the pool."""
    if target.file in revision.files:
        parcel = Parcel(revision, target.file, is_dry_run=True)
        if _carry(target, target.hosts, parcel):
            parcel.sights["no answer"] = max(len(target.hosts), 1) - parcel.sights.total()
        delivery.sights = dict(parcel.sights.most_common())
    _plan_check(delivery)


def _carry(target: Target, hosts: list[str], parcel: Parcel) -> DeliveryError | None:
    visited = copy.copy(target)
    visited.hosts = hosts
    try:
        TRANSPORTS[target.kind](visited, parcel)
    except DeliveryError as error:
        return error
    except OSError as error:
        return DeliveryError(f"The worker cannot write its temporary files: {error.strerror}.")
    finally:
        numbers.note_seen({target.channel_id: parcel.numbers_seen})
    return None


def _plan_check(delivery: Delivery) -> None:
    delivery.check_at = timezone.now() + timedelta(seconds=POLLS_BETWEEN_CHECKS * settings.POLL_SECONDS)
