import gc
import weakref

import pytest
from django.utils import timezone

from jobs.services import results
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import Failure
from poolpolicy.core.condor.matching.evaluation import select
from poolpolicy.core.condor.matching.side import Side
from tests.jobs.ads import jobs, pilot, slot
from tests.stored import add, read, store_poll


@pytest.fixture
def polled(db):
    queue = jobs(5, 4000) + jobs(3, 99000, owner="bob", cluster=2)
    store_poll([slot("a", 4), slot("b", 4, site="B", HasX="true")], queue)


def test_before_the_first_poll_nothing_is_claimed_to_be_complete(api):
    assert read(api, "jobs")["count"] == 0
    assert (read(api, "capacity")["complete"], read(api, "capacity")["as_of"]) == (False, None)


def test_jobs_are_filtered_by_owner_verdict_site_and_id(api, polled):
    counts = [
        read(api, "jobs", **query)["count"] for query in ({"owner": "bob"}, {"verdict": "matches"}, {"site": "B"})
    ]
    assert counts == [3, 5, 5]
    assert [job["verdict"] for job in read(api, "jobs", job_id="2.1")["results"]] == ["never"]
    assert api.get("/api/v1/jobs/?verdict=nope").status_code == 400


def test_capacity_follows_its_constraints(api, polled):
    assert read(api, "capacity")["usable_cores"] == 5
    assert read(api, "capacity", site="B")["idle_cores"] == 4
    assert read(api, "capacity", job_constraint='regexp("^b", Owner)')["stranded"]["memory"] == 8
    assert [site["name"] for site in read(api, "capacity", slot_constraint="HasX")["sites"]] == ["B"]


def test_capacity_is_incomplete_while_a_schedd_or_the_collector_is_silent(api, polled):
    assert read(api, "capacity")["complete"]
    store_poll(collector="", failures=(Failure("collector", "cm", "Down."),))
    assert (read(api, "capacity")["complete"], read(api, "capacity")["idle_cores"]) == (False, 8)


NESTED = "size(" + "evalInEachContext(" * 12 + "1" + ", {[], [], [], [], [], [], [], [], [], []})" * 12 + ") > 0"
DOUBLING = "[" + "; ".join(f"a{n} = a{n + 1} + a{n + 1}" for n in range(60)) + "; a60 = 1].a0 > 0"


@pytest.mark.parametrize(
    "text", ["Owner ==", "true] junk", "x" * 4001, "(" * 500 + "1" + ")" * 500, NESTED, DOUBLING], ids=len
)
def test_a_bad_or_endless_constraint_is_refused(api, polled, text):
    response = api.get("/api/v1/capacity/", {"job_constraint": text})
    assert (response.status_code, list(response.json())) == (400, ["job_constraint"])


def test_a_saved_view_offers_a_constraint_for_the_glideins_that_it_can_use(api):
    now = int(timezone.now().timestamp())
    pool = [
        pilot("usable", 9000, now=now),
        pilot("small", 9000, now=now, memory=2000),
        pilot("short", 2000, now=now),
        pilot("retiring", 9000, now=now, GLIDEIN_ToRetire=now - 1),
    ]
    store_poll(pool, jobs(2, 3000, MaxRuntime=7200) + jobs(1, 100, owner="bob", cluster=2))
    view = add(api, "views", name="Alice", job_constraint='Owner == "alice"')
    capacity = read(api, f"views/{view['id']}/capacity")
    assert capacity["usable_cores"] == 2
    assert select(Side(AdTable.from_ads(pool), now), capacity["usable_constraint"]).tolist() == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    "query", ["verdict=held", "job_id=99.0", "site=nowhere", "owner=nobody", "sort=verdict&schedd=x"]
)
def test_a_filter_that_finds_no_job_says_so(client, viewer, polled, query):
    client.force_login(viewer)
    assert "No idle or held job fits" in client.get(f"/jobs/?{query}").text


def test_old_polls_do_not_stay_in_memory(api):
    site, opened = add(api, "sites", name="A"), []
    for _ in range(6):
        store_poll([slot("a")], jobs())
        read(api, "capacity"), read(api, f"sites/{site['id']}/rollout"), read(api, "pairs")
        opened.append(weakref.ref(results.latest().pool))
    gc.collect()
    assert [pool() for pool in opened[:4]] == [None] * 4


def test_a_backslash_in_a_constraint_means_what_it_does_to_condor_status(api):
    store_poll([slot("g1", cpus=3), slot("gd", cpus=4)])
    assert read(api, "capacity", slot_constraint=r'regexp("^g\d+", Machine)')["idle_cores"] == 3


def test_a_queued_job_and_the_same_one_tried_get_the_same_answer_for_each_site(api):
    store_poll([slot("a", memory=3072), slot("b", memory=2048, site="B")], jobs(1, 4096))
    request = {"user": "alice", "cpus": 1, "memory_mb": "4 gb", "disk_mb": 1024}

    queued = read(api, "jobs/one", schedd="submit", job_id="1.0")
    assert queued == read(api, "jobs/try", **request)
    assert (queued["verdict"], queued["changes"]) == ("never", ["Lower `request_memory` to 3 GB."])
    assert {site["name"]: list(site["causes"]) for site in queued["sites"]} == {"A": ["memory"], "B": ["memory"]}
    assert api.get("/api/v1/jobs/one/", {"schedd": "other", "job_id": "1.0"}).status_code == 404
    for bad in ({"memory_mb": "much"}, {"gpu": 1}):
        refused = api.get("/api/v1/jobs/try/", request | bad)
        assert (refused.status_code, list(refused.json())) == (400, list(bad))
