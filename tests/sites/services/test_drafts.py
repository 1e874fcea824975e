from sites.models.published_policies import published_of
from tests.jobs.ads import slot
from tests.stored import add, change, publish, read, store_poll


def test_rollback_restores_the_old_members_and_leaves_the_draft_pending(api, site):
    group = add(api, "groups", name="g", members=["old"])
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    publish(api, site)
    change(api, f"groups/{group['id']}", members=["new"])
    publish(api, site)
    assert add(api, f"sites/{site['id']}/rollback", revision=2, reason="undo")["revision"] == 4
    assert published_of(site["key"]).policy.allowed_users.members == ("old",)
    assert read(api, "pending")["results"][0]["changes"] == ["Allowed users gain new.", "Allowed users lose old."]


def test_a_discarded_draft_is_what_is_published(api, site):
    change(api, f"sites/{site['id']}", tier="restricted", layout="static", denied_users=["x"])
    assert api.post(f"/api/v1/sites/{site['id']}/discard/").json()["tier"] == "open"
    assert read(api, "pending")["count"] == 0


def test_a_name_is_not_free_until_the_rename_is_published(api, site):
    change(api, f"sites/{site['id']}", name="B")
    assert "still published" in api.post("/api/v1/sites/", {"name": "A"}).json()["name"][0]


def test_a_publish_with_a_stale_etag_publishes_nothing(api, site):
    tag = api.get(f"/api/v1/sites/{site['id']}/")["ETag"]
    change(api, f"sites/{site['id']}", tier="restricted")
    assert (
        api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x"}, headers={"If-Match": tag}).status_code == 412
    )


def test_a_renamed_draft_keeps_its_nodes_and_its_audit_entries(api, site):
    store_poll([slot("a")])
    add(api, "sites", name="Other")
    change(api, f"sites/{site['id']}", name="B")
    assert read(api, f"sites/{site['id']}/rollout")["nodes_total"] == 1
    assert [entry["action"] for entry in read(api, "audit", object="site B")["results"]] == [
        "update",
        "publish",
        "create",
    ]


def test_a_renamed_tier_hides_no_change_of_users_and_stops_no_discard(api, site):
    group = add(api, "groups", name="g", members=["bob"])
    tier = add(api, "tiers", name="prod", mode="restricted", users=["group:g"])
    change(api, f"sites/{site['id']}", tier="prod")
    publish(api, site)
    change(api, f"tiers/{tier['id']}", name="production")
    change(api, f"groups/{group['id']}", members=["eve"])
    change(api, f"sites/{site['id']}", denied_users=["x"])

    assert "Qualifying users gain eve." in read(api, f"sites/{site['id']}/preview")["changes"]
    discarded = api.post(f"/api/v1/sites/{site['id']}/discard/").json()
    assert (discarded["tier"], discarded["denied_users"]) == ("production", [])


def test_discarding_the_pool_leaves_a_class_alone_whose_group_was_edited(api):
    group = add(api, "groups", name="g", members=["a"])
    qos = add(api, "qos", name="q", kind="cpu", max_minutes=5, users=["group:g"])
    add(api, "pool/publish", reason="x")
    change(api, f"groups/{group['id']}", members=["b"])
    assert api.post("/api/v1/pool/discard/").status_code == 200
    assert read(api, "qos")["results"] == [qos]


def test_any_two_revisions_are_compared_in_words_and_as_a_diff(api, site):
    route = f"sites/{site['id']}"
    for name in ("bob", "eve"):
        change(api, route, denied_users=[name])
        change(api, "pool", early_preemption=name == "eve")
        publish(api, site), add(api, "pool/publish", reason="x")
    found = read(api, f"{route}/compare", since=3, to=1)
    assert (found["changes"], "eve" in found["diff"], "bob" in found["diff"]) == (
        ["Denied users lose eve."],
        True,
        False,
    )
    assert read(api, "pool/compare", since=1, to=2)["changes"] == ["Preferred jobs may reserve busy slots."]
    assert api.get(f"/api/v1/{route}/compare/", {"since": 1, "to": 9}).status_code == 404
