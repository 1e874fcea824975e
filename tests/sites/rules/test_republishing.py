"""A new policy changes who starts next, never who is running."""

import pytest

from sites.policy.who import Who
from tests.bench.pool import IDLE
from tests.sites.rules.policies import PREFERRED, PRODUCTION, RESTRICTED, assert_still_on_first_run, republish


@pytest.mark.parametrize("default_timers", [False, True], ids=["fast timers", "default timers"])
def test_publishing_leaves_running_jobs_running_even_those_it_now_refuses(make_pool, default_timers):
    pool = make_pool(default_timers=default_timers)
    pool.add_node("n1", config="NUM_CPUS = 3")
    running = pool.submit("alice")
    pool.wait_until_running(running)
    startd = pool.pid("n1", "startd")

    republish(pool, "n1", 1, tier=PREFERRED)
    republish(pool, "n1", 2, tier=RESTRICTED, denied_users=Who.of("alice"), gpu_jobs_only=True)
    refused = pool.submit("alice", PRODUCTION)
    pool.wait_until_running(pool.submit("prod", PRODUCTION))
    pool.wait_for_negotiation()

    assert_still_on_first_run(pool, running)
    assert pool.status(refused) == IDLE
    assert pool.pid("n1", "startd") == startd
