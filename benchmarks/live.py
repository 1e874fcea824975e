"""Times a poll of a real collector and schedd, and then every page and list route of the real server."""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from benchmarks.make_pool import Ad, make_pool, render, write_ads
from tests.bench.pool import Pool
from tests.bench.server import Api, Server
from tests.bench.waiting import wait_for

REPEATS = 8
ADS_AT_ONCE = 20_000
MAX_POLL_SECONDS = 20
MAX_SHARES = {"record_usage": 0.05, "run_checks": 0.1}
MAX_PAGE_MILLISECONDS = 300
MAX_PREVIEW_MILLISECONDS = 250


def write_queue(path: Path, jobs: Iterable[Ad]) -> None:
    """A schedd's own job_queue.log, which it loads in seconds where condor_submit would take minutes."""
    with path.open("w") as log:

        def add(key: str, ad: Ad) -> None:
            log.write(f"101 {key} Job Machine\n")
            log.writelines(f"103 {key} {name} {render(value)}\n" for name, value in ad.items())

        add("0.0", {"NextClusterNum": 1_000_000})
        for cluster, members in groupby(jobs, lambda job: job["ClusterId"]):
            procs = list(members)
            shared = {name: value for name, value in procs[0].items() if all(job.get(name) == value for job in procs)}
            shared = {name: value for name, value in shared.items() if name not in ("ProcId", "JobStatus")}
            add(f"0{cluster}.-1", shared)
            for job in procs:
                add(f"{cluster}.{job['ProcId']}", {name: value for name, value in job.items() if name not in shared})


def fill(pool: Pool, slots: list[Ad], jobs: Iterable[Ad], schedds: int = 1) -> None:
    folder, queued = pool.folder / "load", list(jobs)
    folder.mkdir()
    folder.chmod(0o777)
    for number in range(schedds):
        write_queue(
            log := folder / f"{number}.log", (job for job in queued if hash(job["ClusterId"]) % schedds == number)
        )
        log.chmod(0o666)
        pool.add_schedd(f"submit{number or ''}", f"JOB_QUEUE_LOG = {log}")
    for first in range(0, len(slots), ADS_AT_ONCE):
        write_ads(folder / "slots.ads", slots[first : first + ADS_AT_ONCE])
        pool.run("condor_advertise", "-tcp", "-multiple", "UPDATE_STARTD_AD", str(folder / "slots.ads"))
    wait_for(lambda: len(pool.run("condor_status", "-af", "Cpus").stdout.split()) == len(slots), "every slot")


def inside(server: Server, function: str) -> dict:
    """Runs a function of `in_django` on the server's database."""
    code = f"import json; from benchmarks import in_django; print(json.dumps(in_django.{function}()))"
    return json.loads(server.manage("django", "shell", "--no-imports", "--command", code))


def milliseconds(client: Api, url: str, cookie: str) -> float:
    started = time.perf_counter()
    response = client.request("GET", url, headers={"Cookie": cookie})
    if response.status_code != 200:
        raise SystemExit(f"{url} answered {response.status_code}: {response.text[:200]}")
    return (time.perf_counter() - started) * 1000


def time_previews(api: Api, name: str) -> float:
    """Of the largest site. Returns the median."""
    [site] = (site["id"] for site in api.get("sites/")["results"] if site["name"] == name)
    api.post("tiers/", name="dune", mode="restricted", job_attribute="ProjectName", job_values=["dune"])
    api.patch(f"sites/{site}/", tier="dune")
    times = [milliseconds(api, f"/api/v1/sites/{site}/preview/", "") for _ in range(1 + REPEATS)]
    print(f"\nPreview: slowest {max(times):.0f} ms, median {statistics.median(times):.0f} ms")
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=20_000)
    parser.add_argument("--jobs", type=int, default=32_000)
    options = parser.parse_args()
    slots, jobs = make_pool(slots=options.slots, jobs=options.jobs, seed=1, now=int(time.time()))

    with Pool("CLASSAD_LIFETIME = 3600", daemons=["COLLECTOR"]) as pool:
        fill(pool, slots, jobs)
        env = {"POOLPOLICY_POLL_SECONDS": "3600", "POOLPOLICY_COLLECTOR": pool.address}
        with Server("--read-only", env=env) as server:
            api = server.api()
            for name in sorted({str(slot["GLIDEIN_Site"]) for slot in slots}):
                api.post(f"sites/{api.post('sites/', name=name)['id']}/publish/", reason="benchmark")
            inside(server, "wait_for_first_poll")
            survey = inside(server, "survey")
            poll = inside(server, "poll")
            if (poll["slots"], poll["jobs"]) != (options.slots, options.jobs):
                raise SystemExit(f"The poll stored only part of the pool: {poll}")
            print(f"Poll: {poll['wall']:.1f} s wall, {poll['cpu']:.1f} s CPU; at most {MAX_POLL_SECONDS} s\n")
            for step, most in MAX_SHARES.items():
                print(f"{step}: {poll[step]:.2f} s, {poll[step] / poll['wall']:.1%} of the poll; at most {most:.0%}\n")
            print("| Route | First (ms) | Slowest (ms) | Median (ms) | Queries |\n|---|--:|--:|--:|--:|")
            slowest = 0.0
            for route, (url, queries) in survey["routes"].items():
                client = api if url.startswith("/api/") else Api(server.port)
                times = [milliseconds(client, url, survey["cookie"]) for _ in range(1 + REPEATS)]
                slowest = max(slowest, *times)
                print(
                    f"| `/{route}` | {times[0]:.0f} | {max(times):.0f} | {statistics.median(times):.0f} | {queries} |"
                )
            preview = time_previews(api, Counter(str(slot["GLIDEIN_Site"]) for slot in slots).most_common(1)[0][0])
    raise SystemExit(
        any(poll[step] > most * poll["wall"] for step, most in MAX_SHARES.items())
        or poll["wall"] > MAX_POLL_SECONDS
        or slowest > MAX_PAGE_MILLISECONDS
        or preview > MAX_PREVIEW_MILLISECONDS
    )


if __name__ == "__main__":
    main()
