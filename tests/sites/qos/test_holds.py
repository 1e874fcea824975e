"""Which time counts against a job's limit, on a real schedd and real nodes."""

import pytest

from sites.policy.pool import PoolPolicy
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.node_file import render_site
from tests.bench.pool import HELD, RUNNING, SUSPENDED
from tests.bench.waiting import wait_for
from tests.sites.qos.table import sample_pool
from tests.sites.qos.test_schedd import PARKED, edit, publish

ON_PAIR = 'requirements = Machine == "pair.bench.test"\n'
ON_PLAIN = 'requirements = Machine == "plain.bench.test"\n'


@pytest.fixture(scope="module")
def shared_pool(make_module_pool):
    pool = make_module_pool("PERIODIC_EXPR_INTERVAL = 1\nSCHEDD_INTERVAL = 1")
    layout = LayoutPolicy("suspendable", cpus=1, memory_mb=2000)
    pool.add_node("pair", render_site(SitePolicy("key", "Pairs", layout=layout), 1), wait=False)
    pool.add_node("plain", config="NUM_CPUS = 8")
    pool.wait_for_node("pair")
    return pool


@pytest.fixture
def pool(shared_pool):
    publish(shared_pool, sample_pool())
    yield shared_pool
    shared_pool.remove()


def wait_until_older_than(pool, job, seconds):
    wait_for(lambda: (ad := pool.job(job))["ServerTime"] - ad["JobCurrentStartDate"] > seconds, "time to pass")


def test_the_time_for_which_a_pair_suspends_a_job_does_not_count(pool):
    low = pool.submit("someone", f"{ON_PAIR}+MaxRuntime = 15")
    pool.wait_until_running(low)
    high = pool.submit("other", f"{ON_PAIR}+IsHighPriorityJob = true")
    pool.wait_for_status(low, SUSPENDED)

    wait_until_older_than(pool, low, 21)

    assert pool.status(low) == SUSPENDED

    pool.remove(high)

    pool.wait_for_status(low, HELD)
    held = pool.job(low)
    assert "ran longer than its 15 s" in held["HoldReason"]
    assert held["LastJobStatus"] == RUNNING
    assert held["EnteredCurrentStatus"] - held["JobCurrentStartDate"] - held["CumulativeSuspensionTime"] >= 15


def test_a_forged_suspension_buys_no_time(pool):
    lines = "+MaxRuntime = 8\n"
    forgeries = [
        ["CumulativeSuspensionTime", "1000000000"],
        ["CumulativeSuspensionTime", "error"],
        ["LastSuspensionTime", "1", "JobStatus", "7"],
        ["JobStatus", "6"],
    ]
    edited = [pool.submit("someone", ON_PLAIN + lines) for _ in forgeries]
    born_so = [
        pool.submit("someone", f'{place}{lines}+CumulativeSuspensionTime = 1e9\n+PublicClaimId = "x"')
        for place in (ON_PAIR, ON_PLAIN, "universe = local\n")
    ]
    for job, forgery in zip(edited, forgeries, strict=True):
        pool.wait_for_status(job, RUNNING)
        pool.run("condor_qedit", "-forward", job, *forgery, user="someone")

    def hold_reason(job):
        # HTCondor removes a job that is held while its owner makes it look suspended.
        return (pool.job(job) or next(iter(pool.ads("condor_history", job)), {})).get("HoldReason")

    for job in edited + born_so:
        assert "ran longer than its 8 s in QoS class cpu48" in wait_for(lambda job=job: hold_reason(job), "a hold")


@pytest.mark.parametrize("after", [sample_pool(qos_mode="report"), PoolPolicy()], ids=["report", "no classes"])
def test_once_enforcement_ends_no_job_is_held_whether_it_ran_or_waited(pool, after):
    lines = "+MaxRuntime = 10\n"
    waiting = pool.submit("someone", PARKED + ON_PLAIN + lines)
    running = pool.submit("someone", ON_PLAIN + lines)
    pool.wait_until_running(running)

    publish(pool, after)
    pool.run("condor_release", waiting)

    pool.wait_until_running(waiting)
    wait_until_older_than(pool, waiting, 13)
    assert [pool.status(job) for job in (running, waiting)] == [RUNNING] * 2
    assert edit(pool, "someone", waiting, "MaxRuntime", "5")


def test_an_honest_job_whose_time_and_memory_are_expressions_keeps_running(pool):
    memory = "request_memory = ifThenElse(isUndefined(MemoryUsage), 16, max({16, MemoryUsage}))\n"
    times = ("600 * (NumJobStarts + 1)", "TARGET.GLIDEIN_ToDie - time()")
    jobs = [pool.submit("someone", f"{ON_PLAIN}{memory}+MaxRuntime = {time}") for time in times]

    pool.wait_until_running(*jobs)
    wait_until_older_than(pool, jobs[1], 3)

    assert [pool.status(job) for job in jobs] == [RUNNING] * 2
