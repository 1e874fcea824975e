"""Who runs next on a full preferred site, and who is left alone."""

from dataclasses import replace

import pytest

from sites.policy.pool import PoolPolicy
from sites.render.pool_files import render_negotiator, render_schedd
from tests.bench.condor_config import DOMAIN
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import (
    PREFERRED,
    PRODUCTION,
    RESTRICTED,
    assert_still_on_first_run,
    republish,
    site_file,
)

# Without this, a node takes up to 5 s to evict, and a test that expects no eviction could end before it.
QUICK_TO_EVICT = "POLLING_INTERVAL = 1"
ONE_CORE = f"NUM_CPUS = 1\n{QUICK_TO_EVICT}"
RANKS_BY_MEMORY = "RANK = TARGET.RequestMemory"


@pytest.fixture
def pool(make_pool):
    """Nodes run at HTCondor's own timers, so that nothing here depends on ads that are fresher than a real pool's."""
    policy = PoolPolicy(early_preemption=True)
    config = "NEGOTIATOR_CONSIDER_PREEMPTION = False\n" + render_negotiator(policy, 1) + render_schedd(policy, 1)
    pool = make_pool(config, default_timers=True)
    pool.run("condor_userprio", "-setfactor", f"prod@{DOMAIN}", "1000000000")
    return pool


def wait_for_reservation(pool, user):
    wait_for(lambda: any(slot.get("PreemptingOwner") == user for slot in pool.slots()), f"{user} to reserve a slot")


def priority_value(pool, user):
    """Higher is worse."""
    query = ("-negotiator", "-allusers", "-constraint", f'Name == "{user}@{DOMAIN}"', "-autoformat", "Priority")
    return float(pool.run("condor_userprio", *query).stdout)


@pytest.mark.parametrize("own_rank", ["", RANKS_BY_MEMORY], ids=["no RANK", "RANK by memory"])
def test_the_qualifying_job_of_a_user_with_worse_priority_runs_next_and_evicts_nothing(pool, own_rank):
    pool.add_node("n1", site_file(tier=PREFERRED), f"{ONE_CORE}\n{own_rank}")
    running = pool.submit("alice", "request_memory = 1024")
    pool.wait_until_running(running)
    ordinary = [pool.submit(user, "request_memory = 1024") for user in ("alice", "bob")]
    qualifying = pool.submit("prod", PRODUCTION)

    wait_for_reservation(pool, "prod")
    pool.wait_for_negotiation()
    assert_still_on_first_run(pool, running)
    assert priority_value(pool, "prod") > priority_value(pool, "alice")

    pool.remove(running)
    pool.wait_until_running(qualifying)
    assert [pool.job(job_id)["NumJobStarts"] for job_id in ordinary] == [0, 0]


def test_jobs_that_waive_their_retirement_time_are_not_evicted_either(pool):
    pool.add_node("n1", site_file(tier=PREFERRED), f"NUM_CPUS = 3\n{QUICK_TO_EVICT}\n{RANKS_BY_MEMORY}")
    waivers = [pool.submit("alice", "nice_user = true"), pool.submit("bob", "max_job_retirement_time = 1")]
    ordinary = pool.submit("carol")
    pool.wait_until_running(*waivers, ordinary)

    pool.submit("prod", f"{PRODUCTION}\nrequest_memory = 32", count=3)
    wait_for_reservation(pool, "prod")
    pool.wait_for_negotiation(3)

    assert_still_on_first_run(pool, *waivers, ordinary)
    assert [slot["JobId"] for slot in pool.slots() if "PreemptingOwner" in slot] == [ordinary]


def test_a_tier_that_says_evict_gives_the_slot_to_the_qualifying_job_at_once(pool):
    pool.add_node("n1", site_file(tier=replace(PREFERRED, evict=True)), ONE_CORE)
    ordinary = pool.submit("alice")
    pool.wait_until_running(ordinary)

    pool.wait_until_running(pool.submit("prod", PRODUCTION))

    pool.wait_for_status(ordinary, IDLE)


def test_leaving_the_preferred_tier_under_a_waiting_job_evicts_nothing(pool):
    pool.add_node("n1", site_file(tier=PREFERRED), ONE_CORE)
    running = pool.submit("alice")
    pool.wait_until_running(running)
    qualifying = pool.submit("prod", PRODUCTION)
    wait_for_reservation(pool, "prod")

    republish(pool, "n1", 2)
    republish(pool, "n1", 3, tier=RESTRICTED)
    pool.wait_for_negotiation(3)
    assert_still_on_first_run(pool, running)

    pool.remove(running)
    pool.wait_until_running(qualifying)


def test_an_open_site_leaves_the_nodes_own_rank_and_retirement_time_in_force(pool):
    pool.add_node("n1", site_file(), f'{ONE_CORE}\nRANK = TARGET.Owner == "prod"\nMAXJOBRETIREMENTTIME = 2')
    guest = pool.submit("alice")
    pool.wait_until_running(guest)

    pool.wait_until_running(pool.submit("prod"))

    pool.wait_for_status(guest, IDLE)
