"""Times `explain --json` for a whole queue beside `condor_q -better-analyze` for one job, on the same files."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.bench.install import condor_root

NOW = 1_800_000_000
FIRST_JOB = "1000.0"
POOLS = {
    "base": ["--slots=20000", "--jobs=32000"],
    "distinct": ["--slots=20000", "--jobs=32000", "--distinct"],
    "distinct, HTCondor 25": ["--slots=20000", "--jobs=32000", "--distinct", "--condor=25"],
    "tenfold": ["--slots=200000", "--jobs=320000"],
}
# For each pool, the run that it is compared with, and how many times as long it may take.
TARGETS = {
    "base": ("peer", 3),
    "distinct": ("base", 4),
    "distinct, HTCondor 25": ("distinct", 1.3),
    "tenfold": ("base", 15),
}
MAX_MEGABYTES = {"base": 600, "tenfold": 5000}


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def measure(command: Sequence[str | Path], *, expected: bytes, runs: int) -> Cost:
    """The median run by wall time. The output has to contain `expected`."""
    costs = []
    for _ in range(runs):
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, env=os.environ | {"CONDOR_CONFIG": "ONLY_ENV"})
            _, status, usage = os.wait4(process.pid, 0)
            costs.append(Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            if process.returncode or not any(expected in line for line in output):
                sys.exit(f"{command} failed, with exit status {process.returncode}.")
    return sorted(costs)[runs // 2]


def generated(name: str, folder: Path) -> tuple[Path, Path]:
    pool = folder / name.replace(", HTCondor ", "-")
    if not pool.exists():
        unfinished = pool.with_suffix(".unfinished")
        make = [sys.executable, "-m", "benchmarks.make_pool", *POOLS[name], f"--now={NOW}", f"--out={unfinished}"]
        subprocess.run(make, check=True)
        unfinished.rename(pool)
    return pool / "slots.ads", pool / "jobs.ads"


def measure_peer(slots: Path, jobs: Path, runs: int) -> Cost:
    root = condor_root() or sys.exit("The peer is HTCondor's condor_q. Run: sudo python3 -m tests.bench.install")
    command = ["condor_q", "-better-analyze", FIRST_JOB, "-jobads", str(jobs), "-slotads", str(slots)]
    if root != Path("/"):
        script = 'mount --no-mtab --rbind /tmp "$0/tmp" && exec chroot "$0" "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, str(root), *command]
    return measure(command, expected=b"Run analysis summary", runs=runs)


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
    costs = {"peer": measure_peer(*pools["base"], options.runs)}
    show("`condor_q -better-analyze`, one job", costs["peer"])
    missed = False
    for name, (slots, jobs) in pools.items():
        command = [sys.executable, "-m", "poolpolicy", "explain", f"--slots={slots}", f"--jobs={jobs}", "--json"]
        cost = costs[name] = measure(command, expected=b'"usable_cores"', runs=options.runs)
        reference, limit = TARGETS[name]
        ratio = cost.wall / costs[reference].wall
        met = ratio <= limit and cost.megabytes <= MAX_MEGABYTES.get(name, cost.megabytes)
        missed |= not met
        remark = f"{ratio:.1f} times the {reference} (CPU {cost.cpu / costs[reference].cpu:.1f}), at most {limit}"
        show(f"`explain --json`, {name}", cost, f"{remark}: {'met' if met else 'MISSED'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
