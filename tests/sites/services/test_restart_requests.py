"""Who may ask for a restart, and of which nodes."""

import pytest
from django.utils import timezone

from poolpolicy import tasks
from poolpolicy.core.condor.daemons import client as daemons
from sites.models import Restart
from sites.services import restart_blocks, restarts
from tests.stored import add, read, store_poll


def slot(machine, site, **more):
    texts = {"Name": f"slot1@{machine}", "Machine": machine, "GLIDEIN_Site": site}
    return {name: f'"{text}"' for name, text in texts.items()} | {"DaemonStartTime": "1000"} | more


@pytest.fixture
def route(api):
    site = add(api, "sites", name="Titan")
    store_poll([slot("wn1", "Titan"), slot("pilot", "Titan", GLIDEIN_ToDie="2000000000"), slot("far", "Other")])
    return f"sites/{site['id']}"


def ask(api, route, **fields):
    return api.post(f"/api/v1/{route}/restart/", {"reason": "New slots"} | fields)


def test_a_request_is_audited_and_asking_again_does_not_restart_twice(api, route):
    for spelling in ("wn1", " WN1 "):
        response = ask(api, route, nodes=[spelling])
        assert (response.status_code, response.json()) == (202, {"nodes": ["wn1"]})
    assert [(row["node"], row["state"]) for row in read(api, f"{route}/restarts")["results"]] == [("wn1", "pending")]
    entry = read(api, "audit")["results"][0]
    assert (entry["action"], entry["reason"], entry["changes"]) == ("restart", "New slots", {"nodes": [None, ["wn1"]]})


@pytest.mark.parametrize("node", ["pilot", "far", "unheard-of"])
def test_naming_a_pilot_or_a_node_of_another_site_restarts_nothing(api, route, node):
    response = ask(api, route, nodes=["wn1", node])
    assert response.status_code == 400
    assert f"can restart: {node}." in response.json()["nodes"][0]
    assert read(api, f"{route}/restarts")["count"] == 0


def test_naming_no_node_never_means_all_of_them(api, route):
    assert ask(api, route, nodes=[]).status_code == 400
    assert "No node of site Titan needs a restart" in ask(api, route).json()["detail"]


@pytest.mark.parametrize(("mode", "cause"), [("READ_ONLY", "read-only"), ("DEMO", "demo")])
def test_a_server_that_sends_no_commands_refuses(api, route, settings, mode, cause):
    setattr(settings, mode, True)
    response = ask(api, route, nodes=["wn1"])
    assert response.status_code == 409
    assert cause in response.json()["detail"]


def test_a_viewer_may_look_but_not_ask(api, route, viewer, client):
    api.force_authenticate(viewer)
    client.force_login(viewer)
    assert ask(api, route, nodes=["wn1"]).status_code == 403
    assert client.post(f"/{route}/restarts/", {"restart-reason": "x", "restart-nodes": "wn1"}).status_code == 403
    assert "A coordinator can ask" in client.get(f"/{route}/restarts/").text


def test_the_sweep_finds_a_request_whose_message_was_lost_and_an_outage_only_delays_it(api, route, monkeypatch):
    outage = daemons.Failure("collector", "cm", "Collector cm cannot be reached.")
    monkeypatch.setattr(daemons, "find_startds", lambda *arguments, timeout: ({}, [outage]))
    ask(api, route, nodes=["wn1"])

    tasks.sweep()

    [restart] = read(api, f"{route}/restarts")["results"]
    assert (restart["state"], restart["detail"]) == ("pending", "The restart waits. Collector cm cannot be reached.")


@pytest.fixture
def delivered(api, route, tmp_path):
    add(api, "targets", site=read(api, route)["id"], kind="folder", path=str(tmp_path))
    add(api, f"{route}/publish", reason="First")


def blocked(api):
    return [block["machine"] for block in read(api, "blocks")["results"]]


@pytest.fixture
def commands(monkeypatch):
    """The nodes that are told to restart, in a pool where a job that limits its retirement is idle."""
    sent, startd = [], daemons.Startd("<wn1>", 1000, True, has_claims=True, obstacle="", threat="Job 7.0 is nice.")
    monkeypatch.setattr(daemons, "find_startds", lambda *arguments, timeout: ({"wn1": startd}, []))
    monkeypatch.setattr(daemons, "restart_peacefully", lambda nodes, timeout: sent.extend(nodes) or [])
    return sent


def try_again(api, route):
    Restart.objects.update(try_at=timezone.now())
    tasks.restart()
    return read(api, f"{route}/restarts")["results"][0]["detail"]


def test_the_command_waits_until_the_node_has_shown_the_block_for_a_moment(
    api, route, delivered, commands, monkeypatch
):
    closed = set()
    monkeypatch.setattr(restarts, "shown_blocks", lambda: (closed, 0))
    for _ in range(2):
        ask(api, route, nodes=["wn1"])

    assert "does not show that yet" in try_again(api, route)
    closed.add("wn1")
    try_again(api, route)
    assert (commands, blocked(api)) == ([], ["wn1"])
    try_again(api, route)
    assert (commands, blocked(api)) == (["wn1"], [])


def test_a_block_at_the_negotiator_alone_does_not_do_while_a_claim_could_start_such_a_job(
    api, route, delivered, commands, monkeypatch
):
    monkeypatch.setattr(restarts, "shown_blocks", lambda: (set(), 10))
    ask(api, route, nodes=["wn1"])
    try_again(api, route)
    assert ("A claim here could start it" in try_again(api, route), commands) == (True, [])


def test_with_no_target_for_a_block_it_waits_while_such_a_job_is_idle(api, route, commands):
    ask(api, route, nodes=["wn1"])
    assert ("no target can deliver a block" in try_again(api, route), commands, blocked(api)) == (True, [], [])


def test_lifting_the_block_cancels_the_restart(api, route, delivered, commands):
    ask(api, route, nodes=["wn1"])
    api.delete(f"/api/v1/blocks/{read(api, 'blocks')['results'][0]['id']}/")
    assert (try_again(api, route), commands, blocked(api)) == ("Cancelled: admin lifted its block.", [], [])


def test_many_machines_are_blocked_in_one_revision_and_leave_room_for_people(api, route, delivered, monkeypatch):
    monkeypatch.setattr(restart_blocks, "MAX_RESTART_BLOCKS", 3)
    store_poll([slot(f"wn{number}", "Titan") for number in range(5)])
    ask(api, route, nodes=[f"wn{number}" for number in range(5)])
    assert (blocked(api), read(api, f"{route}/revisions")["count"]) == (["wn0", "wn1", "wn2"], 2)
