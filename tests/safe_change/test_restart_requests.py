"""Who may ask for a restart, and of which nodes."""

import pytest

from poolpolicy import tasks
from poolpolicy.condor import daemons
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
