import json
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from poolpolicy import demo
from sites.models import Pool
from sites.qos.table import qos_cautions
from tests.jobs.ads import jobs
from tests.sites.qos.table import truth_rows
from tests.stored import add, change, read, store_poll


@pytest.fixture
def sample(api):
    return {
        qos["name"]: add(api, "qos", **qos)
        for qos in json.loads((Path(demo.__file__).parent / "qos-classes.json").read_text())
    }


@pytest.mark.slow
def test_the_check_gives_every_verdict_of_the_real_filter(api, sample):
    change(api, "pool", default_minutes=1)
    rows = truth_rows()
    for row in rows:
        answer = api.post("/api/v1/qos/check/", {name: row[name] for name in ("user", "gpu", "minutes", "qos")}).json()
        expected = (row["accepted"], row["expected_qos"] or None, row["reason"] or None)
        assert (answer["accepted"], answer["qos"], answer["reason"]) == expected, row
    assert len(rows) == 1452


def test_with_no_classes_everything_is_accepted(api):
    assert api.post("/api/v1/qos/check/", {"user": "a", "minutes": 10**6}).json()["accepted"]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"kind": "any", "min_minutes": 2879, "max_minutes": 2880, "automatic": True}, "automatic"),
        ({"min_minutes": 60, "max_minutes": 60}, "min_minutes"),
        ({"name": "CPU48"}, "name"),
        *(({"name": name}, "name") for name in ('a"', "a]]", "$(X)", "a b", "a\nb", "a\\", "-a")),
    ],
)
def test_an_unsound_class_is_refused(api, sample, fields, field):
    assert field in api.post("/api/v1/qos/", {"name": "new", "kind": "cpu", "max_minutes": 10} | fields).json()


def test_gaps_and_unusable_classes_draw_a_warning(api, sample):
    change(api, f"qos/{sample['cpu168']['id']}", min_minutes=4320)
    assert qos_cautions(Pool.load().policy()) == [
        "Nobody can use class knl: its list is empty.",
        "Gap: a CPU job over 48 h and up to 3 d is refused unless it names a class.",
    ]


def test_the_preview_shows_who_would_be_refused_or_held(api, sample):
    running = {"JobStatus": 2, "JobCurrentStartDate": 1000}
    store_poll(
        jobs=jobs(2, MaxRuntime=30 * 86400)
        + jobs(3, cluster=2, owner="bob", **running)
        + jobs(cluster=3, owner="hpcadmin", QoS='"sysadm"', **running)
        + jobs(cluster=4, JobUniverse=7, **running)
        + jobs(cluster=5, MaxWallTimeMins=600)
    )
    preview = read(api, "pool/preview")
    assert (preview["users_refused"], preview["users_held"]) == ({"alice": 2}, {"bob": 3})


def test_classes_are_published_rolled_back_and_discarded_with_the_pool(api, sample):
    add(api, "pool/publish", reason="classes")
    api.delete(f"/api/v1/qos/{sample['knl']['id']}/")
    change(api, f"qos/{sample['cpu365']['id']}", users=["other"])
    add(api, "pool/publish", reason="fewer")
    add(api, "pool/rollback", revision=1, reason="undo")
    for file in ("schedd", "slurm", "slurm-module", "sacctmgr"):
        assert "knl" in api.get("/api/v1/pool/config/", {"for": file}).text
    assert read(api, "pending")["count"] == 0
    api.delete(f"/api/v1/qos/{next(qos['id'] for qos in read(api, 'qos')['results'] if qos['name'] == 'knl')}/")
    assert "Class knl is removed." in read(api, "pending")["results"][0]["changes"]
    assert api.post("/api/v1/pool/discard/").status_code == 200
    assert (read(api, "pending")["count"], read(api, "qos")["count"]) == (0, 9)


def test_the_page_answers_whether_a_job_would_be_accepted(make_server, page):
    server = make_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "600"})
    server.sign_in(page, "viewer")
    page.goto(f"{server.url}/policy/qos/")
    expect(page.get_by_text("Nobody can use class knl")).to_be_visible()
    page.get_by_label("User").fill("longrunner")
    page.get_by_label("Time").fill("10 days")
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict")).to_contain_text("It would be accepted in cpu365")
    page.get_by_role("link", name="would be refused").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("analysis08")


def test_the_preview_holds_a_job_without_a_time_at_its_classs_maximum_and_counts_no_suspended_time(api, sample):
    now = int(time.time())
    started = {"JobStatus": 2, "JobCurrentStartDate": now - 7200}
    store_poll(
        jobs=jobs(owner="timeless", **started)
        + jobs(cluster=2, owner="resumed", MaxRuntime=3600, CumulativeSuspensionTime=5000, **started)
        + jobs(cluster=3, owner="suspended", MaxRuntime=3600, LastSuspensionTime=now - 5000, **started)
        + jobs(cluster=4, owner="late", MaxRuntime=3600, **started)
    )
    assert read(api, "pool/preview")["users_held"] == {"late": 1}
