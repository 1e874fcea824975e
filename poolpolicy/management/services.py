"""The processes that make up a running server."""

import gc
import os
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from celery import Task
from celery.signals import task_postrun
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.http import message

from poolpolicy.celery import app
from poolpolicy.core.web.background import queue_answers
from poolpolicy.core.web.health import start_pulse
from poolpolicy.management.housekeeping import CLEAR_SECONDS, clear_expired
from poolpolicy.management.poll_priority import give_way_to_pages
from poolpolicy.management.supervisor import GRACE_SECONDS
from poolpolicy.wsgi import application

# Two constraints of the longest kind fit, with every character escaped.
MAX_ADDRESS_BYTES = 2**16


class WebServer(BaseApplication):
    def __init__(self, listener: socket.socket, *, processes: int, grace_seconds: int) -> None:
        self.listener, self.processes, self.grace_seconds = listener, processes, grace_seconds
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{os.dup(self.listener.fileno())}",
            "worker_class": "gthread",
            "workers": self.processes,
            "threads": 8,
            # Connections from loopback or a proxy cost little, and idle ones would hold up a stop.
            "keepalive": 0,
            "graceful_timeout": self.grace_seconds,
            "loglevel": "warning",
            "control_socket_disable": True,
            # A page's address comes back in the Referer header.
            "limit_request_line": MAX_ADDRESS_BYTES,
            "limit_request_field_size": MAX_ADDRESS_BYTES,
        }
        # Otherwise gunicorn offers only 8,190 bytes, or no limit at all.
        message.MAX_REQUEST_LINE = MAX_ADDRESS_BYTES
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        collect_less_often()
        # A page gives up the interpreter at each query, and would wait 5 ms for it while a new poll is being opened.
        sys.setswitchinterval(0.0005)
        start_pulse("web", queue_answers)
        return application


def services(listener: socket.socket) -> dict[str, Callable[[], None]]:
    return {
        "web server": lambda: WebServer(listener, processes=2, grace_seconds=GRACE_SECONDS - 2).run(),
        "poll worker": poll_worker,
        "task worker": task_worker,
        "timer": timer,
    }


def poll_worker() -> None:
    give_way_to_pages()
    collect_less_often()
    task_postrun.connect(_collect_after_poll)
    # A solo worker takes a message only when it is free, so polls that expired meanwhile are dropped.
    _begin("poll")
    _work(queue="poll", pool="solo", concurrency=1)


def collect_less_often() -> None:
    """A large pool takes millions of objects, and each full collection would walk them all."""
    gc.set_threshold(200_000, 20, 20)
    # The modules stay for good, and would be most of what a small pool's collections walk.
    gc.freeze()


def _collect_after_poll(task: Task, **_: object) -> None:
    """The next full collection could be hundreds of polls away, and a failed poll's traceback holds its ads."""
    if task.name == "poll":
        gc.collect()


def task_worker() -> None:
    _begin("tasks")
    _work(queue="work", pool="threads", concurrency=4)


def timer() -> None:
    app.add_periodic_task(CLEAR_SECONDS, clear_expired.s(), expires=CLEAR_SECONDS)
    _begin("beat")
    app.Beat(quiet=True).run()


def _begin(service: str) -> None:
    # The name tells the services apart in `top`, and in the kernel's log when memory runs out.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"pp-{service}")
    start_pulse(service, queue_answers)


def _work(*, queue: str, pool: str, concurrency: int) -> None:
    # `up` gives this warning itself: Celery's points to an option that we do not have.
    warnings.filterwarnings("ignore", message="You're running the worker with superuser privileges")
    app.Worker(
        hostname=f"{queue}@{socket.gethostname()}",
        queues=[queue],
        pool_cls=pool,
        concurrency=concurrency,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
