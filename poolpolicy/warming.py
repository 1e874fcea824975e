"""Opens each new snapshot in the background of a web process, so that no reader has to wait for that."""

import logging
import threading
import time
from functools import cache
from typing import Any

from django.db import close_old_connections

from jobs.capacity.core_states import core_states
from jobs.services import results
from jobs.services.answers import answer_for, try_job
from jobs.services.attention import concerns
from sites.services.polls.current_slots import current_slots

CHECK_SECONDS = 0.25

logger = logging.getLogger(__name__)


def start_warming(**_: Any) -> None:
    """For the request_started signal, since threads do not survive the web server's fork."""
    _start_once()


@cache
def _start_once() -> None:
    threading.Thread(target=_keep_warm, daemon=True, name="warming").start()


def warm() -> None:
    """Asks what the busiest pages ask."""
    latest = results.latest()
    concerns(latest.analysis)
    core_states(latest.analysis)
    current_slots().select()
    if len(latest.analysis):
        latest.analysis.job(0)
        answer_for(latest.analysis, latest.judge, 0)
    # Any job will do: what is kept is the slots' side of the match.
    try_job(latest, user="nobody", cpus=1, memory_mb=2048, disk_mb=1024)


def _keep_warm() -> None:
    warmed = None
    while True:
        try:
            if (latest := results.latest()) is not warmed:
                warm()
                warmed = latest
        except Exception as error:
            # A page that needs the same data meets the same error, and reports it.
            logger.info("Could not open the newest snapshot: %s", error)
            close_old_connections()
        time.sleep(CHECK_SECONDS)
