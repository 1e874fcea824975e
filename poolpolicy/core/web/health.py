"""Whether our own services are at work. Each reports through the database, so any web host can tell."""

import errno
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from functools import lru_cache

from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from poolpolicy.core.web.models import Heartbeat

SERVICES = ("queue", "tasks", "poll", "beat", "disk")
PULSE_SECONDS = 8
SILENT_SECONDS = 30
# The sweep passes through beat, the queue and a task worker, so it shows a worker that lives but takes no work.
SWEEP, _SWEEP_SILENT_SECONDS = "sweep", 50
# A process whose disk is full reports under this name, which is good news only when it is old.
_FULL_DISK = "full disk"
FULL_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PROBE_BYTES = 2**18
_WORDS = {
    "queue": "The task queue ({queue}) does not answer, so nothing is polled or delivered. Changes are kept.",
    "tasks": "The task worker (tasks) is dead or hung, so nothing is delivered. Changes are kept.",
    "poll": "The poll worker (poll) is dead or hung, so what you see is not renewed.",
    "beat": "The timer (beat) is dead or hung, so nothing is polled, and no delivery is tried again.",
    "disk": "The disk is full on a host of this server, so changes and deliveries may fail. Free some space.",
}

logger = logging.getLogger(__name__)


def services_down() -> dict[str, str]:
    """Returns a sentence for each. A service that has never been started is not known to be down."""
    rows = Heartbeat.objects.annotate(now=Now()).values_list("service", "at", "now")
    ages = {service: abs((now - at) / timedelta(seconds=1)) for service, at, now in rows}
    down = {name for name in SERVICES if ages.get(name, 0) > SILENT_SECONDS}
    if not down and ages.get(SWEEP, 0) > _SWEEP_SILENT_SECONDS:
        down.add("tasks")
    if is_disk_full() or ages.get(_FULL_DISK, SILENT_SECONDS) < 2 * PULSE_SECONDS:
        down.add("disk")
    queue = "Redis" if settings.CELERY_BROKER_URL.startswith("redis") else "the embedded one"
    return {name: _WORDS[name].format(queue=queue) for name in SERVICES if name in down}


def is_disk_full() -> bool:
    """Whether the home or the folder for temporary files is full. It is asked once in two seconds."""
    return _is_disk_full(int(time.monotonic()) // 2)


@lru_cache(maxsize=1)
def _is_disk_full(period: int) -> bool:
    # A real write also meets a quota, and the blocks that are kept for root.
    try:
        for folder in (settings.HOME, None):
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        return error.errno in FULL_DISK_ERRORS
    return False


def report(*services: str) -> None:
    rows = [Heartbeat(service=name, at=Now()) for name in services]
    Heartbeat.objects.bulk_create(rows, update_conflicts=True, update_fields=["at"], unique_fields=["service"])


def expect_services(*, afresh: bool) -> None:
    """Gives each service its time to start: those that have never reported, or with `afresh` all of them."""
    known = () if afresh else set(Heartbeat.objects.values_list("service", flat=True))
    report(*(name for name in ("queue", "tasks", "poll", "beat", SWEEP) if name not in known))


def start_pulse(service: str, queue_answers: Callable[[], bool]) -> None:
    """Reports from a thread, so that a long poll is not taken for a dead worker, nor a dead queue for one."""

    def pulse() -> None:
        while True:
            try:
                alive = [service, *["queue"] * queue_answers(), *[_FULL_DISK] * is_disk_full()]
                with closing(connection):
                    report(*sorted(alive))
            except Exception as error:
                logger.warning("Could not report that %s is alive: %s", service, error)
            time.sleep(PULSE_SECONDS)

    threading.Thread(target=pulse, daemon=True, name="pulse").start()
