"""A publish without a digest sends only its author's edits, and a rollback stands."""

import pytest
from rest_framework.test import APIClient

from tests.sites.services.nodes import config
from tests.stored import add, change, publish, read


@pytest.fixture
def colleague(coordinator):
    client = APIClient()
    client.force_authenticate(coordinator)
    return client


@pytest.fixture
def routes(api):
    """A published site and pool that use one group, the site through its tier too."""
    group = add(api, "groups", name="sim", members=["alice", "bob"])
    tier = add(api, "tiers", name="simonly", mode="restricted", users=["group:sim"])
    site = add(api, "sites", name="Titan", tier="simonly", denied_users=["eve"])
    qos = add(api, "qos", name="short", kind="any", max_minutes=60, users=["group:sim"], automatic=True)
    publish(api, site)
    add(api, "pool/publish", reason="test")
    objects = {"site": f"sites/{site['id']}", "tier": f"tiers/{tier['id']}", "group": f"groups/{group['id']}"}
    return objects | {"qos": f"qos/{qos['id']}", "pool": "pool"}


def refusal(api, route):
    response = api.post(f"/api/v1/{route}/publish/", {"reason": "test"})
    assert response.status_code == 409, response.content
    return response.json()["detail"]


@pytest.mark.parametrize(
    ("edited", "edit", "published", "words"),
    [
        ("site", {"denied_users": []}, "site", "site Titan by coordinator (denied_users -eve)"),
        ("site", {"resource_slots": "io, 2", "layout": "partitionable"}, "site", 'resource_slots = "io,2"'),
        ("site", {"name": "Atlas"}, "site", 'name = "Atlas"'),
        ("tier", {"users": None, "job_attribute": "IsSim"}, "site", "tier simonly by coordinator"),
        (
            "group",
            {"members": ["alice", "bob", "mallory"]},
            "site",
            "group sim by coordinator (tier.users members +mallory)",
        ),
        ("pool", {"home_domains": ["far.test"]}, "site", "pool settings by coordinator"),
        ("pool", {"qos_mode": "enforce"}, "pool", 'qos_mode = "enforce"'),
        ("qos", {"max_minutes": 5}, "pool", "QoS class short by coordinator"),
        ("group", {"members": ["alice"]}, "pool", "-bob"),
    ],
)
def test_a_colleagues_edit_goes_out_only_with_the_digest_of_a_preview(
    api, colleague, routes, edited, edit, published, words
):
    route = routes[published]
    change(colleague, routes[edited], **edit)
    change(api, route, **{"gpu_jobs_only": True} if published == "site" else {"default_minutes": 30})

    assert words in refusal(api, route)

    assert read(api, f"{route}/revisions")["count"] == 1
    add(api, f"{route}/publish", reason="test", digest=read(api, f"{route}/preview")["digest"])


def test_a_class_that_a_colleague_added_or_deleted_is_named(api, colleague, routes):
    add(colleague, "qos", name="long", kind="any", max_minutes=600)
    colleague.delete(f"/api/v1/{routes['qos']}/")
    assert {"long", "short"} <= set(refusal(api, "pool").split())


def test_a_name_that_a_colleague_added_is_still_theirs_after_another_is_added(api, colleague, routes):
    change(colleague, routes["site"], denied_users=["eve", "bob"])
    change(api, routes["site"], denied_users=["eve", "bob", "carol"])
    assert "(denied_users +bob)" in refusal(api, routes["site"])


def test_edits_that_were_undone_overwritten_or_published_stop_nobody(api, colleague, routes):
    change(colleague, routes["group"], members=["alice"])
    add(colleague, f"{routes['site']}/publish", reason="test")
    change(colleague, routes["site"], denied_users=["eve", "bob"], reserved_cpus=1)
    change(colleague, "pool", qos_mode="enforce")
    change(api, routes["site"], denied_users=["eve"], reserved_cpus=2)
    add(api, f"{routes['site']}/publish", reason="test")


