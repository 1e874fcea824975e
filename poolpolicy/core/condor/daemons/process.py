"""The child process of `daemons`: forks once for each call, so that a hung daemon holds up no other."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NoReturn

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.calls import CALLS, DaemonError
from poolpolicy.core.condor.daemons.client import schedd_addresses

_BUSY_SECONDS = 0.5


def run_calls(*, calls: Sequence[Sequence[str]], folder: str, timeout: float, parallel: int, queues: bool) -> None:
    """Call number N leaves N.table or N.failure in the folder.

    With `queues`, the first call lists schedds, and a call for the jobs of each follows the others.
    """
    running: dict[int, Path] = {}

    def queue_calls() -> Iterator[Sequence[str]]:
        listing = Path(folder, "0")
        while listing in running.values():
            _reap_one(running, timeout)
        if (table := listing.with_suffix(".table")).exists():
            schedds = AdTable.from_bytes(table.read_bytes())
            versions = dict(zip(schedds.strings("Name"), schedds.strings("CondorVersion"), strict=True))
            for name, address in schedd_addresses(schedds).items():
                yield "jobs", address, versions[name]

    for number, call in enumerate(chain(calls, queue_calls() if queues else [])):
        if len(running) == parallel:
            _reap_one(running, timeout)
        stem = Path(folder, str(number))
        if not (pid := os.fork()):
            _answer(call, stem, timeout)
        running[pid] = stem
    while running:
        _reap_one(running, timeout)


def _answer(call: Sequence[str], stem: Path, timeout: float) -> NoReturn:
    # With no handler the kernel ends us at the alarm, even inside the bindings, and even if our parent has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    try:
        stem.write_bytes(CALLS[call[0]](*call[1:]).to_bytes())
        stem.rename(stem.with_suffix(".table"))
    except DaemonError as error:
        _fail(stem, str(error))
    except Exception as error:
        _fail(stem, f"could not be read: {traceback.format_exception_only(error)[-1].strip()}")
    finally:
        os._exit(0)


def _reap_one(running: dict[int, Path], timeout: float) -> None:
    pid, status, usage = os.wait3(0)
    stem = running.pop(pid)
    if os.waitstatus_to_exitcode(status) != -signal.SIGALRM:
        return
    # Waiting for a silent daemon takes no CPU time, and taking in a large answer does.
    if usage.ru_utime > max(_BUSY_SECONDS, timeout / 10):
        _fail(stem, f"had more to send than could be read in {timeout:g} s. Raise POOLPOLICY_DAEMON_TIMEOUT_SECONDS.")
    else:
        _fail(stem, f"did not answer within {timeout:g} s. Check that it is not hung or overloaded.")


def _fail(stem: Path, cause: str) -> None:
    stem.with_suffix(".failure").write_text(cause, encoding="utf-8", errors="replace")


if __name__ == "__main__":
    run_calls(**json.load(sys.stdin))
