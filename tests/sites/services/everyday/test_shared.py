"""A group or tier is published alone, and a rollback stands."""

from importlib import import_module

import pytest
from django.apps import apps

from sites.models import SharedVersion
from sites.models.published_policies import published_pool_policy
from tests.sites.services.everyday.people import (
    allowed,
    in_force,
    new,
    person,
    post,
    previewed_and_published,
    published_site,
)
from tests.stored import add, change, publish, read


@pytest.fixture
def prod(api):
    return new(api, "groups", name="prod", members=["ana", "ben"])


@pytest.fixture
def sites(api, prod):
    return [published_site(api, name, allowed_users=["group:prod"]) for name in "AB"]


def test_a_group_goes_to_every_site_and_the_pool_and_takes_no_draft_along(api, prod, sites):
    add(api, "qos", name="q", kind="cpu", max_minutes=1, users=["group:prod"])
    add(api, "pool/publish", reason="x")
    other = person("other")
    change(other, sites[0]["route"], allowed_users=["zed"])
    change(other, "pool", qos_mode="enforce")

    change(api, prod, members=["ana", "cy"])
    preview = read(api, f"{prod}/preview")
    assert (preview["sites"], preview["pool"]) == (["A", "B"], True)
    assert preview["changes"][:2] == ["A: Allowed users gain cy.", "A: Allowed users lose ben."]
    assert len(add(api, f"{prod}/publish", reason="Ben has left")) == 3

    pool = published_pool_policy()
    assert [*map(allowed, sites), list(pool.classes[0].users.members)] == [["ana", "cy"]] * 3
    assert pool.qos_mode == "report"
    assert [row["name"] for row in read(api, "pending")["results"]] == ["A", "settings"]
    assert "edit of site A by other" in post(api, f"{sites[0]['route']}/publish", reason="x").json()["detail"]
    assert [(v["revision"], v["published"]) for v in read(api, f"{prod}/revisions")["results"]] == [
        (2, {"members": ["ana", "cy"]}),
        (1, {"members": ["ana", "ben"]}),
    ]


def test_a_rollback_stands_when_the_group_is_published(api, prod):
    site = published_site(api, "A")
    previewed_and_published(api, site["route"], allowed_users=["group:prod"])
    add(api, f"{site['route']}/rollback", revision=1, reason="wrong list")
    assert previewed_and_published(api, prod, members=["ana", "ben", "cy"]) == []
    assert in_force(site).allowed_users.is_everyone


@pytest.mark.parametrize("carried", [False, True], ids=["published alone", "sent with the site"])
def test_a_name_that_one_site_rolled_back_does_not_return_there(api, prod, sites, carried):
    change(api, prod, members=["ana", "ben", "mallory"])
    add(api, f"{sites[0]['route'] if carried else prod}/publish", reason="x")
    add(api, f"{sites[0]['route']}/rollback", revision=1, reason="x")
    previewed_and_published(api, prod, members=["ana", "ben", "mallory", "cy"])
    assert list(map(allowed, sites)) == [["ana", "ben", "cy"], ["ana", "ben", "cy", "mallory"]]


def test_a_name_that_went_out_with_one_site_leaves_it_with_the_group(api, prod, sites):
    change(api, prod, members=["ana", "ben", "cy"])
    publish(api, sites[0])
    previewed_and_published(api, prod, members=["ana", "ben"])
    assert list(map(allowed, sites)) == [["ana", "ben"]] * 2


def test_a_name_stays_while_the_list_or_another_group_has_it(api, prod):
    ops = new(api, "groups", name="ops", members=["ana"])
    site = published_site(api, "A", allowed_users=["group:prod", "group:ops", "ben"])
    previewed_and_published(api, prod, members=[])
    assert allowed(site) == ["ana", "ben"]
    previewed_and_published(api, ops, members=[])
    assert allowed(site) == ["ben"]


def test_a_first_bare_name_means_a_home_domain_only_where_the_list_grants(api):
    change(api, "pool", home_domains=["lab"])
    group = new(api, "groups", name="g", members=["ana@lab"])
    site = published_site(api, "A", allowed_users=["group:g"], denied_users=["group:g"])
    previewed_and_published(api, group, members=["ben"])
    assert (in_force(site).allowed_users.home_domains, in_force(site).denied_users.home_domains) == (("lab",), None)
    assert read(api, "pending")["count"] == 0


