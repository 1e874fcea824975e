import pytest

from tests.jobs.ads import slot
from tests.stored import add, change, publish, read, store_poll


@pytest.fixture
def ids(api, coordinator):
    """The coordinator has site Mine. Both sites use tier `shared`, which uses group `shared`."""
    made = {
        "shared group": add(api, "groups", name="shared"),
        "own group": add(api, "groups", name="own"),
        "qos group": add(api, "groups", name="qos"),
        "tier": add(api, "tiers", name="shared", mode="restricted", users=["group:shared"]),
        "mine": add(api, "sites", name="Mine", tier="shared", denied_users=["group:own", "group:qos"]),
        "theirs": add(api, "sites", name="Theirs", tier="shared"),
        "qos": add(api, "qos", name="q", kind="cpu", max_minutes=1, users=["group:qos"]),
    }
    publish(api, made["mine"]), publish(api, made["theirs"])
    store_poll([slot("mine", site="Mine"), slot("theirs", site="Theirs"), slot("other", site="Unmanaged")])
    add(api, "remits", user="coordinator", sites=["Mine"])
    api.force_authenticate(coordinator)
    return {name: made["id"] for name, made in made.items()}


def test_a_limited_coordinator_runs_their_own_site(api, ids):
    change(api, f"groups/{ids['own group']}", members=["x"])
    add(api, "tiers", name="new", mode="open")
    change(api, f"sites/{ids['mine']}", tier="new")
    assert publish(api, {"id": ids["mine"]}) == 2
    add(api, "blocks", machine="mine", reason="x", minutes=5)


def test_a_limited_coordinator_reaches_no_other_site_by_any_route(api, ids):
    reason, entries = {"reason": "x"}, read(api, "audit")["count"]
    attempts = [
        ("patch", f"sites/{ids['theirs']}", {"tier": "open"}),
        ("delete", f"sites/{ids['theirs']}", {}),
        *(("post", f"sites/{ids['theirs']}/{verb}", reason) for verb in ("publish", "release", "discard", "restart")),
        ("post", f"sites/{ids['theirs']}/rollback", reason | {"revision": 1}),
        ("patch", f"sites/{ids['mine']}", {"name": "Unmanaged"}),
        ("patch", f"sites/{ids['mine']}", {"hosts": ["*"]}),
        ("post", "sites", {"name": "Unmanaged"}),
        ("patch", f"tiers/{ids['tier']}", {"mode": "open"}),
        ("post", f"tiers/{ids['tier']}/publish", reason),
        ("patch", f"groups/{ids['shared group']}", {"members": ["me"]}),
        ("patch", f"groups/{ids['qos group']}", {"members": ["me"]}),
        ("patch", f"qos/{ids['qos']}", {"users": None}),
        ("patch", "pool", {"early_preemption": True}),
        ("post", "pool/publish", reason),
        ("post", "views", {"name": "v"}),
        *(("post", "blocks", reason | {"minutes": 5, "machine": machine}) for machine in ("theirs", "other")),
        ("post", "remits", {"user": "coordinator", "sites": ["Theirs"]}),
    ]
    statuses = {
        (route, str(body)): getattr(api, verb)(f"/api/v1/{route}/", body).status_code for verb, route, body in attempts
    }
    assert statuses == dict.fromkeys(statuses, 403)
    assert read(api, "audit")["count"] == entries


def test_a_rollback_cannot_bring_back_a_name_that_is_now_another_sites(api):
    site = add(api, "sites", name="Old")
    publish(api, site)
    change(api, f"sites/{site['id']}", name="New")
    publish(api, site)
    add(api, f"sites/{site['id']}/rollback", revision=1, reason="x")
    assert 'PoolPolicySite = "New"' in api.get("/api/v1/pilots/config/").text
    assert 'PoolPolicySite = "Old"' not in api.get("/api/v1/pilots/config/").text


def test_what_another_site_is_still_published_with_is_out_of_reach(api, admin, coordinator, ids):
    api.force_authenticate(admin)
    change(api, f"sites/{ids['theirs']}", tier="open")
    api.force_authenticate(coordinator)
    assert api.patch(f"/api/v1/tiers/{ids['tier']}/", {"users": ["eve"]}).status_code == 403
    assert api.patch(f"/api/v1/groups/{ids['shared group']}/", {"members": ["eve"]}).status_code == 403
