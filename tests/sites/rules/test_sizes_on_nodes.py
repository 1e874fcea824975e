"""Job sizes, prefixes and a custom clause on real startds, with jobs whose attributes change at the claim."""

import pytest

from sites.policy.site import SitePolicy, TierPolicy
from sites.render.node_file import render_site
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import assert_still_on_first_run

POLICY = SitePolicy(
    "k",
    "Sized",
    TierPolicy("t", "restricted", "Purpose", ("prod*",)),
    job_max_cpus=2,
    job_max_memory_mb=200,
    job_max_minutes=30,
    default_minutes=10,
    extra_start='TARGET.Project =!= "closed"',
)
FITS = '+Purpose = "prod-sim"\nrequest_memory = 100\n'
LAYOUTS = {
    "partitionable": "NUM_CPUS = 8",
    "static": "NUM_CPUS = 24\nSLOT_TYPE_1 = cpus=3\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = 8",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_jobs_that_fit_start_and_none_crashes_the_startd(pool, layout):
    pool.add_node("n", render_site(POLICY, 1), LAYOUTS[layout])
    startd = pool.pid("n", "startd")
    edges = ["request_cpus = 2\nrequest_memory = 200\n+MaxRuntime = 1800", "request_memory = MemoryUsage ?: 100"]
    pool.wait_until_running(*(admitted := [pool.submit("ana", FITS + lines) for lines in edges]))

    # The schedd tries to reuse this job's claim for the next ones, within seconds of its start.
    brief = pool.submit("ben", f"{FITS}arguments = 1\npriority = 9")
    lines = [
        "request_cpus = 3",
        "request_memory = 201",
        "+MaxWallTimeMins = 31",
        '+Purpose = "x"',
        '+Project = "closed"',
    ]
    refused = [pool.submit("ben", FITS + each) for each in lines]
    claimed = 'TARGET.State =?= "Claimed"'
    flipping = [f'+Project = ({claimed}) ? "closed" : "open"', f"+MaxRuntime = ({claimed}) ? 9999 : 1"]
    pool.wait_until_running(*(pool.submit("cy", FITS + each) for each in flipping))
    wait_for(lambda: pool.job(brief) is None, "the brief job to end")
    pool.wait_for_negotiation(3)

    wait_for(lambda: {pool.status(job_id) for job_id in refused} == {IDLE}, "the node to refuse the reuse of the claim")
    assert [pool.job(job_id)["NumJobStarts"] for job_id in refused] == [0] * 5
    assert pool.pid("n", "startd") == startd
    for job_id in admitted:
        assert_still_on_first_run(pool, job_id)
