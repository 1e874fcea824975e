"""Runs services as child processes: restarts one that dies, and leaves none behind however we end.

Each service leads a session, in which a watchdog waits on a pipe that only the supervisor can write to.
When the pipe closes, because the supervisor says so or was killed, the watchdog ends all that is in its session.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

GRACE_SECONDS = 5
LONGEST_RESTART_DELAY_SECONDS = 30
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Child:
    process: BaseProcess
    lifeline: int
    started: float


class Supervisor:
    def __init__(self, services: Mapping[str, Callable[[], None]], *, private_files: Sequence[int]) -> None:
        self.services = services
        self.private_files = private_files
        self.children: dict[str, Child] = {}
        self.start_at = dict.fromkeys(services, 0.0)
        self.delay = dict.fromkeys(services, 0.0)
        self.stopping = False

    def __enter__(self) -> "Supervisor":
        for number in STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self.children.values():
            os.close(child.lifeline)
        for child in self.children.values():
            child.process.join()

    def tend(self) -> None:
        """Start whichever services are not running, and wait a moment."""
        for name in self.services:
            if name in self.children and not self.children[name].process.is_alive():
                self._schedule_restart(name)
            if name not in self.children and time.monotonic() >= self.start_at[name]:
                self._start(name)
        time.sleep(0.1)

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True

    def _schedule_restart(self, name: str) -> None:
        child = self.children.pop(name)
        os.close(child.lifeline)
        now = time.monotonic()
        ran_steadily = now - child.started > LONGEST_RESTART_DELAY_SECONDS
        self.delay[name] = 1 if ran_steadily else min(2 * self.delay[name] or 1, LONGEST_RESTART_DELAY_SECONDS)
        self.start_at[name] = now + self.delay[name]
        logger.warning(
            "The %s ended (status %s). Restarting it in %d s.", name, child.process.exitcode, self.delay[name]
        )

    def _start(self, name: str) -> None:
        watched, lifeline = os.pipe()
        private = [lifeline, *self.private_files, *(child.lifeline for child in self.children.values())]
        # Forked, so that services share the modules already loaded, and start at once.
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(self.services[name], watched, private)
        )
        process.start()
        os.close(watched)
        self.children[name] = Child(process, lifeline, time.monotonic())


def _serve(service: Callable[[], None], watched: int, private: Sequence[int]) -> None:
    os.setsid()
    for file in private:
        os.close(file)
    leader = os.getpid()
    if os.fork() == 0:
        _watch(watched, leader)
    os.close(watched)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    service()


def _watch(lifeline: int, leader: int) -> NoReturn:
    try:
        os.read(lifeline, 1)
        if os.getppid() == leader:
            os.kill(leader, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while os.getppid() == leader and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        _kill_others_in(leader)
        os.killpg(leader, signal.SIGKILL)
        os._exit(0)


def _kill_others_in(session: int) -> None:
    """A service gives each program that it runs a process group of its own. Those may fork while we go round."""
    ended, found = {os.getpid()}, True
    while found:
        found = False
        for pid in {int(path.name) for path in Path("/proc").glob("[0-9]*")} - ended:
            with suppress(OSError):
                if os.getsid(pid) == session:
                    ended.add(pid)
                    found = True
                    os.kill(pid, signal.SIGKILL)
