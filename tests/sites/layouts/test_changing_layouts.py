"""A published layout waits for the restart, and the running slots keep the rules that they were made for."""

from sites.layouts.plan import PAIR_ROLE, PARTNER, NodeSize
from sites.policy.site import LayoutPolicy
from tests.bench.pool import IDLE, SUSPENDED
from tests.sites.layouts.nodes import (
    assert_as_planned,
    evaluated,
    on,
    publish,
    restart,
    site,
    slot_id_of,
    slots_of,
    start,
)
from tests.sites.rules.policies import assert_still_on_first_run

HIGH = "+IsHighPriorityJob = true"
OWN_TYPES = """
SLOT_TYPE_1 = cpus=1, mem=1000
SLOT_TYPE_1_PARTITIONABLE = False
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_2 = cpus=1, mem=1000, GPUs=1
SLOT_TYPE_2_PARTITIONABLE = True
NUM_SLOTS_TYPE_2 = 1
"""


def test_any_layout_leaves_a_busy_node_alone_and_starts_at_the_next_restart(shared_pool):
    pool, node = shared_pool, NodeSize(2, 4096, gpus=1)
    layouts = {
        kind: LayoutPolicy(kind, resource_slots="ioslot,2,200,static")
        for kind in ("partitionable", "static", "suspendable")
    }
    for name in layouts:
        start(pool, name, LayoutPolicy(), node, OWN_TYPES)
    jobs = [pool.submit("alice", on(pool, name, lines)) for name in layouts for lines in ("", HIGH)]
    pool.wait_until_running(*jobs)
    startds = [pool.pid(name, "startd") for name in layouts]

    for name, layout in layouts.items():
        publish(pool, name, site(layout), 2, [site(LayoutPolicy())])
    pool.wait_for_negotiation()
    assert_still_on_first_run(pool, *jobs)
    assert [pool.pid(name, "startd") for name in layouts] == startds

    pool.remove()
    began = {name: restart(pool, name) for name in layouts}
    for name, layout in layouts.items():
        assert_as_planned(pool, name, layout, node, started_after=began[name])
        pool.kill_host(name)


def test_running_pairs_and_resource_slots_keep_their_rules_until_the_restart(shared_pool):
    pool = shared_pool
    first = LayoutPolicy("suspendable", cpus=1, resource_slots="ioslot")
    start(pool, "old", first, NodeSize(1, 4096))
    slots_of(pool, "old")
    history = [site(first), site(LayoutPolicy("suspendable", cpus=3, resource_slots="tape")), site(LayoutPolicy())]
    for revision in (2, 3):
        publish(pool, "old", history[revision - 1], revision, history[: revision - 1])
        roles = evaluated(pool, "old", PAIR_ROLE, PARTNER)
        assert roles == {1: ('"low"', "2"), 2: ('"high"', "1"), 3: ('"none"', "undefined")}

    low = pool.submit("alice", on(pool, "old"))
    pool.wait_until_running(low)
    waiting = pool.submit("alice", on(pool, "old"))
    pool.wait_for_negotiation()
    reader, high = (pool.submit("bob", on(pool, "old", lines)) for lines in ("request_ioslot = 1", HIGH))
    pool.wait_for_status(low, SUSPENDED)
    pool.wait_until_running(reader)
    assert [slot_id_of(pool, job) for job in (low, high, reader)] == [1, 2, 3]
    assert pool.status(waiting) == IDLE
    pool.remove()


def test_the_nodes_own_suspension_holds_on_pairs_and_on_other_slots(shared_pool):
    pool = shared_pool
    own = 'WANT_SUSPEND = true\nSUSPEND = TARGET.Owner == "nap"\nCONTINUE = false'
    start(pool, "desk", LayoutPolicy("suspendable", resource_slots="ioslot"), NodeSize(1, 4096), own)
    paired, unpaired = (pool.submit("nap", on(pool, "desk", lines)) for lines in ("", "request_ioslot = 1"))
    pool.wait_for_status(paired, SUSPENDED)
    pool.wait_for_status(unpaired, SUSPENDED)
    pool.remove()
