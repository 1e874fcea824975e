"""Our rules hold on top of a node's own config, harm nothing there, and leave its admin in control."""

from sites.policy.site import LayoutPolicy, SitePolicy
from sites.policy.who import Who
from sites.render.node_file import render_site
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import on
from tests.sites.rules.policies import assert_still_on_first_run

ONE_TYPE = "use FEATURE : PartitionableSlot\n"
NOT_BOB = 'TARGET.Owner =!= "bob"'


def file(revision=1, **fields):
    return render_site(SitePolicy("k", "A", **fields), revision)


def test_only_the_allowed_run_whatever_form_the_own_start_has(pool):
    restricted = file(allowed_users=Who.of("alice", "bob"))
    nodes = {
        "comment": {"config": f"START = {NOT_BOB} // no bob"},
        "prefix": {"config": f"STARTD.START = {NOT_BOB}"},
        "type": {"config": f"{ONE_TYPE}SLOT_TYPE_1_START = {NOT_BOB}"},
        "attrs": {"config": f"START = {NOT_BOB}", "later": "Rack = 1\nSTARTD_ATTRS = Rack"},
        "typeattrs": {"config": f"{ONE_TYPE}START = {NOT_BOB}\nRack = 1\nSLOT_TYPE_1_STARTD_ATTRS = Rack"},
        "owner": {"config": 'START = (TARGET.Owner ?: "") != "bob"\nIS_OWNER = (START =?= False)'},
        "later": {"later": f"START = {NOT_BOB}"},
        "latertype": {"config": ONE_TYPE, "later": f"STARTD.START = {NOT_BOB}"},
        "stopped": {"later": "START = false"},
    }
    for node, options in nodes.items():
        pool.add_node(node, restricted, wait=False, **options)
    refused = [pool.submit("mallory"), pool.submit("bob"), pool.submit("alice", on(pool, "stopped"))]

    pool.wait_until_running(*(pool.submit("alice", on(pool, node)) for node in nodes if node != "stopped"))
    pool.wait_for_negotiation()

    assert [pool.status(job) for job in refused] == [IDLE] * 3
    assert {slot["State"] for slot in pool.slots("owner") if slot.get("PartitionableSlot")} == {"Unclaimed"}


def test_tightening_a_list_evicts_nothing_where_the_own_policy_reads_start(pool):
    nodes = {
        "macro": {"config": "PREEMPT = ($(START)) =?= false"},
        "attribute": {"config": "PREEMPT = START =?= false"},
        "late": {"later": "PREEMPT = ($(START)) =?= false"},
        "suspends": {"config": "WANT_SUSPEND = true\nSUSPEND = START =?= false\nCONTINUE = false"},
    }
    for node, options in nodes.items():
        pool.add_node(node, file(), wait=False, **options)
    running = [pool.submit("alice", on(pool, node)) for node in nodes]
    pool.wait_until_running(*running)

    for node in nodes:
        pool.write_policy(node, file(2, allowed_users=Who.of("bob")))
        pool.reconfig(node)
    wait_for(lambda: {slot.get("PoolPolicyRevision") for slot in pool.slots()} == {2}, "revision 2")
    refused = pool.submit("alice")
    pool.wait_for_negotiation(4)

    assert_still_on_first_run(pool, *running)
    assert pool.status(refused) == IDLE


def test_a_startd_starts_with_a_layout_whatever_a_later_file_says_of_its_size(pool):
    pairs = file(layout=LayoutPolicy("suspendable", resource_slots="io,1,100,static"))
    slots = {
        "NUM_CPUS = 3": 3,
        "NUM_CPUS = 1 // one": 1,
        "MEMORY = 90": 4,
        "use FEATURE : PartitionableSlot": 1,
    }
    for number, later in enumerate(slots):
        pool.add_node(f"n{number}", pairs, later=later, wait=False)
    pool.add_node("comments", pairs, "NUM_CPUS = 3 // three\nMEMORY = 3000 // MB\nRESERVED_MEMORY = 0 // none")

    for node, expected in [*((f"n{number}", n) for number, n in enumerate(slots.values())), ("comments", 7)]:
        wait_for(lambda node=node, expected=expected: len(pool.slots(node)) == expected, f"{expected} slots on {node}")
