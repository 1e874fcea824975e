"""Usage and budgets, from polls at known times."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from jobs.services.usage import record_usage
from poolpolicy.core.pool import snapshots
from sites.services.polls.current_slots import current_slots
from sites.services.windows import end_spent_windows
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import in_force, published_site
from tests.stored import add, change, later, read, store_poll

NOON = datetime(2026, 1, 30, 12, tzinfo=UTC)


def running(number, user, cpus, activity="Busy", **attributes):
    """Returns a dynamic slot of the node n, and its job."""
    job_id = {"GlobalJobId": f'"submit#{number}.0#1"'}
    piece = {
        "Name": f'"slot1_{number}@n"',
        "PartitionableSlot": "false",
        "DynamicSlot": "true",
        "GPUs": attributes.pop("GPUs", 0),
    }
    claim = {"State": '"Claimed"', "Activity": f'"{activity}"', "RemoteUser": f'"{user}@lab"', "JobStart": 1}
    return slot("n", cpus, **piece, **claim, **job_id), jobs(
        1, owner=user, cluster=number, JobStatus=2, **job_id, **attributes
    )[0]


WORK = [
    running(1, "ana", 4, GPUs=1, ProjectName='"=dune"', IsProduction="true", AcctGroup='"physics"'),
    running(2, "ben", 2, x509UserProxyVOName='"cms"'),
    running(3, "cy", 1, "Suspended"),
]


@pytest.fixture(autouse=True)
def hourly_polls(settings):
    settings.POLL_SECONDS = 3600


def poll(at):
    slots, queue = zip(*WORK, strict=True)
    store_poll([slot("n", 10, Cpus=3), *slots], queue, at=at)
    record_usage(current_slots(), snapshots.latest())
    end_spent_windows()


def usage(api, by, first="2026-01-01", last="2026-02-28", **only):
    return read(api, "usage", by=by, to=last, **{"from": first}, **only)


def test_hours_are_kept_by_every_key_and_a_suspended_job_uses_none(api, client, viewer):
    for hours in range(3):
        poll(NOON + timedelta(hours=hours))
    assert usage(api, "site")["results"] == [
        {"site": "A", "core_hours": 12, "gpu_hours": 2, "provisioned_core_hours": 20}
    ]
    assert usage(api, "user,project,vo,accounting_group")["results"] == [
        {
            "user": "ana@lab",
            "project": "=dune",
            "vo": "",
            "accounting_group": "physics",
            "core_hours": 8,
            "gpu_hours": 2,
        },
        {"user": "ben@lab", "project": "", "vo": "cms", "accounting_group": "", "core_hours": 4, "gpu_hours": 0},
    ]
    assert usage(api, "day", vo="cms")["results"] == [{"day": "2026-01-30", "core_hours": 4, "gpu_hours": 0}]
    client.force_login(viewer)
    page = {"by": "project", "first": "30 Jan 2026", "last": "2026/1/30"}
    assert "=dune" in client.get("/usage/", page).text
    assert b'"\'=dune",8.0,2.0' in client.get("/usage/", page | {"export": "csv"}).getvalue()
    assert 'poolpolicy_core_hours_total{site="A"} 12.0' in api.get("/metrics").text


def test_unseen_time_is_missing_and_no_poll_counts_twice(api):
    for hours in (0, 1, 1, 0.5, 1, 2, 8, 9):
        poll(NOON + timedelta(hours=hours))
    found = usage(api, "", "2026-01-30", "2026-01-30")
    assert (found["results"][0]["core_hours"], found["coverage"]) == (18, 3 / 24)


def test_days_and_months_agree_across_midnight_and_the_end_of_a_month(api):
    for hours in range(1, 63, 2):
        poll(NOON + timedelta(hours=hours))
    assert [row["core_hours"] / 6 for row in usage(api, "day")["results"]] == [11, 24, 24, 1]
    assert [(row["month"], row["core_hours"] / 6) for row in usage(api, "month")["results"]] == [
        ("2026-01", 35),
        ("2026-02", 25),
    ]
    assert usage(api, "user", "2026-01-31", "2026-02-01")["results"][0]["core_hours"] == 4 * 48


def test_a_day_with_too_many_rows_keeps_all_of_its_hours(api, monkeypatch):
    monkeypatch.setattr("jobs.services.usage.MAX_ROWS_OF_A_DAY", 1)
    poll(NOON), poll(NOON + timedelta(hours=1))
    assert {row["user"]: row["core_hours"] for row in usage(api, "user")["results"]} == {"ana@lab": 4, "(other)": 2}


def test_a_budget_counts_qualifying_jobs_ends_its_window_and_shows_the_overrun(api):
    site, now = published_site(api, "A"), timezone.now()
    fields = {"site": site["id"], "tier": "restricted", "starts": later(-9), "ends": later(9), "reason": "x"}
    route = f"windows/{add(api, 'windows', core_hours=7, **fields)['id']}"
    poll(now - timedelta(hours=3)), poll(now - timedelta(hours=2))
    assert (read(api, route)["state"], read(api, route)["core_hours_used"]) == ("active", 4)

    poll(now - timedelta(hours=1)), poll(now)
    assert (read(api, route)["state"], read(api, route)["core_hours_overrun"], in_force(site).windows) == (
        "spent",
        5,
        (),
    )
    assert change(api, route, core_hours=100)["state"] == "active" and in_force(site).windows


@pytest.mark.parametrize(
    "query", [{"by": "colour"}, {"from": "2026-02-02", "to": "2026-02-01"}, {"from": "0001-01-01"}]
)
def test_a_bad_question_is_refused(api, query):
    assert api.get("/api/v1/usage/", query).status_code == 400
