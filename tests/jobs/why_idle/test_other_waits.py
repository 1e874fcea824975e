"""An empty pool, backfill, a busy partner and a fair share, on real daemons. Each job runs once its cause is gone."""

from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.node_file import render_site
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab, on
from tests.stored import read

BACKFILL = """
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = true
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1_START = TARGET.IsFiller =!= true
SLOT_TYPE_2 = 100%
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_2_BACKFILL = true
NUM_SLOTS_TYPE_2 = 1
"""


def wait_for_reason(lab, job_id, reason):
    def is_given():
        lab.poll()
        return (job_id, reason) in [(job["job_id"], job["reason"]) for job in read(lab.api, "jobs")["results"]]

    wait_for(is_given, f"job {job_id} to have the reason {reason}")


def test_a_job_runs_once_there_is_a_node_room_for_backfill_or_a_free_partner(pool, api):
    lab = Lab(pool, api)

    wait_for_reason(lab, first := pool.submit("ana", on(pool, "fill", "request_cpus = 2")), "no_slots")
    pool.add_node("fill", config=BACKFILL)
    pool.add_node("pair", render_site(SitePolicy("k", "Paired", layout=LayoutPolicy("suspendable", cpus=1)), 1))
    urgent = pool.submit("cy", on(pool, "pair", "+IsHighPriorityJob = true"))
    pool.wait_until_running(first, urgent)
    wait_for(lambda: "Owner" in [slot["State"] for slot in pool.slots("pair")], "the low slot to yield")

    with pool.frozen("cm", "negotiator"):
        filler, low = pool.submit("ben", on(pool, "fill", "+IsFiller = true")), pool.submit("dee", on(pool, "pair"))
        wait_for_reason(lab, filler, "backfill")
        wait_for_reason(lab, low, "partner_busy")
    pool.wait_for_negotiation()
    assert pool.status(low) == IDLE
    pool.remove(first, urgent)
    pool.wait_until_running(filler, low)


def test_a_job_that_is_past_its_fair_share_runs_once_another_has_ended(make_pool, api):
    # After the first slot, one core of the share is left, and the next slot weighs two.
    lab = Lab(
        pool := make_pool(
            "GROUP_NAMES = group_a\nGROUP_QUOTA_group_a = 3\nNEGOTIATOR_INTERVAL = 8\nNEGOTIATOR_CYCLE_DELAY = 8"
        ),
        api,
    )
    pool.add_node(
        "n", config="NUM_CPUS = 4\nSLOT_TYPE_1 = cpus=2\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = 2"
    )
    with pool.frozen("cm", "negotiator"):
        # The negotiator leaves its reason on the first job of a kind, so these are of two kinds.
        first, second = (pool.submit("ana", f"accounting_group = group_a\nrequest_memory = {mb}") for mb in (10, 20))
    pool.wait_until_running(first)
    with pool.frozen("cm", "negotiator"):
        wait_for_reason(lab, second, "fair_share")
        assert pool.status(second) == IDLE
    pool.remove(first)
    pool.wait_until_running(second)