def test_choosing_a_colleagues_new_tier_is_ones_own_edit_but_their_edit_of_a_live_one_is_not(api, colleague, routes):
    add(colleague, "groups", name="new", members=["zoe"])
    add(colleague, "tiers", name="fresh", mode="restricted", users=["group:new"])
    other = add(api, "sites", name="Other", tier="fresh")
    publish(api, other)

    change(colleague, routes["group"], members=["mallory"])
    change(api, f"sites/{other['id']}", tier="simonly")
    assert "+mallory" in refusal(api, f"sites/{other['id']}")


def test_a_rollback_stands_through_a_later_small_edit_and_keeps_other_unpublished_edits(api, routes):
    site = routes["site"]
    change(api, site, tier="open", denied_users=["oops"], layout="static", cpus=4)
    add(api, f"{site}/publish", reason="A mistake")
    change(api, site, denied_users=["oops", "later"], gpu_jobs_only=True)

    add(api, f"{site}/rollback", revision=1, reason="Undo")

    draft = read(api, site)
    assert [draft[field] for field in ("tier", "denied_users", "layout", "cpus", "gpu_jobs_only")] == [
        *("simonly", ["later", "eve"], "keep", None, True)
    ]
    add(api, f"{site}/publish", reason="A small edit")
    assert "oops" not in config(api, draft)


def test_a_rollback_of_the_pool_puts_its_settings_and_classes_back(api, routes):
    change(api, routes["qos"], max_minutes=30)
    add(api, "qos", name="long", kind="any", min_minutes=30, max_minutes=600, automatic=True)
    change(api, "pool", qos_mode="enforce")
    add(api, "pool/publish", reason="A mistake")
    change(api, "pool", default_minutes=10)

    add(api, "pool/rollback", revision=1, reason="Undo")

    assert [(qos["name"], qos["max_minutes"]) for qos in read(api, "qos")["results"]] == [("short", 60)]
    assert (read(api, "pool")["qos_mode"], read(api, "pool")["default_minutes"]) == ("report", 10)


@pytest.mark.parametrize(
    ("shared", "mistake", "source"),
    [("group", {"members": ["alice", "bob", "mallory"]}, "group sim"), ("tier", {"mode": "open"}, "tier simonly")],
)
def test_a_mistake_that_is_still_in_a_shared_object_does_not_return_unnoticed(api, routes, shared, mistake, source):
    site, original = routes["site"], {field: read(api, routes[shared])[field] for field in mistake}
    change(api, routes[shared], **mistake)
    add(api, f"{site}/publish", reason="A mistake")
    add(api, f"{site}/rollback", revision=1, reason="Undo")
    change(api, site, gpu_jobs_only=True)

    assert "what admin rolled back in revision 3" in refusal(api, site)
    assert source in read(api, f"{site}/preview")["warnings"][0]

    change(api, routes[shared], **original)
    change(api, routes[shared], **mistake)
    add(api, f"{site}/publish", reason="Meant this time")


def test_a_rollback_goes_out_though_the_draft_cannot_take_it(api):
    group = add(api, "groups", name="banned", members=["eve"])
    site = add(api, "sites", name="Titan", denied_users=["group:banned"])
    route = f"sites/{site['id']}"
    publish(api, site)
    change(api, route, denied_users=[], gpu_jobs_only=True)
    publish(api, site)
    api.delete(f"/api/v1/groups/{group['id']}/")

    add(api, f"{route}/rollback", revision=1, reason="Undo")

    assert ("eve" in config(api, site), read(api, route)["gpu_jobs_only"]) == (True, False)
    assert "denied_users -group:banned" in refusal(api, route)


@pytest.mark.parametrize(
    ("mistake", "choice"),
    [({"tier": "preferred"}, {"tier": "restricted"}), ({"denied_users": ["bob"]}, {"denied_users": ["group:sim"]})],
)
def test_a_tier_or_group_that_is_chosen_after_a_rollback_is_meant(api, routes, mistake, choice):
    site = routes["site"]
    change(api, site, **mistake)
    add(api, f"{site}/publish", reason="A mistake")
    add(api, f"{site}/rollback", revision=1, reason="Undo")
    change(api, site, **choice)
    assert add(api, f"{site}/publish", reason="Something else")["revision"] == 4
