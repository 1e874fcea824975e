"""Whatever a job writes in an attribute that we read, no rule changes between the match and the claim."""

import pytest

from sites.policy.site import LayoutPolicy, TierPolicy
from tests.bench.pool import IDLE
from tests.sites.rules.policies import assert_still_on_first_run, site_file
from tests.sites.rules.test_admission import ROOMY

FLIPS = [
    'TARGET.State =!= "Claimed"',
    'TARGET.State =?= "Claimed"',
    'State =!= "Claimed"',
    "random(2) == 0",
    "time() % 2 == 0",
    "MY.Indirect",
]
INDIRECT = '+Indirect = TARGET.State =!= "Claimed"'
HONEST = "request_memory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage + 64, 64)\n+MaxRuntime = 2 * 3600"


@pytest.fixture(scope="module")
def shared_pool(make_module_pool):
    return make_module_pool(default_timers=True)


@pytest.mark.parametrize(
    ("node", "policy", "literal", "flipping"),
    [
        ("flag", {"tier": TierPolicy("t", "restricted", "IsProd")}, "+IsProd = True", "+IsProd = {}"),
        (
            "values",
            {"tier": TierPolicy("t", "restricted", "Purpose", ("gen 2", "sim"))},
            '+Purpose = "gen 2"',
            '+Purpose = ifThenElse({}, "sim", "other")',
        ),
        ("gpus", {"gpu_jobs_only": True}, "request_gpus = 1", "request_gpus = ifThenElse({}, 1, 0)"),
        (
            "resource",
            {"layout": LayoutPolicy("partitionable", cpus=1, memory_mb=2000, resource_slots="io,4,1800")},
            "request_io = 1",
            "request_io = ifThenElse({}, 1, 0)\nrequest_memory = 256",
        ),
    ],
)
def test_a_rule_takes_a_literal_and_no_expression(shared_pool, node, policy, literal, flipping):
    pool = shared_pool
    pool.add_node(node, site_file(**policy), ROOMY, gpus=4 * (node == "gpus"))
    startd, here = pool.pid(node, "startd"), f'requirements = Machine == "{pool.machine(node)}"'

    flippers = [pool.submit("eve", f"{here}\n{INDIRECT}\n{flipping.format(flip)}") for flip in FLIPS]
    honest = pool.submit("alice", f"{here}\n{literal}\n{HONEST}")
    pool.wait_until_running(honest)
    pool.wait_for_negotiation(3)

    assert [(pool.status(job), "LastMatchTime" in pool.job(job)) for job in flippers] == [(IDLE, False)] * len(FLIPS)
    assert_still_on_first_run(pool, honest)
    assert pool.pid(node, "startd") == startd
    pool.remove()


def test_a_job_whose_priority_is_an_expression_runs_as_an_ordinary_one(shared_pool):
    pool = shared_pool
    pool.add_node("pairs", site_file(layout=LayoutPolicy("suspendable", cpus=len(FLIPS), memory_mb=4000)))
    startd, here = pool.pid("pairs", "startd"), f'requirements = Machine == "{pool.machine("pairs")}"'

    jobs = [pool.submit("eve", f"{here}\n{INDIRECT}\n+IsHighPriorityJob = {flip}") for flip in FLIPS]
    pool.wait_until_running(*jobs)

    assert sorted(slot["SlotID"] for slot in pool.slots("pairs") if "JobId" in slot) == list(range(1, len(FLIPS) + 1))
    assert pool.pid("pairs", "startd") == startd
    pool.remove()