def test_a_tier_sends_its_own_change_and_no_draft_of_its_groups(api, prod):
    tier = new(api, "tiers", name="gold", mode="restricted", users=["cy"])
    site = published_site(api, "A", tier="gold")
    add(api, f"{prod}/publish", reason="first")
    change(api, prod, members=["mallory"])
    previewed_and_published(api, tier, name="silver", users=["group:prod"], job_attribute="Purpose")
    published = in_force(site).tier
    assert (published.name, published.job_attribute, published.users.members) == ("silver", "Purpose", ("ana", "ben"))


def test_without_a_digest_another_accounts_edit_of_a_group_is_refused(api, prod, sites):
    change(person("other"), prod, members=["ana", "ben", "mallory"])
    change(api, prod, members=["ana", "ben", "mallory", "cy"])
    refused = post(api, f"{prod}/publish", reason="x")
    assert (refused.status_code, "by other (members +mallory)" in refused.json()["detail"]) == (409, True)


def test_a_group_is_discarded_and_rolled_back(api, prod, sites):
    previewed_and_published(api, prod, members=["ana"])
    change(api, prod, members=["zed"])
    assert read(api, "pending")["results"][0]["shared"] == ["group prod"]
    assert post(api, f"{prod}/discard").json()["members"] == ["ana"]
    assert post(api, f"{prod}/rollback", revision=1, expect_revision=1, reason="x").status_code == 409
    add(api, f"{prod}/rollback", revision=1, expect_revision=2, reason="x")
    assert (allowed(sites[1]), read(api, prod)["members"], read(api, "pending")["count"]) == (["ana", "ben"],) * 2 + (
        0,
    )


def test_what_is_published_with_a_group_or_tier_keeps_it_from_going(api, prod):
    tier = new(api, "tiers", name="gold", mode="restricted", users=["cy"])
    site = published_site(api, "A", tier="gold", allowed_users=["group:prod"])
    change(api, site["route"], tier="open", allowed_users=None)
    refusals = [
        api.delete(f"/api/v1/{prod}/"),
        api.delete(f"/api/v1/{tier}/"),
        api.patch(f"/api/v1/{prod}/", {"name": "x"}),
    ]
    assert [(each.status_code, "site A as published" in each.text) for each in refusals] == [(400, True)] * 3
    publish(api, site)
    assert api.delete(f"/api/v1/{prod}/").status_code == 204
    assert "Group prod has been deleted" in read(api, f"{site['route']}/preview", revision=1)["warnings"][0]


def test_the_first_publish_is_rolled_back_to_a_neutral_file_that_is_still_managed(api):
    site = published_site(api, "A", hosts=["a.*"], denied_users=["ana"], tier="restricted")
    assert post(api, f"{site['route']}/rollback", revision=0, expect_revision=7, reason="x").status_code == 409
    assert add(api, f"{site['route']}/rollback", revision=0, expect_revision=1, reason="x")["revision"] == 2
    policy = in_force(site)
    assert (policy.tier.mode, policy.denied_users.is_nobody, policy.hosts, policy.released) == (
        "open",
        True,
        ("a.*",),
        False,
    )
    assert read(api, "pending")["count"] == 0
    previewed_and_published(api, "pool", early_preemption=True)
    add(api, "pool/rollback", revision=0, reason="x")
    assert not published_pool_policy().early_preemption


def test_a_preview_from_before_a_rollback_cannot_undo_it(api, prod, sites):
    route = sites[0]["route"]
    previewed_and_published(api, prod, members=["mallory"])
    change(api, route, gpu_jobs_only=True)
    digest = read(api, f"{route}/preview")["digest"]
    add(person("other"), f"{route}/rollback", revision=1, reason="x")
    assert post(api, f"{route}/publish", reason="x", digest=digest).status_code == 409


