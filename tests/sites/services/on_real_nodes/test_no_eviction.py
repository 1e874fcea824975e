"""No publish, rollback or release evicts a job."""

from tests.bench.waiting import wait_for
from tests.sites.rules.policies import PRODUCTION, assert_still_on_first_run

RANKS_BY_MEMORY = "RANK = TARGET.RequestMemory"


def test_no_way_of_leaving_the_preferred_tier_evicts_the_job_that_a_claim_waits_for(pool, make_site):
    site = make_site("cove", f"NUM_CPUS = 1\n{RANKS_BY_MEMORY}")
    site.wait_for_master()
    first = site.api.post(f"{site.route}publish/", reason="Open to all")["revision"]
    site.publish(tier="preferred")
    running = site.run("alice", "request_memory = 1024")
    waiting = site.submit("prod", PRODUCTION)
    wait_for(lambda: "prod" in site.advertised("PreemptingOwner"), "prod to reserve the slot")
    startd = pool.pid("cove", "startd")

    for change in (
        lambda: site.apply("rollback", revision=first),
        lambda: site.publish(tier="restricted", denied_users=["alice"]),
        lambda: site.apply("release"),
    ):
        change()
        pool.wait_for_negotiation()
        assert_still_on_first_run(pool, running)
        assert "prod" in site.advertised("PreemptingOwner")

    wait_for(lambda: site.api.request("DELETE", site.route).status_code == 204, "the release to be confirmed")
    assert_still_on_first_run(pool, running)
    assert pool.pid("cove", "startd") == startd
    pool.remove(running)
    pool.wait_until_running(waiting)


def test_a_rollback_evicts_nothing_when_the_waiting_claim_came_by_the_nodes_own_rank(pool, make_site):
    site = make_site("reef", f"NUM_CPUS = 1\n{RANKS_BY_MEMORY}")
    first = site.publish()
    site.publish(tier="preferred")
    running = site.run("alice")
    site.submit("bob", "request_memory = 64")
    pool.wait_for_negotiation(3)
    assert_still_on_first_run(pool, running)

    site.apply("rollback", revision=first)

    pool.wait_for_negotiation(3)
    assert_still_on_first_run(pool, running)
