"""“Enforced”, “current” and “complete” are said only of what the pool shows."""

import pytest

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab
from tests.stored import add, read

IN_REPAIR = "InRepair = true\nSTARTD_ATTRS = InRepair"


@pytest.mark.parametrize(
    ("knob", "constraint"),
    [("NEGOTIATOR_SLOT_CONSTRAINT", "InRepair =!= true"), ("NEGOTIATOR_JOB_CONSTRAINT", 'Owner != "alice"')],
)
def test_a_match_that_the_negotiator_leaves_out_is_named_and_makes_no_core_usable(make_pool, api, knob, constraint):
    lab = Lab(make_pool(f"{knob} = {constraint}"), api)
    lab.pool.add_node("n1", config=IN_REPAIR)
    job = lab.pool.submit("alice")
    lab.pool.wait_for_negotiation()
    lab.poll()

    [explained] = read(api, "jobs")["results"]
    assert f"{knob} is `{constraint}`" in explained["message"]
    assert (lab.pool.status(job), read(api, "capacity")["usable_cores"]) == (IDLE, 0)


def test_qos_is_enforced_only_when_every_schedd_shows_it(lab, client, admin):
    prefixed = {"transforms": "SCHEDD.JOB_TRANSFORM_NAMES", "requirements": "SCHEDD.SUBMIT_REQUIREMENT_NAMES"}
    client.force_login(admin)
    add(lab.api, "qos", name="short", kind="any", min_minutes=0, max_minutes=60, automatic=True)
    lab.poll()
    assert "no schedd target" in " ".join(lab.preview("pool", qos_mode="enforce")["warnings"])
    lab.publish("pool")
    assert "Not enforced." in (page := client.get("/policy/qos/").text) and "It has no schedd file of ours" in page

    lab.deliver_pool("schedd")
    assert "Enforced:" in client.get("/policy/qos/").text
    assert lab.pool.try_submit("alice", "+MaxRuntime = 99999").returncode != 0

    for host, knob in prefixed.items():
        lab.pool.add_schedd(host, f"{knob} = Own")
        lab.deliver_pool("schedd", host)
    rollout = lab.rollout("pool")
    shown = {each["name"].partition(".")[0]: each for each in rollout["daemons"] if each["kind"] == "schedd"}
    assert (shown["cm"]["state"], rollout["qos_enforced"]) == ("current", False)
    for host, knob in prefixed.items():
        assert (shown[host]["state"], knob in shown[host]["detail"]) == ("drifted", True)
    assert "Not enforced." in client.get("/policy/qos/").text
    assert lab.pool.try_submit("alice", "+MaxRuntime = 99999", schedd="requirements").returncode == 0


def test_the_preferred_tier_is_warned_of_until_the_negotiator_shows_the_setting(lab):
    def is_warned():
        return any("cannot be relied on" in each for each in lab.preview("n1", tier="preferred")["warnings"])

    lab.add_sites({"n1": {}})
    lab.publish("pool", early_preemption=True)
    lab.poll()
    assert is_warned()

    lab.deliver_pool("negotiator")
    assert not is_warned()

    lab.pool.write_later("cm", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = False")
    lab.publish("pool", reservation_minutes=5)
    lab.deliver_pool("negotiator")
    assert is_warned()
    assert lab.rollout("pool")["daemons"][0]["state"] == "drifted"


def test_a_block_is_enforced_once_the_node_or_the_negotiator_shows_it(lab, client, admin):
    def enforced():
        return {block["machine"].partition(".")[0]: block["enforced"] for block in read(lab.api, "blocks")["results"]}

    typed = "use FEATURE : PartitionableSlot\nSLOT_TYPE_1_START = true"
    lab.add_sites({"typed": {"config": typed}, "later": {"later": typed}, "unreached": {}})
    for node in lab.sites:
        lab.publish(node)
        assert not add(lab.api, "blocks", machine=lab.pool.machine(node), minutes=9, reason="Disk")["enforced"]
    lab.deliver("typed", "later")
    client.force_login(admin)

    assert enforced() == {"typed": True, "later": False, "unreached": False}
    assert "Not enforced" in client.get("/sites/blocks/").text and "2 blocks not enforced" in client.get("/").text

    lab.deliver_pool("negotiator")
    job = lab.pool.submit("alice")
    lab.pool.wait_for_negotiation()
    assert (set(enforced().values()), lab.pool.status(job)) == ({True}, IDLE)


def test_a_schedd_that_is_turned_off_makes_every_reply_incomplete_until_it_is_dismissed(lab):
    def complete():
        routes = ("capacity", "demand", "jobs", "slots", "pairs", "blocks", "samples", "pool/rollout", "pool/preview")
        return {read(lab.api, route)["complete"] for route in (*routes, f"{lab.route('n1')}/rollout")}

    lab.add_sites({"n1": {}})
    assert complete() == {True}

    lab.pool.run("condor_off", "-schedd")
    wait_for(lambda: not lab.pool.ads("condor_status", "-schedd"), "the schedd to leave")
    lab.poll()
    assert complete() == {False}
    assert lab.rollout("pool")["daemons"][-1]["state"] == "gone"

    assert lab.api.post("/api/v1/pool/dismiss/", {"name": lab.pool.machine("cm")}).status_code == 204
    lab.poll()
    assert (complete(), read(lab.api, "audit")["results"][0]["action"]) == ({True}, "dismiss")


def test_taking_over_shows_what_the_own_start_still_refuses(lab):
    lab.add_sites({"n1": {"config": 'START = Owner == "alice"'}})
    lab.publish("n1", allowed_users=["alice", "bob"])
    lab.deliver("n1")
    for user in ("bob", "mallory"):
        lab.pool.submit(user)
    lab.poll()
    route = lab.route("n1")

    assert read(lab.api, f"{route}/preview")["jobs_gained"] == 0
    assert read(lab.api, f"{route}/preview", without_own_start="true")["users_gained"] == {"bob": 1}
    [own] = read(lab.api, f"{route}/own-start")["starts"]
    assert (own["nodes"], own["users_refused"]) == ([lab.pool.machine("n1")], {"bob": 1})
    assert lab.rollout("n1")["nodes"][0]["own_start"] == own["start"] == '(Owner == "alice")'

    lab.pool.write_policy("n1", "", "10-local.conf")
    lab.pool.reconfig("n1")
    lab.pool.wait_until_running("1.0")
    lab.poll()
    assert (read(lab.api, f"{route}/own-start")["nodes"], lab.pool.status("2.0")) == (0, IDLE)
