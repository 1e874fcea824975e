import pytest

from tests.stored import add, change, publish, read

HOSTILE = ["$(START)", 'a"b', "a\nSTART = true", "a\\", "$ENV(HOME)", "it's", "a\x00"]


def test_a_new_site_is_open_to_everyone(api):
    site = add(api, "sites", name="Big Site")
    assert (site["tier"], site["allowed_users"], site["denied_users"], site["hosts"]) == ("open", None, [], [])


def test_three_tiers_are_built_in(api):
    tiers = {tier["name"]: (tier["mode"], tier["job_attribute"]) for tier in read(api, "tiers")["results"]}
    assert tiers == {
        "open": ("open", ""),
        "preferred": ("preferred", "IsProduction"),
        "restricted": ("restricted", "IsProduction"),
    }


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_that_could_break_a_config_file_is_refused_on_its_field(api, name):
    attempts = [
        ("sites", "name", {"name": name}),
        ("sites", "allowed_users", {"name": "a", "allowed_users": [name]}),
        ("sites", "hosts", {"name": "a", "hosts": [name]}),
        ("groups", "name", {"name": name}),
        ("groups", "members", {"name": "g", "members": [name]}),
        ("tiers", "name", {"name": name, "mode": "open"}),
        ("tiers", "job_attribute", {"name": "t", "mode": "restricted", "job_attribute": name}),
        ("tiers", "job_values", {"name": "t", "mode": "restricted", "job_attribute": "A", "job_values": [name]}),
    ]
    for route, field, body in attempts:
        response = api.post(f"/api/v1/{route}/", body)
        assert (response.status_code, list(response.json())) == (400, [field])
    assert read(api, "audit")["count"] == 0


def test_a_pasted_user_list_is_the_same_as_a_clean_one(api):
    group = add(api, "groups", name="g", members="\ufeffalice, bob\r\n\r\n carol@lab;\tdave  alice,\n")
    assert group["members"] == ["alice", "bob", "carol@lab", "dave"]


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("sites", {"name": "a", "allowed_user": ["x"]}, "allowed_user"),
        ("sites", {"name": "a", "allowed_users": ["group:none"]}, "allowed_users"),
        ("sites", {"name": "a", "denied_users": None}, "denied_users"),
        ("sites", {"name": "a", "denied_users": [1]}, "denied_users"),
        ("sites", {"name": "a", "tier": "none"}, "tier"),
        ("sites", {"name": "a", "allowed_users": [f"u{n}" for n in range(2001)]}, "allowed_users"),
        ("tiers", {"name": "t", "mode": "restricted"}, "users"),
        ("tiers", {"name": "t", "mode": "preferred"}, "job_attribute"),
        ("tiers", {"name": "t", "mode": "restricted", "job_attribute": "TRUE"}, "job_attribute"),
        ("tiers", {"name": "open", "mode": "open"}, "name"),
        ("groups", {"name": "g", "members": ["group:h"]}, "members"),
        ("targets", {"site": 99, "path": "/etc"}, "site"),
        ("targets", {"site": None, "path": "/etc"}, "for"),
        ("targets", {"site": None, "for": "schedd", "path": "relative"}, "path"),
    ],
)
def test_bad_input_gets_a_message_on_its_field(api, route, body, field):
    response = api.post(f"/api/v1/{route}/", body)
    assert response.status_code == 400
    assert isinstance(response.json()[field][0], str)


def test_what_is_in_use_cannot_be_deleted_or_renamed(api):
    group = add(api, "groups", name="prod", members=["a"])
    tier = add(api, "tiers", name="t", mode="restricted", users=["group:prod"])
    add(api, "sites", name="Titan", tier="t")

    assert "tier t" in api.delete(f"/api/v1/groups/{group['id']}/").json()["name"][0]
    assert "tier t" in api.patch(f"/api/v1/groups/{group['id']}/", {"name": "other"}).json()["name"][0]
    assert "site Titan" in api.delete(f"/api/v1/tiers/{tier['id']}/").json()["name"][0]


def test_a_group_cannot_grow_a_site_list_past_its_limit(api):
    group = add(api, "groups", name="g", members=[f"u{n}" for n in range(201)])
    assert "201 names" in add(api, "sites", name="a", allowed_users=["group:g"])["warnings"][0]
    response = api.patch(f"/api/v1/groups/{group['id']}/", {"members": [f"u{n}" for n in range(2001)]})
    assert "site a" in response.json()["members"][0]


@pytest.mark.parametrize(
    ("qualifying", "allowed", "denied", "nobody"),
    [
        (["a"], ["b"], [], True),
        (["a"], None, ["a"], True),
        (["a@x"], ["a@y"], [], True),
        (["a", "b"], ["a@x", "c"], ["a"], True),
        (["a"], ["a@x"], [], False),
        (["a"], ["a"], ["a@x"], False),
        (None, None, ["a"], False),
    ],
)
def test_lists_that_together_admit_nobody_carry_a_warning(api, qualifying, allowed, denied, nobody):
    add(api, "tiers", name="t", mode="restricted", job_attribute="A", users=qualifying)
    site = add(api, "sites", name="a", tier="t", allowed_users=allowed, denied_users=denied)
    assert any("runs no job" in warning for warning in site["warnings"]) == nobody


def test_a_tier_that_rests_on_an_attribute_alone_carries_a_warning(api):
    assert "anyone can set" in add(api, "tiers", name="t", mode="restricted", job_attribute="A")["warnings"][0]
    assert add(api, "tiers", name="u", mode="restricted", job_attribute="A", users=["a"])["warnings"] == []


def test_a_stale_write_is_refused(api):
    url = f"/api/v1/sites/{add(api, 'sites', name='a')['id']}/"
    tag = api.get(url)["ETag"]
    assert api.patch(url, {"tier": "restricted"}, headers={"If-Match": tag}).status_code == 200
    assert api.patch(url, {"tier": "preferred"}, headers={"If-Match": tag}).status_code == 412
    assert api.delete(url, headers={"If-Match": tag}).status_code == 412
    assert api.get(url).json()["tier"] == "restricted"


def test_every_change_is_audited_with_actor_before_and_after(api):
    site = add(api, "sites", name="a")
    change(api, f"sites/{site['id']}", tier="restricted")
    publish(api, site, "for production")

    published, updated, created = read(api, "audit")["results"]
    assert (updated["actor"], updated["changes"]) == ("admin", {"tier": ["open", "restricted"]})
    assert (published["action"], published["reason"]) == ("publish", "for production")
    assert (created["action"], created["object"]) == ("create", "site a")


def test_viewers_change_nothing_and_only_admins_manage_targets(api, viewer, coordinator):
    site = add(api, "sites", name="a")
    api.force_authenticate(viewer)
    assert api.patch(f"/api/v1/sites/{site['id']}/", {"tier": "restricted"}).status_code == 403
    assert api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x"}).status_code == 403
    api.force_authenticate(coordinator)
    assert publish(api, site) == 1
    assert api.post("/api/v1/targets/", {"site": site["id"], "path": "/etc"}).status_code == 403
