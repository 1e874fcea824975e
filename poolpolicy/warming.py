"""Opens each new snapshot in the background of a web process, so that no reader has to wait for that."""

import gc
import logging
import threading
import time
from contextvars import copy_context
from functools import cache
from typing import Any

from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse

from jobs.capacity.core_states import core_states
from jobs.services import results
from jobs.services.answers import answer_for, try_job
from jobs.services.attention import concerns
from jobs.services.results import Results
from poolpolicy.core.audit.request_id import Handler
from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.pool import snapshots
from sites.services.polls.current_slots import current_slots

CHECK_SECONDS = 0.25
# With this many slots and jobs a poll takes seconds to prepare, so readers get the one before meanwhile.
LARGE_POOL_ADS = 100_000

logger = logging.getLogger(__name__)
Poll = tuple[PoolAds, Results]


class Warmer:
    def __init__(self) -> None:
        self._ready: Poll | None = None
        self._is_large = False

    @property
    def pinned(self) -> Poll | None:
        return self._ready if self._is_large else None

    def catch_up(self) -> None:
        try:
            pool = snapshots.latest()
            self._is_large = _is_large(pool)
            if (newest := (pool, results.latest())) != self._ready:
                copy_context().run(_warm, newest)
                self._ready = newest
                # Django leaves each request in a reference cycle, which holds the whole poll that it showed.
                gc.collect()
        except Exception as error:
            # A page that needs the same data then meets the same error, and reports it.
            self._ready = None
            logger.info("Could not open the newest snapshot: %s", error)
            close_old_connections()


warmer = Warmer()


def start_warming(**_: Any) -> None:
    """For the request_started signal, since threads do not survive the web server's fork."""
    _start_once()


def pinning_middleware(get_response: Handler) -> Handler:
    """A request that changes something is always judged by the newest poll."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.method != "GET" or not (poll := warmer.pinned):
            return get_response(request)
        pool, analysed = snapshots.pinned.set(poll[0]), results.pinned.set(poll[1])
        try:
            return get_response(request)
        finally:
            snapshots.pinned.reset(pool)
            results.pinned.reset(analysed)

    return middleware


@cache
def _start_once() -> None:
    threading.Thread(target=_keep_warm, daemon=True, name="warming").start()


def _keep_warm() -> None:
    while True:
        warmer.catch_up()
        time.sleep(CHECK_SECONDS)


def _warm(poll: Poll) -> None:
    """Asks what the busiest pages ask."""
    pool, latest = poll
    snapshots.pinned.set(pool)
    results.pinned.set(latest)
    concerns(latest.analysis)
    core_states(latest.analysis)
    current_slots().select()
    if len(latest.analysis):
        latest.analysis.job(0)
        latest.analysis.groups(latest.analysis.select(verdict="never"))
        answer_for(latest.analysis, latest.judge, 0)
    if not _is_large(pool):
        # Any job will do: what is kept is the slots' side of the match.
        try_job(latest, user="nobody", cpus=1, memory_mb=2048, disk_mb=1024)


def _is_large(pool: PoolAds) -> bool:
    return len(pool.slots) + len(pool.jobs) >= LARGE_POOL_ADS