def test_many_sites_are_published_all_or_none(api, sites):
    ids = [site["id"] for site in sites]
    for site in sites:
        change(api, site["route"], denied_users=[f"user{n}" for n in range(7)])
    preview = post(api, "changes/preview", sites=ids).json()
    assert preview["changes"][1] == "B: Denied users gain user0, user1, user2, user3, user4, user5, user6."
    limited = person("limited")
    add(api, "remits", user="limited", sites=["A"])
    assert post(limited, "changes/publish", sites=ids, digest=preview["digest"], reason="x").status_code == 403
    change(api, sites[1]["route"], gpu_jobs_only=True)
    assert post(api, "changes/publish", sites=ids, digest=preview["digest"], reason="x").status_code == 409
    assert read(api, "pending")["count"] == 2
    digest = post(api, "changes/preview", sites=ids[::-1]).json()["digest"]
    assert [made["revision"] for made in add(api, "changes/publish", sites=ids, digest=digest, reason="x")] == [2, 2]
    assert read(api, "pending")["count"] == 0


def test_a_name_that_a_group_has_too_gets_a_hint(api, prod):
    site = add(api, "sites", name="A", allowed_users=["prod"])
    assert "write group:prod" in site["warnings"][0]
    assert "write group:prod" in read(api, f"sites/{site['id']}/preview")["warnings"][0]


def test_a_version_from_a_read_only_server_is_dropped_with_its_revisions(api, prod, sites, settings):
    settings.READ_ONLY = True
    previewed_and_published(api, prod, members=["ana"])
    settings.READ_ONLY = False
    assert post(api, "held/drop", reason="x").status_code < 300
    assert allowed(sites[0]) == ["ana", "ben"]
    add(api, f"{prod}/publish", reason="now for real")
    assert allowed(sites[0]) == ["ana"]


def test_an_owner_changes_and_publishes_the_members_and_nothing_else(api, prod, sites):
    owner, other = person("owner", "viewer"), new(api, "groups", name="other")
    assert "no account nobody" in api.patch(f"/api/v1/{prod}/", {"owners": ["nobody"]}).text
    change(api, prod, owners=["owner"])
    previewed_and_published(owner, prod, members=["cy"])
    assert allowed(sites[0]) == ["cy"]
    refused = [
        owner.patch(f"/api/v1/{prod}/", edit) for edit in ({"name": "x"}, {"owners": []}, {"source": "/etc/passwd"})
    ]
    refused += [owner.delete(f"/api/v1/{prod}/"), owner.patch(f"/api/v1/{other}/", {"members": ["x"]})]
    refused += [
        post(owner, f"{sites[0]['route']}/publish", reason="x"),
        post(owner, "groups", name="n", owners=["owner"]),
    ]
    refused.append(person("boss").patch(f"/api/v1/{prod}/", {"source": "/etc/passwd"}))
    assert [each.status_code for each in refused] == [403] * 8


def test_a_site_that_is_rolled_back_past_a_rename_stays_in_its_tier(api):
    tier = new(api, "tiers", name="gold", mode="restricted", users=["ana", "mallory"])
    site = published_site(api, "A", tier="gold")
    previewed_and_published(api, tier, name="silver")
    add(api, f"{site['route']}/rollback", revision=1, reason="x")
    previewed_and_published(api, tier, users=["ana"])
    previewed_and_published(api, new(api, "tiers", name="gold", mode="open"))
    assert (in_force(site).tier.name, in_force(site).tier.users.members) == ("silver", ("ana",))


def test_a_change_that_would_shut_a_rolled_back_site_is_refused(api):
    tier = new(api, "tiers", name="gold", mode="restricted", users=["ana"])
    site = published_site(api, "A", tier="gold")
    previewed_and_published(api, tier, job_attribute="IsProduction")
    add(api, f"{site['route']}/rollback", revision=1, reason="x")
    change(api, tier, users=None)
    assert "Site A has rolled back" in read(api, f"{tier}/preview")["warnings"][0]
    assert post(api, f"{tier}/publish", reason="x").status_code == 400


def test_an_upgrade_gives_each_group_the_version_that_last_went_out(api, prod):
    guests = new(api, "groups", name="guests", members=["mallory"])
    site = published_site(api, "A", allowed_users=["group:prod", "group:guests"])
    for members in (["ana", "ben", "cy"], ["ana", "ben"], ["ana"]):
        change(api, prod, members=members), publish(api, site)
    add(api, f"{site['route']}/rollback", revision=2, reason="x")
    change(api, guests, members=[])
    SharedVersion.objects.all().delete()
    import_module("sites.migrations.0009_first_versions").add_first_versions(apps, None)
    published = [read(api, f"{group}/revisions")["results"][0]["published"]["members"] for group in (prod, guests)]
    assert published == [["ana"], ["mallory"]]
