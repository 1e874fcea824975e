"""Times a poll of the largest pools from recorded ads: storing them, the analysis, and storing its results."""

import argparse
import os
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.explain import NOW, generated, measure_peer
from poolpolicy.core.condor.ads.dumps import read_dump
from poolpolicy.core.condor.ads.table import AdTable, Column
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN, PoolReading
from poolpolicy.management.startup import prepare

MAX_RATIO, MAX_MEGABYTES = 20, 3000


def queue_of(recorded: AdTable, jobs: int, schedds: int) -> AdTable:
    """Repeats the recorded jobs, each time on other schedds, so that there are more jobs but no more kinds of job."""
    rows = np.arange(jobs) % len(recorded)
    names = [f'"submit{number}.example.org"' for number in range(schedds)]
    origin = Column(SCHEDD_COLUMN, ["", *names], (np.arange(jobs) * schedds // jobs + 1).astype(np.int32))
    return recorded.take(rows).with_columns([origin])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("/tmp/poolpolicy-benchmark"), help="keeps the pools")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--schedds", type=int, default=20)
    options = parser.parse_args()
    peer = measure_peer(*generated("base", options.folder)).wall
    slots_file, jobs_file = generated("tenfold", options.folder)
    slots, jobs = read_dump(slots_file, "slots"), queue_of(read_dump(jobs_file, "jobs"), options.jobs, options.schedds)
    with tempfile.TemporaryDirectory() as home:
        os.environ["POOLPOLICY_HOME"] = home
        prepare(demo=False, create=True)
        from jobs.services.results import analyse_snapshot
        from poolpolicy.core.pool import polling
        from poolpolicy.management.services import collect_less_often

        collect_less_often()
        started = time.perf_counter()
        snapshot = polling.store(PoolReading(slots, jobs, collector="recorded"), datetime.fromtimestamp(NOW, UTC))
        assert snapshot
        stored, token = time.perf_counter(), snapshot.token
        del slots, jobs, snapshot
        explained = len(analyse_snapshot(token))
        seconds, megabytes = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{explained:,} jobs explained in {seconds:.0f} s, of which storing the ads took {stored - started:.0f} s. "
        f"That is {seconds / peer:.0f} times the peer's {peer:.1f} s on the base. Peak: {megabytes:,.0f} MB."
    )
    sys.exit(seconds > MAX_RATIO * peer or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    main()
