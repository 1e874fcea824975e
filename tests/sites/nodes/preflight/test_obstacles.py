"""What no file can make right stops a change, and names the node, the knob and the fix."""

from tests.sites.nodes.preflight.lab import Lab
from tests.stored import add, read

ONE_TYPE = "use FEATURE : PartitionableSlot\n"
PAIRS, STATIC, PREFERRED = {"layout": "suspendable"}, {"layout": "static"}, {"tier": "preferred"}
RESTRICTED = {"allowed_users": ["alice"]}
GPUS_ON_LINES = "SLOT_TYPE_1 @=end\ncpus=1\nGPUs=1\n@end\nNUM_SLOTS_TYPE_1 = 1"

# A node's own config, the change, and the knob that the obstacle names.
FORESEEN = {
    "lines": ({"config": GPUS_ON_LINES, "gpus": 1}, {"hide_gpus": True}, "SLOT_TYPE_1"),
    "typestart": ({"config": f'{ONE_TYPE}SLOT_TYPE_1_START = Owner == "bob"'}, STATIC, "SLOT_TYPE_1_START"),
    "typeattr": (
        {"config": f'{ONE_TYPE}SLOT_TYPE_1_Queue = "short"\nSTARTD_ATTRS = Queue'},
        STATIC,
        "SLOT_TYPE_1_QUEUE",
    ),
    "typelists": ({"later": f"{ONE_TYPE}SLOT_TYPE_1_START = true"}, RESTRICTED, "SLOT_TYPE_1_START"),
    "slotattr": ({"config": "HasScope = true\nSLOT1_STARTD_ATTRS = HasScope"}, STATIC, "SLOT1_STARTD_ATTRS"),
    "slotid": ({"config": 'START = SlotID == 1 || Owner == "bob"'}, STATIC, "START"),
    "small": ({}, {"layout": "partitionable", "cpus": 2000}, "NUM_CPUS"),
    "gpus": ({"gpus": 2}, STATIC, "GPUs"),
    "affinity": ({"config": "ASSIGN_CPU_AFFINITY = true"}, PAIRS, "ASSIGN_CPU_AFFINITY"),
    "desktop": ({"later": "use POLICY : Desktop"}, PAIRS, "SUSPEND"),
    "prefixed": ({"config": "STARTD.NUM_CPUS = 2"}, PAIRS, "STARTD.NUM_CPUS"),
    "counts": ({"config": "PREEMPT = (TotalJobSuspendTime ?: 0) > 60"}, PAIRS, "PREEMPT"),
    "activity": ({"config": "use POLICY : Limit_Job_Runtimes(600)"}, PREFERRED, "PREEMPT"),
    "typerank": ({"config": f"{ONE_TYPE}SLOT_TYPE_1_RANK = RequestCpus"}, PREFERRED, "SLOT_TYPE_1_RANK"),
}
# These show only once our file is in place.
LATER = {
    "start": ("START = true", RESTRICTED, "START"),
    "bypass": ('START = ($(START)) || Owner == "bob"', RESTRICTED, "START"),
    "typestart": (f"{ONE_TYPE}SLOT_TYPE_1_START = true", RESTRICTED, "SLOT_TYPE_1_START"),
    "retirement": ("MAXJOBRETIREMENTTIME = 0", PREFERRED, "MAXJOBRETIREMENTTIME"),
    "suspend": ("SUSPEND = false", PAIRS, "SUSPEND"),
    "narrowed": ("WANT_SUSPEND = $(WANT_SUSPEND) && KeyboardIdle > 60", PAIRS, "WANT_SUSPEND"),
    "names": ("MACHINE_RESOURCE_NAMES = GPUs", PAIRS, "MACHINE_RESOURCE_NAMES"),
    "cpus": ("NUM_CPUS = 2", PAIRS, "NUM_CPUS"),
    "types": (ONE_TYPE, STATIC, "NUM_SLOTS_TYPE_1"),
}


def test_what_can_be_foreseen_stops_a_publish_until_it_is_accepted(lab):
    lab.add_sites({node: options for node, (options, _, _) in FORESEEN.items()})

    for node, (_, fields, knob) in FORESEEN.items():
        preview, refusal = lab.preview(node, **fields), lab.post(node, "publish")
        assert [each for each in preview["obstacles"] if knob in each and lab.pool.machine(node) in each], node
        assert (refusal.status_code, refusal.json()["accept_obstacles"][:-1]) == (400, preview["new_obstacles"])

    assert lab.post("affinity", "publish", accept_obstacles=True).status_code == 201
    [accepted] = read(lab.api, "audit")["results"][0]["changes"]["accepted_obstacles"][1]
    assert "ASSIGN_CPU_AFFINITY" in accepted
    preview = lab.preview("affinity", denied_users=["bob"])
    assert (preview["obstacles"], preview["new_obstacles"]) == ([accepted], [])
    assert lab.post("affinity", "publish").status_code == 201


