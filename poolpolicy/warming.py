"""Opens each new snapshot in the background of a web process, so that no reader has to wait for that."""

import logging
import threading
import time
from functools import cache
from typing import Any

from django.db import close_old_connections

from jobs import results
from jobs.core_states import core_states
from sites import site_list
from sites.current import current_slots
from sites.models import Site

CHECK_SECONDS = 0.5

logger = logging.getLogger(__name__)


def start_warming(**_: Any) -> None:
    """For the request_started signal, since threads do not survive the web server's fork."""
    _start_once()


@cache
def _start_once() -> None:
    threading.Thread(target=_keep_warm, daemon=True, name="warming").start()


def _keep_warm() -> None:
    warmed = None
    while True:
        try:
            if (latest := results.latest()) is not warmed:
                slots = current_slots()
                site_list.managed_lines(list(Site.objects.select_related("tier")), slots)
                slots.select()
                latest.analysis.groups()
                core_states(latest.analysis)
                warmed = latest
        except Exception as error:
            # A page that needs the same data meets the same error, and reports it.
            logger.info("Could not open the newest snapshot: %s", error)
            close_old_connections()
        time.sleep(CHECK_SECONDS)
