"""A preferred tier and pairs leave a node's guards on, and evict nothing unasked."""

from dataclasses import replace

import pytest

from sites.policy.pool import PoolPolicy
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.node_file import render_site
from sites.render.pool_files import render_negotiator
from tests.bench.pool import HELD, SUSPENDED
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import on
from tests.sites.rules.policies import PREFERRED, PRODUCTION, assert_still_on_first_run

EVICTING = replace(PREFERRED, evict=True)
RESERVING_NEGOTIATOR = render_negotiator(PoolPolicy(early_preemption=True), 1)
HOG = """executable = /bin/sh
arguments = "-c 'x=$(DOLLAR)(head -c 200000000 /dev/zero | tr -c a a); sleep 3600; :'"
"""


def file(revision=1, **fields):
    return render_site(SitePolicy("k", "A", **fields), revision)


def reserve(pool, node):
    """Returns a running job and the preferred one that waits for its slot."""
    running = pool.submit("alice", on(pool, node))
    pool.wait_until_running(running)
    waiting = pool.submit("prod", on(pool, node, PRODUCTION))
    wait_for(lambda: any(slot.get("PreemptingOwner") for slot in pool.slots(node)), f"a claim to wait on {node}")
    return running, waiting


def has_been_evicted(pool, job_id):
    job = pool.job(job_id)
    return "LastVacateTime" in job or job.get("NumShadowStarts", 0) > 1


def test_the_memory_guard_and_the_time_limits_of_a_preferred_node_still_hold(make_pool):
    pool = make_pool(RESERVING_NEGOTIATOR)
    reports = "STARTER_UPDATE_INTERVAL = 2\nSTARTER_INITIAL_UPDATE_INTERVAL = 2\nPROCD_MAX_SNAPSHOT_INTERVAL = 2"
    nodes = {
        "memory": f"use POLICY : Hold_If_Memory_Exceeded\n{reports}",
        "limit": "PREEMPT = time() - JobStart > 4",
        "latched": 'PREEMPT = Activity == "Busy" && time() - EnteredCurrentActivity > 2\nMAXJOBRETIREMENTTIME = 6',
        "reserved": "NUM_CPUS = 1\nPREEMPT = MY.PreemptingOwner =!= undefined && time() - EnteredCurrentActivity > 6",
    }
    nodes["vanilla"] = nodes["reserved"].replace("PREEMPT =", "PREEMPT_VANILLA =")
    for node, config in nodes.items():
        pool.add_node(node, file(tier=PREFERRED), config, wait=False)
    hog = pool.submit("bob", on(pool, "memory", HOG))
    limited = [pool.submit("bob", on(pool, node)) for node in ("limit", "latched")]
    limited += [reserve(pool, node)[0] for node in ("reserved", "vanilla")]

    pool.wait_for_status(hog, HELD)
    assert "memory usage exceeded" in pool.job(hog)["HoldReason"]
    wait_for(lambda: all(has_been_evicted(pool, job) for job in limited), "the nodes' own limits")


@pytest.mark.parametrize(
    ("negotiator", "tier", "free_node"),
    [
        ("", EVICTING, "big"),
        (f"NEGOTIATOR_PRE_JOB_RANK = 0 - MY.Cpus // fullest first\n{RESERVING_NEGOTIATOR}", PREFERRED, "big"),
        (f"NEGOTIATOR.NEGOTIATOR_PRE_JOB_RANK = MY.Rank\n{RESERVING_NEGOTIATOR}", EVICTING, "unmanaged"),
    ],
    ids=["no file of ours", "its own rank", "the free core is elsewhere"],
)
def test_a_preferred_job_takes_a_free_core_before_a_busy_one(make_pool, negotiator, tier, free_node):
    pool = make_pool(negotiator)
    pool.add_node("big", file(tier=tier), f"NUM_CPUS = {32 if free_node == 'big' else 1}")
    running = pool.submit("alice")
    pool.wait_until_running(running)
    if free_node != "big":
        pool.add_node(free_node)
    wait_for(lambda: any(slot["State"] == "Unclaimed" and slot["Cpus"] for slot in pool.slots()), "a free core")

    pool.wait_until_running(pool.submit("prod", PRODUCTION))

    assert_still_on_first_run(pool, running)


def test_a_claim_that_waits_evicts_nothing_whichever_file_comes_next(make_pool):
    """None of these files knows that the node was at a preferred site, as when it moves to another."""
    pool = make_pool(RESERVING_NEGOTIATOR, default_timers=True)
    files = {"open": file(2), "evicting": file(2, tier=replace(EVICTING, job_attribute="Other"))}
    for node in files:
        pool.add_node(node, file(tier=PREFERRED), "NUM_CPUS = 1", wait=False)
    running = [reserve(pool, node)[0] for node in files]
    # Longer than the time for which a slot is protected just because it has begun to retire.
    pool.wait_for_negotiation(20)

    for node, text in files.items():
        pool.write_policy(node, text)
        pool.reconfig(node)
    wait_for(lambda: {slot.get("PoolPolicyRevision") for slot in pool.slots()} == {2}, "revision 2")
    pool.wait_for_negotiation(7)

    assert_still_on_first_run(pool, *running)


def test_our_suspension_does_not_count_against_the_nodes_own_limit_on_suspensions(pool):
    own = 'NUM_CPUS = 1\nPREEMPT = Activity == "Suspended" && time() - EnteredCurrentActivity > 1'
    pool.add_node("n1", file(layout=LayoutPolicy("suspendable")), own)
    low = pool.submit("alice")
    pool.wait_until_running(low)
    high = pool.submit("prod", "+IsHighPriorityJob = true")
    pool.wait_for_status(low, SUSPENDED)
    pool.wait_for_negotiation(4)

    pool.remove(high)
    wait_for(
        lambda: any(slot["Activity"] == "Busy" and slot.get("JobId") == low for slot in pool.slots()), "it to resume"
    )

    assert not has_been_evicted(pool, low)
