"""The real server, with a clock that differs from the pool's or steps back."""

from pathlib import Path

import pytest
import requests

from tests.bench.programs import missing
from tests.bench.waiting import wait_for


@pytest.fixture
def set_clock(tmp_path):
    def set_clock(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").rename(tmp_path / "clock")

    return set_clock


@pytest.fixture
def server(pool, make_server, set_clock, tmp_path):
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        missing("This test needs libfaketime. On Debian: apt install libfaketime")
    set_clock("+3h")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(tmp_path / "clock"), "FAKETIME_CACHE_DURATION": "1"}
    # With its own fix for monotonic clocks on, the library makes timed waits return at once.
    faked |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0", "LD_PRELOAD": str(library)}
    # The library also shifts the deadline that Python's own sleep gives to the kernel.
    (tmp_path / "sitecustomize.py").write_text(
        "import select, time\ntime.sleep = lambda s: select.select([], [], [], s)\n"
    )
    faked["PYTHONPATH"] = str(tmp_path)
    return make_server("--collector", pool.address, env=faked)


def banner(server):
    token = server.api().token
    metrics = requests.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {token}"}).text
    return [line.split()[1] for line in metrics.splitlines() if line.startswith("poolpolicy_poll_problems")]


def test_ads_are_judged_by_the_pools_clock_and_polls_go_on_when_ours_steps_back(pool, server, set_clock, page):
    api, now = server.api(), pool.ads("condor_status", "-schedd")[0]["MyCurrentTime"]
    pool.add_node("n1", config=f"START = time() > {now - 3600} && time() < {now + 3600}")
    job = pool.submit("alice", "concurrency_limits = none:1000000000")

    def verdicts():
        return {row["job_id"]: row["verdict"] for row in api.get("jobs/")["results"]}

    wait_for(lambda: verdicts() == {job: "matches"}, "the job to match by the pool's clock")
    assert (api.get("capacity/")["complete"], banner(server)) == (True, ["1.0"])
    server.sign_in(page, "viewer")
    assert "ahead of the pool's" in page.locator("#pool-status").inner_text()

    set_clock("-3h")
    wait_for(lambda: "behind the pool's" in page.locator("#pool-status").inner_text(), "a poll after the step")
    later = pool.submit("bob", "concurrency_limits = none:1000000000")
    wait_for(lambda: verdicts() == {job: "matches", later: "matches"}, "further polls")

    set_clock("+0")
    wait_for(lambda: banner(server) == ["0.0"], "the banner to clear")
