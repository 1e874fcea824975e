"""Windows and downtimes in the API, in answers and in the files for provisioners."""

import time
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from poolpolicy.core.condor.ads.table import AdTable
from sites.models.published_policies import published_of
from sites.nodes.projection import under_policy
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import elements
from tests.sites.services.everyday.people import in_force, new, person, post, previewed_and_published, published_site
from tests.stored import add, change, later, read, store_poll

CLASSES = [{"name": "gpu", "min_gpus": 1, "overrides": {"tier": "preferred"}}, {"name": "big", "hosts": ["b*"]}]


def window(api, site, starts=1, ends=2, **fields):
    fields = {"tier": "restricted", "reason": "A campaign"} | fields
    return post(api, "windows", site=site["id"], starts=later(starts), ends=later(ends), **fields)


def poll(site, queue, *slots):
    ads = AdTable.from_ads(slots or [slot("n1")])
    ads = under_policy(ads, np.arange(len(ads)), in_force(site), published_of(site["key"]).number)
    store_poll([ads.ad(row) for row in range(len(ads))], queue)


def tiers(site, hours):
    return {name: each.tier.name for name, each in in_force(site).at(time.time() + hours * 3600).by_class.items()}


def test_a_window_is_published_without_anyones_draft_and_makes_nothing_pending(api):
    site = published_site(api, "A", classes=CLASSES)
    change(person("other"), site["route"], denied_users=["eve"])
    assert window(api, site).json()["state"] == "upcoming"
    assert window(api, site, 3, 4, node_class="BIG").status_code == 201

    assert in_force(site).denied_users.is_nobody
    assert tiers(site, 1.5) == dict.fromkeys(["gpu", "big", ""], "restricted")
    assert tiers(site, 3.5) == {"gpu": "preferred", "big": "restricted", "": "open"}
    add(api, f"{site['route']}/rollback", revision=1, reason="It keeps the windows")
    api.post(f"/api/v1/{site['route']}/discard/")
    assert len(in_force(site).windows) == 2
    assert read(api, "pending")["count"] == 0 and not read(api, f"{site['route']}/preview")["changed"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"starts": 1.5, "ends": 3}, "overlap"),
        ({"starts": 0, "ends": 3, "node_class": "gpu"}, "overlap"),
        ({"starts": 5, "ends": 4}, "not after its start"),
        ({"starts": -3, "ends": -2}, "has passed"),
        ({"starts": 5, "ends": 6, "node_class": "none"}, "gpu and big"),
        ({"starts": 5, "ends": 6, "core_hours": 0}, "more than 0"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(api, fields, words):
    site = published_site(api, "A", classes=CLASSES)
    window(api, site, node_class="gpu")
    response = window(api, site, **fields)
    assert response.status_code == 400 and words in response.text
    assert window(api, site, node_class="big").status_code == 201


def test_a_time_needs_its_offset_and_a_window_a_published_site_and_a_coordinator(api):
    site = published_site(api, "A")
    naive = post(api, "windows", site=site["id"], tier="open", starts=later(1)[:19], ends=later(2), reason="x")
    assert "offset" in naive.json()["starts"][0]
    assert "Publish site B first" in window(api, add(api, "sites", name="B")).text
    assert window(person("vic", "viewer"), site).status_code == 403


def test_a_window_follows_the_published_versions_of_its_tier_and_groups_and_no_draft(api):
    group, tier = (
        new(api, "groups", name="g", members=["a"]),
        new(api, "tiers", name="t", mode="restricted", users=["group:g"]),
    )
    site = published_site(api, "A")
    window(api, site, tier="t")
    assert read(api, f"{tier}/revisions")["count"] == read(api, f"{group}/revisions")["count"] == 1

    change(api, group, members=["a", "b"])
    previewed_and_published(api, site["route"], allowed_users=["group:g"])
    assert in_force(site).windows[0].tier.users.members == ("a",)
    previewed_and_published(api, group)
    previewed_and_published(api, tier, mode="preferred")
    [dated] = in_force(site).windows
    assert (dated.tier.mode, dated.tier.users.members) == ("preferred", ("a", "b"))
    assert api.delete(f"/api/v1/{tier}/").status_code == 400


def test_a_class_or_site_cannot_go_from_under_its_window_and_a_window_can_be_ended(api):
    site = published_site(api, "A", classes=CLASSES)
    route = f"windows/{window(api, site, -1, 2, node_class='big').json()['id']}"
    change(api, site["route"], classes=[])
    assert "which has a window" in post(api, f"{site['route']}/publish", reason="x").text
    assert post(api, f"{site['route']}/release", reason="x").status_code == 409

    assert change(api, route, ends=later(3))["state"] == "active"
    assert change(api, route, ends=later(-0.5))["state"] == "over"
    assert in_force(site).windows == ()
    assert post(api, f"{site['route']}/publish", reason="x").status_code == 201


def test_a_job_that_waits_for_a_window_is_told_until_when_and_asks_for_no_pilot(api):
    site = published_site(api, "A")
    ends = window(api, site, -1, 30).json()["ends"]
    poll(site, jobs(20), pilot("p", 3600, now=int(time.time())))
    job = read(api, "jobs")["results"][0]
    assert (job["verdict"], job["reason"]) == ("waiting", "window") and ends[:16].replace("T", " ") in job["message"]
    assert read(api, "demand")["pilots"] == 0

    asked = {"user": "alice", "cpus": 1, "memory_mb": 100, "disk_mb": 1}
    assert [read(api, "jobs/try", at=later(hours), **asked)["verdict"] for hours in (29, 31)] == ["waiting", "matches"]


def test_a_job_waits_for_a_window_that_opens_a_restricted_site(api):
    site = published_site(api, "A", tier="restricted")
    poll(site, jobs())
    dry = api.post(
        "/api/v1/windows/?dry_run=true",
        {"site": site["id"], "tier": "open", "starts": later(5), "ends": later(6), "reason": "x"},
    )
    assert (dry.status_code, dry.json()["jobs_gained"], read(api, "windows")["count"]) == (200, 1, 0)

    starts = window(api, site, 5, 6, tier="open").json()["starts"]
    poll(site, [*jobs(), *jobs(1, 99_000, cluster=2)])
    waits, never = read(api, "jobs")["results"]
    assert (waits["verdict"], never["verdict"]) == ("waiting", "never") and starts[:16].replace("T", " ") in waits[
        "message"
    ]

    change(api, site["route"], denied_users=["alice"])
    assert [read(api, f"{site['route']}/preview", at=later(hours))["jobs_lost"] for hours in (1, 5.5)] == [0, 1]


def test_the_preview_says_which_forms_cannot_prefer(api):
    fields = {
        "site": published_site(api, "A")["id"],
        "tier": "preferred",
        "starts": later(1),
        "ends": later(2),
        "reason": "x",
    }
    assert "glideinwms-frontend" in " ".join(api.post("/api/v1/windows/?dry_run=true", fields).json()["warnings"])


def requested(api, site, queue):
    """Returns whether each job gets a pilot, by the frontend and then by pyglidein."""
    match = elements(api.get("/api/v1/pilots/config/?for=glideinwms-frontend").text).find("match")
    fetched = {each.get("name") for each in match.iterfind("job/match_attrs/match_attr")}
    constraint = api.get(f"/api/v1/{site['route']}/config/?for=pyglidein-constraint").text.splitlines()[-1]
    glidein = {"attrs": {"GLIDEIN_Site": "A"}}
    seen = [{name: value for name, value in job.items() if name in fetched} for job in queue]
    return [
        [eval(match.get("match_expr"), {}, {"job": job, "glidein": glidein}) for job in seen],
        [generated.job_ad(job, constraint).eval("Requirements") for job in queue],
    ]


def test_provisioners_follow_a_window(api):
    site, queue = published_site(api, "A"), [{}, {"IsProduction": True}]
    window(api, site, 2, 3)
    assert requested(api, site, queue) == [[True, True]] * 2
    window(api, site, -1, 1)
    assert requested(api, site, queue) == [[False, True]] * 2


def test_a_downtime_asks_for_pilots_only_for_jobs_that_will_have_finished(api):
    site, queue = published_site(api, "A"), [{"MaxRuntime": 600}, {"MaxWallTimeMins": 180}, {}]
    before = api.get("/api/v1/pilots/config/").text.partition("\n")[2]
    block = add(api, "blocks", site=site["id"], starts=later(2), minutes=60, reason="Power")
    assert not block["enforced"] and block["drain"]
    assert requested(api, site, queue) == [[True, False, False]] * 2

    busy = pilot("p", 40 * 3600, now=int(time.time()), Cpus=0)
    poll(site, [*jobs(8, MaxRuntime=600), *jobs(80, cluster=2)], busy)
    assert read(api, "demand")["sites"] == [{"site": "A", "jobs": 8, "pilots": 1}]
    asked = {"user": "alice", "cpus": 1, "memory_mb": 100, "disk_mb": 1}
    assert read(api, "jobs/try", at=later(1), **asked)["reason"] == "downtime"

    api.delete(f"/api/v1/blocks/{block['id']}/")
    assert requested(api, site, queue) == [[True] * 3] * 2
    assert api.get("/api/v1/pilots/config/").text.partition("\n")[2] == before and read(api, "pending")["count"] == 0


def test_a_sites_page_says_who_could_run_on_a_day(api, client, viewer):
    site, day = published_site(api, "A", denied_users=["eve"]), timezone.now().date() + timedelta(days=2)
    add(api, "windows", site=site["id"], tier="restricted", starts=f"{day}T08:00Z", ends=f"{day}T12:00Z", reason="x")
    add(api, "blocks", site=site["id"], starts=f"{day}T20:00Z", minutes=600, reason="x")
    add(api, "blocks", user="bob", minutes=9000, reason="x")

    periods = read(api, f"{site['route']}/access", day=day, user="alice")["periods"]
    assert [(each["starts"][11:16], each["answer"]) for each in periods] == [
        ("00:00", "yes"),
        ("08:00", "some jobs"),
        ("12:00", "yes"),
        ("20:00", "paused"),
    ]
    assert (periods[0]["banned_users"], periods[0]["classes"][0]["denied_users"]) == (["bob"], ["eve"])
    assert read(api, f"{site['route']}/access", day="2020-01-01")["periods"][0]["revision"] is None
    client.force_login(viewer)
    assert "Restricted to jobs with" in client.get(f"/sites/{site['id']}/access/", {"day": str(day)}).text


def test_a_downtime_whose_start_has_passed_is_not_taken_for_a_block_now(api):
    response = post(api, "blocks", site=published_site(api, "A")["id"], starts=later(-8), minutes=60, reason="x")
    assert "has passed" in response.json()["starts"][0]


def test_the_downtime_of_one_machine_leaves_the_sites_demand(api):
    site, busy = published_site(api, "A"), pilot("p", 40 * 3600, now=int(time.time()), Cpus=0)
    poll(site, [], busy)
    add(api, "blocks", machine="p", starts=later(2), minutes=60, reason="Disk")
    poll(site, jobs(80), busy)
    assert read(api, "demand")["pilots"] == 10


def test_a_job_is_tried_at_a_past_time_under_the_blocks_of_that_time(api):
    site = published_site(api, "A", tier="restricted")
    block, then = add(api, "blocks", site=site["id"], minutes=60, reason="x"), timezone.now().isoformat()
    api.delete(f"/api/v1/blocks/{block['id']}/")
    poll(site, [])
    asked = {"user": "alice", "cpus": 1, "memory_mb": 100, "disk_mb": 1}
    assert read(api, "jobs/try", at=then, attributes="+IsProduction = true", **asked)["reason"] == "blocked"
    assert read(api, "jobs/try", at=later(-5), **asked)["verdict"] == "matches"


def test_a_gap_between_the_clocks_changes_no_window(api):
    site = published_site(api, "A")
    window(api, site)
    store_poll([slot("n")], clock_gap=30)
    assert not read(api, f"{site['route']}/preview")["changed"]
