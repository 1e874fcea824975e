"""The poll worker gives way to pages while its results are fresh, and takes an equal share once they are late."""

import os
import threading
import time
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from poolpolicy.core.pool.models import PollState

# Only root can take a process's niceness back, so this one must leave enough for a poll: a quarter of a busy core.
PROCESS_NICENESS = 5
# Outside a cgroup with a CPU controller, Linux shares the CPU among sessions first. Anyone can take this one back.
SESSION_NICENESS = 10
LATE_AFTER_POLLS = 3
_CHECK_SECONDS = 5


def give_way_to_pages() -> None:
    os.nice(PROCESS_NICENESS)
    # `up` gives each service a session of its own. Started from a shell, the worker must leave the shell's alone.
    if os.getsid(0) == os.getpid():
        threading.Thread(target=_keep_adjusting, daemon=True, name="priority").start()


def session_niceness() -> int:
    fresh_since = timezone.now() - timedelta(seconds=LATE_AFTER_POLLS * settings.POLL_SECONDS)
    return SESSION_NICENESS if PollState.objects.filter(analysed_as_of__gte=fresh_since).exists() else 0


def _keep_adjusting() -> None:
    while True:
        # Some kernels have no such file, and the pulse already reports a database that does not answer.
        with suppress(OSError, Error), closing(connection):
            Path("/proc/self/autogroup").write_text(str(session_niceness()))
        time.sleep(_CHECK_SECONDS)
