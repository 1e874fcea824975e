"""Runs a command of ours whose polls take recorded ads: two cores cannot run the daemons of the largest pools too."""

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from unittest import mock

from benchmarks.explain import NOW
from benchmarks.largest import queue_of
from poolpolicy import cli
from poolpolicy.core.condor.ads.dumps import read_dump
from poolpolicy.core.condor.daemons import client


@cache
def recorded(folder: Path) -> Callable[..., client.PoolReading]:
    slots, jobs = read_dump(folder / "slots.ads", "slots"), read_dump(folder / "jobs.ads", "jobs")
    return partial(client.PoolReading, slots, queue_of(jobs, len(jobs), schedds=4), collector="recorded")


def main() -> None:
    folder = Path(sys.argv.pop(1))
    with mock.patch.object(client, "read_pool", lambda *_, **__: recorded(folder)(clock_gap=NOW - int(time.time()))):
        cli.main()


if __name__ == "__main__":
    main()