def test_plain_and_harmless_nodes_draw_no_obstacle_and_become_current(lab):
    harmless = 'use POLICY : Hold_If_Memory_Exceeded\nSTART = Owner =!= "bob" // bob\nRANK = RequestCpus\n'
    lab.add_sites({"plain": {}, "harmless": {"config": harmless + ONE_TYPE, "later": "Rack = 1\nSTARTD_ATTRS = Rack"}})

    for fields in (RESTRICTED, PREFERRED, {"hide_gpus": True}, PAIRS | {"hide_gpus": False}):
        for node in lab.sites:
            assert lab.preview(node, **fields)["obstacles"] == []
            assert lab.publish(node)["warnings"] == []
        lab.deliver(*lab.sites)
    for node in lab.sites:
        assert (lab.state(node)[0], lab.preview(node)["obstacles"]) == ("needs restart", [])
        lab.pool.restart_startd(node)
    lab.poll()
    assert [lab.state(node) for node in lab.sites] == [("current", "")] * 2


def test_what_a_later_file_undoes_is_drifted_at_the_next_poll_and_stops_the_restart(lab):
    lab.add_sites({node: {"later": later} for node, (later, _, _) in LATER.items()})
    for node, (_, fields, _) in LATER.items():
        lab.publish(node, accept_obstacles=node == "typestart", **fields)

    lab.deliver(*LATER)

    for node, (_, fields, knob) in LATER.items():
        state, detail = lab.state(node)
        assert (state, detail.startswith(f"{knob} is set again after our file")) == ("drifted", True), node
        assert lab.preview(node)["obstacles"], node
        if "layout" in fields:
            assert knob in lab.post(node, "restart").json()["accept_obstacles"][0]
    assert lab.publish("start", allowed_users=["bob"])["revision"] == 2
    assert lab.post("suspend", "restart", accept_obstacles=True).status_code == 202


def test_a_rollback_is_stopped_by_page_and_api_alike(lab, client, admin):
    lab.add_sites({"n1": {}})
    lab.publish("n1", **PAIRS)
    lab.publish("n1", layout="keep")
    lab.pool.write_later("n1", "ASSIGN_CPU_AFFINITY = true")
    lab.deliver("n1")
    client.force_login(admin)
    page, digest = f"/{lab.route('n1')}/rollback/1/", read(lab.api, f"{lab.route('n1')}/preview", revision=1)["digest"]
    form = {"reason": "Back", "expect_revision": 2, "digest": digest}

    assert lab.post("n1", "rollback", revision=1).status_code == 400
    assert "ASSIGN_CPU_AFFINITY" in client.post(page, form).text
    assert lab.rollout("n1")["revision"] == 2
    client.post(page, form | {"accept_obstacles": "on"})
    assert lab.rollout("n1")["revision"] == 3


def test_turning_preemption_on_is_an_obstacle_where_an_unmanaged_node_has_a_rank(make_pool, api):
    lab = Lab(make_pool("NEGOTIATOR_CONSIDER_PREEMPTION = False"), api)
    lab.pool.add_node("patient", config="RANK = RequestMemory\nuse POLICY : Always_Run_Jobs")
    lab.poll()
    assert lab.preview("pool", early_preemption=True)["obstacles"] == []

    lab.pool.add_node("ranks", config="RANK = RequestMemory")
    lab.poll()

    [obstacle] = lab.preview("pool")["obstacles"]
    assert "NEGOTIATOR_CONSIDER_PREEMPTION" in obstacle and "the RANK of ranks.bench.test would" in obstacle
    assert lab.post("pool", "publish").status_code == 400
    assert add(api, "blocks", machine=lab.pool.machine("ranks"), minutes=5, reason="Nothing stops a block")


def test_nodes_that_do_not_tell_their_config_are_one_warning(lab):
    for node in ("n1", "n2"):
        lab.pool.add_node(node, config="STARTD.DENY_READ = *")
    lab.sites["both"] = f"sites/{add(lab.api, 'sites', name='Both', hosts=['n*'])['id']}"
    lab.poll()

    [warning] = lab.publish("both", **RESTRICTED)["warnings"]

    assert "n1.bench.test and n2.bench.test could not be read" in warning
    assert warning in lab.preview("both")["warnings"]
