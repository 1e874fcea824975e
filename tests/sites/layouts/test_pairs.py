"""Suspendable pairs, at HTCondor's default timers."""

from pathlib import Path

import pytest

from sites.layouts.plan import NodeSize
from sites.policy.site import LayoutPolicy
from sites.policy.who import Who
from tests.bench.pool import IDLE, RUNNING, SUSPENDED
from tests.bench.waiting import wait_for
from tests.sites.layouts.nodes import on, slot_id_of, slots_of, start, startd_log
from tests.sites.rules.policies import PRODUCTION, RESTRICTED

HIGH = "+IsHighPriorityJob = true"
PAIRS = LayoutPolicy("suspendable", high_priority_users=Who.of("alert"), never_suspend=Who.of("probe"))


@pytest.fixture(scope="module")
def slow_pool(make_module_pool):
    return make_module_pool(default_timers=True)


def is_stopped(pool, name, seconds):
    """Whether the node's process `sleep <seconds>` is stopped; None while there is none."""
    family = [pool.pid(name, "startd")]
    for pid in family:
        try:
            if Path(f"/proc/{pid}/cmdline").read_text().endswith(f"\0{seconds}\0"):
                return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")
            family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return None


def test_a_low_job_stops_under_a_high_one_and_resumes_while_an_exempt_one_runs_on(slow_pool):
    pool = slow_pool
    start(pool, "n1", PAIRS, NodeSize(2, 4096), denied_users=Who.of("banned"))
    banned = pool.submit("banned")
    # Not a high-priority user, so this is an ordinary job.
    low = pool.submit("alice", f"arguments = 3601\n{HIGH}")
    exempt = pool.submit("probe", "arguments = 3602")
    wait_for(lambda: [is_stopped(pool, "n1", seconds) for seconds in (3601, 3602)] == [False, False], "both processes")
    assert {slot_id_of(pool, low), slot_id_of(pool, exempt)} == {1, 2}

    high = [pool.submit("alert", HIGH) for _ in range(2)]
    wait_for(lambda: is_stopped(pool, "n1", 3601), "the low job's process to stop")
    pool.wait_until_running(*high)
    pool.wait_for_status(low, SUSPENDED)
    pool.wait_for_negotiation(6)
    assert {slot_id_of(pool, job) for job in high} == {3, 4}
    assert is_stopped(pool, "n1", 3602) is False

    pool.remove(next(job for job in high if slot_id_of(pool, job) == 5 - slot_id_of(pool, low)))
    wait_for(lambda: is_stopped(pool, "n1", 3601) is False, "the low job's process to resume")
    pool.wait_for_status(low, RUNNING)
    assert pool.job(low)["NumShadowStarts"] == 1
    assert pool.job(exempt)["TotalSuspensions"] == 0
    assert f"slot{slot_id_of(pool, exempt)}: Changing activity: Busy -> Suspended" not in startd_log(pool, "n1")
    assert pool.status(banned) == IDLE
    pool.remove()
    pool.kill_host("n1")


def test_a_restricted_tier_holds_on_both_slots_of_a_pair(slow_pool):
    pool = slow_pool
    start(pool, "tier", PAIRS, NodeSize(1, 4096), tier=RESTRICTED)
    slots_of(pool, "tier")
    refused = [pool.submit("alert", on(pool, "tier", lines)) for lines in ("", HIGH)]
    pool.wait_for_negotiation()
    pool.wait_until_running(pool.submit("alert", on(pool, "tier", f"{HIGH}\n{PRODUCTION}")))
    assert [pool.status(job) for job in refused] == [IDLE, IDLE]
    pool.remove()


def test_the_startd_survives_jobs_that_arrive_under_a_busy_partner(slow_pool):
    pool = slow_pool
    for name in ("late", "race"):
        start(pool, name, PAIRS, NodeSize(1 if name == "late" else 3, 4096))
    for name in ("late", "race"):
        slots_of(pool, name)
    startds = [pool.pid(name, "startd") for name in ("late", "race")]

    high = pool.submit("alert", on(pool, "late", HIGH))
    with pool.frozen("cm", "negotiator"):
        pool.submit("alert", on(pool, "race", HIGH), count=3)
        pool.submit("alice", on(pool, "race"), count=3)
    pool.wait_until_running(high)
    wait_for(lambda: slots_of(pool, "late")[0]["State"] == "Owner", "the low slot to close")
    late = pool.submit("bob", on(pool, "late"))

    def racers(user):
        return {job["JobStatus"] for job in pool.jobs() if job["Owner"] == user}

    pool.wait_for_negotiation(6)
    wait_for(lambda: racers("alert") == {RUNNING} and RUNNING not in racers("alice"), "no core to run two jobs")
    assert pool.status(late) == IDLE

    pool.remove(high)
    pool.wait_until_running(late)
    assert [pool.pid(name, "startd") for name in ("late", "race")] == startds
