"""Times what many readers see of the real server while it polls real daemons, or stores recorded ads."""

import argparse
import contextlib
import http.client
import math
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.explain import POOLS, generated
from benchmarks.live import fill
from benchmarks.make_pool import make_pool
from poolpolicy.core.condor.ads.dumps import read_dump
from tests.bench.pool import Pool
from tests.bench.server import MANAGE, Api, Server
from tests.bench.stores import Postgres, Redis
from tests.bench.waiting import wait_for
from tests.faults.watched import Reader

REFRESH_SECONDS = 5
MAX_MILLISECONDS = 500
FIRST_POLL_SECONDS = 600


@dataclass(frozen=True)
class Visit:
    page: str
    milliseconds: float
    error: str


def pages_to_read(api: Api, largest_site: str) -> list[str]:
    [site] = (site["id"] for site in api.get("sites/?limit=1000")["results"] if site["name"] == largest_site)
    job = api.get("jobs/?verdict=never&limit=1")["results"][0]
    return [
        *("/", "/sites/", f"/sites/{site}/", f"/sites/{site}/slots/", f"/sites/{site}/rollout/"),
        *("/slots/", "/jobs/", "/jobs/?verdict=never", "/capacity/", "/audit/"),
        "/jobs/one/?" + urlencode({"schedd": job["schedd"], "job_id": job["job_id"]}),
    ]


def visit(reader: Reader, page: str, due: float) -> Visit:
    """Timed from when it was due, so that a stall also counts against the refreshes that it held up."""
    time.sleep(max(0, due - time.monotonic()))
    try:
        status = Api(reader.port).request("GET", page, headers={"Cookie": reader.cookie}).status_code
        error = "" if status == 200 else f"status {status}"
    except (OSError, http.client.HTTPException) as failure:
        error = type(failure).__name__
    return Visit(page, (time.monotonic() - due) * 1000, error)


def keep_reading(reader: Reader, pages: Sequence[str], seed: int, end: float) -> list[Visit]:
    rng = random.Random(seed)
    timetable = count(time.monotonic() + rng.uniform(0, REFRESH_SECONDS), REFRESH_SECONDS)
    return [visit(reader, rng.choice(pages), due) for due in takewhile(lambda due: due < end, timetable)]


def percentile_95(visits: Sequence[Visit]) -> float:
    return sorted(visit.milliseconds for visit in visits)[math.ceil(0.95 * len(visits)) - 1]


def memory_of_children(parent: int) -> Iterator[tuple[str, int]]:
    """Yields the name and the resident megabytes of each process below this one."""
    listed = subprocess.run(["ps", "-o", "pid=,rss=,comm=", "--ppid", str(parent)], capture_output=True, text=True)
    for pid, kilobytes, name in (line.split(maxsplit=2) for line in listed.stdout.splitlines()):
        yield name, int(kilobytes) // 1024
        yield from memory_of_children(int(pid))


def print_table(visits: Sequence[Visit], pages: Sequence[str]) -> None:
    print("| Page | Requests | Median (ms) | 95th percentile (ms) | Slowest (ms) | Errors |\n|---|--:|--:|--:|--:|--:|")
    rows = {f"`{page.partition('?schedd')[0]}`": [visit for visit in visits if visit.page == page] for page in pages}
    for name, own in (rows | {"All": visits}).items():
        if times := [visit.milliseconds for visit in own]:
            figures = len(own), statistics.median(times), percentile_95(own), max(times)
            errors = sum(bool(visit.error) for visit in own)
            print(f"| {name} | {' | '.join(f'{figure:.0f}' for figure in figures)} | {errors} |")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=90, help="how long they read")
    parser.add_argument("--poll-seconds", type=int, default=20, help="short, so that most requests meet a poll")
    parser.add_argument("--postgresql", action="store_true", help="with PostgreSQL and Redis, not embedded")
    parser.add_argument("--recorded", choices=POOLS, help="poll this pool's recorded ads, in place of daemons")
    parser.add_argument("--folder", type=Path, default=Path("/tmp/poolpolicy-benchmark"), help="keeps the pools")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    with contextlib.ExitStack() as started:
        pool = started.enter_context(Pool("CLASSAD_LIFETIME = 3600", daemons=["COLLECTOR"]))
        if options.recorded:
            slots_file, jobs_file = generated(options.recorded, options.folder)
            sites = Counter(read_dump(slots_file, "slots").strings("GLIDEIN_Site").tolist())
            program = "-m", "benchmarks.recorded", slots_file.parent
            whole = sites.total(), len(read_dump(jobs_file, "jobs"))
        else:
            program, whole = (MANAGE,), (20_000, 32_000)
            slots, jobs = make_pool(slots=whole[0], jobs=whole[1], seed=1, now=int(time.time()))
            sites = Counter(str(slot["GLIDEIN_Site"]) for slot in slots)
            fill(pool, slots, jobs)
        env = {"POOLPOLICY_POLL_SECONDS": str(options.poll_seconds), "POOLPOLICY_COLLECTOR": pool.address}
        if options.postgresql:
            env["DATABASE_URL"] = started.enter_context(Postgres()).url
            env["REDIS_URL"] = started.enter_context(Redis()).url
        server = started.enter_context(Server("--read-only", env=env, program=program))
        reader = Reader(server)
        for name in sorted(sites):
            site = reader.api.post("sites/", name=name)
            reader.api.post(f"sites/{site['id']}/publish/", reason="benchmark")
        reader.wait_for_whole_poll(FIRST_POLL_SECONDS)
        wait_for(
            lambda: all(reader.api.get("jobs/?limit=1")["count"] for _ in range(30)), "each web process to have it"
        )
        pages = pages_to_read(reader.api, sites.most_common(1)[0][0])

        end, polls = time.monotonic() + options.seconds, {}
        with ThreadPoolExecutor(options.readers) as threads:
            readings = [threads.submit(keep_reading, reader, pages, seed, end) for seed in range(options.readers)]
            while time.monotonic() < end:
                capacity = reader.capacity()
                polls[capacity["as_of"]] = capacity["complete"]
                time.sleep(REFRESH_SECONDS)
        visits = [visit for reading in readings for visit in reading.result()]
        stored = tuple(reader.api.get(f"{route}/?limit=1")["count"] for route in ("slots", "jobs"))
        memory = ", ".join(f"{name} {megabytes:,}" for name, megabytes in memory_of_children(server.process.pid))

    print_table(visits, pages)
    errors = Counter(f"{visit.page}: {visit.error}" for visit in visits if visit.error)
    print(f"\n95th percentile: {percentile_95(visits):.0f} ms; at most {MAX_MILLISECONDS} ms")
    print(f"Errors: {dict(errors) or 'none'}")
    print(f"Polls that ended meanwhile: {len(polls) - 1}, the last with {stored[0]:,} slots and {stored[1]:,} jobs")
    print(f"Memory at the end (MB): {memory}")
    if len(polls) < 2 or not all(polls.values()) or stored != whole:
        raise SystemExit("The figures do not count: no poll ended meanwhile, or one missed part of the pool.")
    raise SystemExit(bool(errors) or percentile_95(visits) > MAX_MILLISECONDS)


if __name__ == "__main__":
    main()
