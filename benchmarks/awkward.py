"""Times `explain` on awkward but ordinary expressions, beside the same ads with START and Requirements `true`."""

import argparse
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.explain import NOW, fastest, measure

MAX_RATIO = 3
SITES = 200
_FITS = "TARGET.Memory >= RequestMemory"
# For each kind: the slots' START, the jobs' Requirements, and the jobs' RequestMemory.
KINDS = {
    "arithmetic": ("MY.Memory - TARGET.RequestMemory > 500", "true", "{low}"),
    "list": ("stringListMember(MY.GLIDEIN_Site, TARGET.DESIRED_Sites)", "true", "{low}"),
    "list, =?= true": ("true", 'stringListIMember(GLIDEIN_Site, DESIRED_Sites, ",") =?= true', "{low}"),
    "pattern": ("true", "regexp(MY.Pattern, TARGET.Machine)", "{low}"),
    "request": ("TARGET.RequestMemory <= MY.Memory", _FITS, "ifThenElse(TARGET.Memory > 8000, {high}, {low})"),
    "request, min": ("true", _FITS, "min({{TARGET.Memory * 2, {high}}})"),
}


def ads_of(kind: str, slots: int, jobs: int, *, is_plain: bool) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    """No two slots have the same memory or name, and no two jobs the same request or list."""
    chance, (start, requirements, request) = random.Random(1), KINDS[kind]
    step = max(1, 20_000 // slots)
    of_slots = [
        {
            "MyType": '"Machine"',
            "Name": f'"slot1@wn{number}.example.org"',
            "Machine": f'"wn{number}.example.org"',
            "State": '"Unclaimed"',
            "Cpus": "1",
            "Disk": "10000000",
            "Memory": str(1000 + step * number),
            "GLIDEIN_Site": f'"S{number % SITES}"',
            "Start": "true" if is_plain else start,
            "Requirements": "Start",
            "LastHeardFrom": str(NOW),
        }
        for number in range(slots)
    ]
    of_jobs = [
        {
            "MyType": '"Job"',
            "ClusterId": str(number + 1),
            "ProcId": "0",
            "JobStatus": "1",
            "JobUniverse": "5",
            "Owner": f'"user{number % 20}"',
            "RequestCpus": "1",
            "RequestDisk": "1000",
            "RequestMemory": request.format(
                low=500 + number * 16_000 // jobs, high=9000 + number * 32_000 // jobs // 2
            ),
            "DESIRED_Sites": '"' + ",".join(f"S{site}" for site in chance.sample(range(SITES), 8)) + '"',
            "Pattern": f'"^wn{number % slots}[0-9]*[.](example|site{number})"',
            "Requirements": "true" if is_plain else requirements,
        }
        for number in range(jobs)
    ]
    return of_slots, of_jobs


def seconds(kind: str, slots: int, jobs: int, runs: int) -> tuple[float, float]:
    """Returns the time of the plain case and of the awkward one."""
    cases = {}
    with tempfile.TemporaryDirectory() as folder:
        for case in ("plain", "awkward"):
            files = {name: Path(folder, f"{case}-{name}") for name in ("slots", "jobs")}
            for file, ads in zip(files.values(), ads_of(kind, slots, jobs, is_plain=case == "plain"), strict=True):
                file.write_text(
                    "".join("".join(f"{name} = {text}\n" for name, text in ad.items()) + "\n" for ad in ads)
                )
            options = (f"--{name}={file}" for name, file in files.items())
            command = [sys.executable, "-m", "poolpolicy", "explain", *options, "--json"]
            cases[case] = partial(measure, command, expected=b'"unknown_jobs": 0')
        costs = fastest(cases, runs)
    return costs["plain"].wall, costs["awkward"].wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--kind", choices=list(KINDS), action="append")
    options, worst = parser.parse_args(), 0.0
    print("| Kind | Plain (s) | Awkward (s) | Ratio |\n|---|--:|--:|--:|")
    for kind in options.kind or KINDS:
        plain, awkward = seconds(kind, options.slots, options.jobs, options.runs)
        worst = max(worst, awkward / plain)
        print(f"| {kind} | {plain:.1f} | {awkward:.1f} | {awkward / plain:.1f} |", flush=True)
    sys.exit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
