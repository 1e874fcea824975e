"""Sharing the schedds of a poll among the poll workers. Each is a task, and the worker that polls takes the rest."""

import time
from collections.abc import Callable, Sequence

from django.conf import settings

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import read_queues, schedd_addresses
from poolpolicy.core.pool.models import QueueReading
from poolpolicy.core.web.background import start_on_commit

# A worker that has not delivered this long after its schedd's timeout is taken to have died.
_GRACE_SECONDS = 5


def share_queues(schedds: AdTable) -> Callable[[], list[AdTable | str]]:
    versions = dict(zip(schedds.strings("Name"), schedds.strings("CondorVersion"), strict=True))
    QueueReading.objects.all().delete()
    parts = QueueReading.objects.bulk_create(
        QueueReading(address=address, version=versions[name]) for name, address in schedd_addresses(schedds).items()
    )
    for part in parts:
        start_on_commit("read_queue", part.pk)
    return lambda: _finish(parts)


def read_queue(pk: int) -> None:
    """Does nothing if another worker has taken that part, or its poll is over."""
    for part in filter(_take, QueueReading.objects.filter(pk=pk, is_taken=False)):
        answer = _read([part])[pk]
        outcome = {"jobs": answer.to_bytes()} if isinstance(answer, AdTable) else {"failure": answer}
        QueueReading.objects.filter(pk=pk).update(**outcome)


def _finish(parts: Sequence[QueueReading]) -> list[AdTable | str]:
    answers: dict[int, AdTable | str] = {}
    while waiting := list(QueueReading.objects.filter(is_taken=False).order_by("-pk")):
        has_help = len(waiting) + len(answers) < len(parts)
        answers |= _read(list(filter(_take, waiting[:: 2 if has_help else 1])))
    deadline = time.monotonic() + settings.DAEMON_TIMEOUT_SECONDS + _GRACE_SECONDS
    while len(answers) < len(parts) and time.monotonic() < deadline:
        time.sleep(0.1)
        for part in QueueReading.objects.exclude(pk__in=answers).exclude(jobs=None, failure=""):
            answers[part.pk] = part.failure or AdTable.from_bytes(part.jobs or b"")
    answers |= _read([part for part in parts if part.pk not in answers])
    QueueReading.objects.all().delete()
    return [answers[part.pk] for part in parts]


def _take(part: QueueReading) -> bool:
    return bool(QueueReading.objects.filter(pk=part.pk, is_taken=False).update(is_taken=True))


def _read(parts: Sequence[QueueReading]) -> dict[int, AdTable | str]:
    answers = read_queues([(part.address, part.version) for part in parts], timeout=settings.DAEMON_TIMEOUT_SECONDS)
    return {part.pk: answer for part, answer in zip(parts, answers, strict=True)}
