"""Times `explain --json` for a whole queue beside `condor_q -better-analyze` for one job, on the same files."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from poolpolicy.core.condor.ads.dumps import read_dump
from tests.bench.install import condor_root

NOW = 1_800_000_000
FIRST_JOB = "1000.0"
_BASE = ["--slots=20000", "--jobs=32000"]
POOLS = {
    "base": _BASE,
    "base, HTCondor 25": [*_BASE, "--condor=25"],
    "distinct": [*_BASE, "--distinct"],
    "distinct, HTCondor 25": [*_BASE, "--distinct", "--condor=25"],
    "tenfold": ["--slots=200000", "--jobs=320000"],
}
# For each pool, the run that it is compared with, and how many times as long it may take.
TARGETS = {
    "base": ("peer", 1),
    "base, HTCondor 25": ("peer", 1),
    "distinct": ("base", 1.5),
    "distinct, HTCondor 25": ("distinct", 1.3),
    "tenfold": ("base", 10),
}
MAX_MEGABYTES = {"base": 200, "base, HTCondor 25": 200, "tenfold": 1000}
MAX_JSON_RATIO = 1.5


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def measure(command: Sequence[str | Path], *, expected: bytes) -> Cost:
    """The output has to contain `expected`."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, env=os.environ | {"CONDOR_CONFIG": "ONLY_ENV"})
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode or not any(expected in line for line in output):
            sys.exit(f"{command} failed, with exit status {process.returncode}.")
    return cost


def fastest(cases: Mapping[str, Callable[[], Cost]], runs: int) -> dict[str, Cost]:
    """The cases take turns, so that a machine whose speed drifts favours none of them."""
    rounds = [{name: case() for name, case in cases.items()} for _ in range(runs)]
    return {name: min(costs[name] for costs in rounds) for name in cases}


def generated(name: str, folder: Path) -> tuple[Path, Path]:
    pool = folder / name.replace(", HTCondor ", "-")
    if not pool.exists():
        unfinished = pool.with_suffix(".unfinished")
        make = [sys.executable, "-m", "benchmarks.make_pool", *POOLS[name], f"--now={NOW}", f"--out={unfinished}"]
        subprocess.run(make, check=True)
        unfinished.rename(pool)
    return pool / "slots.ads", pool / "jobs.ads"


def condor_tool(*arguments: str | Path) -> list[str]:
    root = condor_root() or sys.exit("The peer is HTCondor's condor_q. Run: sudo python3 -m tests.bench.install")
    command = list(map(str, arguments))
    if root != Path("/"):
        script = 'mount --no-mtab --rbind /tmp "$0/tmp" && exec chroot "$0" "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, str(root), *command]
    return command


def measure_peer(slots: Path, jobs: Path) -> Cost:
    command = condor_tool("condor_q", "-better-analyze", FIRST_JOB, "-jobads", jobs, "-slotads", slots)
    return measure(command, expected=b"Run analysis summary")


def measure_explain(slots: Path, jobs: Path) -> Cost:
    command = [sys.executable, "-m", "poolpolicy", "explain", f"--slots={slots}", f"--jobs={jobs}", "--json"]
    return measure(command, expected=b'"usable_cores"')


def measure_json(slots: Path, runs: int) -> float:
    """Returns how many times as long the slots take to read once condor_status has written them as JSON."""
    if not (as_json := slots.with_suffix(".json")).exists():
        command = condor_tool("condor_status", "-ads", slots, "-json")
        as_json.write_bytes(subprocess.check_output(command, env=os.environ | {"CONDOR_CONFIG": "ONLY_ENV"}))
    readings = [partial(read_dump, file, "slots") for file in (slots, as_json)]
    rounds = [[timeit.timeit(reading, number=1) for reading in readings] for _ in range(runs)]
    long, json = map(min, zip(*rounds, strict=True))
    print(f"\nReading the slots: {long:.1f} s from -long, {json:.1f} s from -json, {json / long:.1f} times as long")
    return json / long


def show(label: str, cost: Cost, remark: str = "") -> None:
    print(f"| {label} | {cost.wall:.1f} | {cost.cpu:.1f} | {cost.megabytes:,.0f} | {remark} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("/tmp/poolpolicy-benchmark"), help="keeps the pools")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--skip", choices=["distinct, HTCondor 25", "tenfold"], action="append", default=[])
    options = parser.parse_args()
    pools = {name: generated(name, options.folder) for name in POOLS if name not in options.skip}

    print("| Command | Wall (s) | CPU (s) | Peak (MB) | Against the target |\n|---|--:|--:|--:|---|")
    ours = {name: partial(measure_explain, *files) for name, files in pools.items()}
    costs = fastest({"peer": partial(measure_peer, *pools["base"])} | ours, options.runs)
    show("`condor_q -better-analyze`, one job", costs["peer"])
    missed = False
    for name in pools:
        cost = costs[name]
        reference, limit = TARGETS[name]
        ratio = cost.wall / costs[reference].wall
        met = ratio <= limit and cost.megabytes <= MAX_MEGABYTES.get(name, cost.megabytes)
        missed |= not met
        remark = f"{ratio:.1f} times the {reference} (CPU {cost.cpu / costs[reference].cpu:.1f}), at most {limit}"
        show(f"`explain --json`, {name}", cost, f"{remark}: {'met' if met else 'MISSED'}")
    sys.exit(measure_json(pools["base"][0], options.runs) > MAX_JSON_RATIO or missed)


if __name__ == "__main__":
    main()
