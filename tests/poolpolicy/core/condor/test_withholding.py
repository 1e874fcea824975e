"""Secrets in ads are never stored, and an ad that is too large hides no other."""

import io
import zipfile

import htcondor2
import pytest
from django.utils import timezone

from jobs.services.results import analyse_snapshot
from poolpolicy.core.condor.ads.live_ads import table_of
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.ads.withholding import storable
from poolpolicy.core.condor.classads.literals import quote, string_of
from poolpolicy.core.condor.daemons import calls, oversized
from poolpolicy.core.condor.daemons.client import read_pool
from poolpolicy.core.pool import polling
from sites.nodes.slots import Slots
from tests.bench.pool import HELD
from tests.bench.waiting import wait_for
from tests.jobs.ads import slot
from tests.jobs.analysed import analyse
from tests.stored import read

HUGE = f'+Huge = "{"x" * 12_000_000}"'


@pytest.fixture(scope="module")
def shared_pool(make_module_pool):
    pool = make_module_pool()
    pool.add_node("n1", config='START = TARGET.Owner != "picky" || regexp("wanted", TARGET.Args)')
    return pool


@pytest.fixture
def pool(shared_pool, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "/dev/null")
    yield shared_pool
    shared_pool.run("condor_rm", "-all", check=False)
    wait_for(lambda: not shared_pool.run("condor_q", "-allusers", "-af", "ClusterId").stdout, "an empty queue")


def poll(pool):
    snapshot = polling.store(read_pool([pool.address], timeout=60), timezone.now())
    analyse_snapshot(snapshot.token)
    return snapshot


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Failed: https://ann:hunter2@host/a, twice", "Failed: https://***@host/a, twice"),
        ("https://hunter2@host/a,s3://k:hun/t@r2@host/b,in.dat", "https://***@host/a,s3://***@host/b,in.dat"),
        ('https://ann:hun"ter2@host:8443/a', "https://***@host:8443/a"),
        ("osdf://host/a?authz=hunter2&x=1,https://host/b", "osdf://host/a?***,https://host/b"),
        ("Authorization: Bearer hunter2hunter2 failed", "Authorization: Bearer *** failed"),
        ("token eyJhbGciOiJI.eyJzdWIi.hunter2 expired", "token *** expired"),
        ("execute 'a' with arguments -p hunter2: (errno=2: 'No')", "execute 'a' with arguments ***: (errno=2: 'No')"),
        *((text, text) for text in ("docker://ubuntu:24.04@sha256:ab12", "https://host:8443/ann@lab/a", "ann@lab")),
    ],
)
def test_a_secret_is_starred_and_the_rest_of_the_text_stays(text, kept):
    assert string_of(storable("HoldReason", quote(text))) == kept


@pytest.mark.parametrize("name", ["Args", "arguments", "MATCH_EXP_Args", "slot1_Env", "PreEnvironment", "JavaVMArgs"])
def test_every_copy_of_the_arguments_or_environment_is_withheld(name):
    assert "hunter2" not in storable(name, '"hunter2"')
    assert storable("Conda_env", '"py311"') == '"py311"'


def test_a_viewer_finds_no_secret_of_a_real_job(pool, api, viewer, client):
    lines = "arguments = --password hunter2\nenvironment = KEY=hunter2\n"
    unrunnable = pool.submit("ann", f"{lines}executable = /no/such/program")
    held = pool.submit("ann", f"{lines}requirements = false")
    pool.run("condor_hold", "-reason", "Cannot fetch https://ann:hunter2@host/input", held)
    pool.submit("ann", f"{lines}requirements = false")
    pool.wait_for_status(unrunnable, HELD)

    snapshot = poll(pool)

    stored = zipfile.ZipFile(io.BytesIO(snapshot.jobs))
    assert [name for name in stored.namelist() if b"hunter2" in stored.read(name)] == []
    client.force_login(viewer)
    page = client.get("/jobs/one/", {"schedd": pool.machine("cm"), "job_id": held}).text
    assert "https://***@host/input" in page and "hunter2" not in page
    assert read(api, "capacity")["unplaced_jobs"] == 1
    assert read(api, "capacity", job_constraint='regexp("hunter2", Args)')["unplaced_jobs"] == 0


def test_a_match_that_depends_on_the_arguments_is_unknown_and_not_never(pool, api):
    pool.submit("picky", "arguments = 3600 wanted\nconcurrency_limits = none:1000000000")
    poll(pool)
    assert [job["verdict"] for job in read(api, "jobs")["results"]] == ["unknown"]


def test_a_job_with_an_attribute_of_12_mb_hides_no_other(pool, api):
    pool.submit("ann", "requirements = false", count=3)
    submitted = pool.try_submit("bob", f"requirements = false\n{HUGE}")
    if "Failed to commit" in submitted.stderr:
        pytest.skip("This HTCondor refuses such a job at submit, as 25.14 does.")
    huge = submitted.stdout.split()[0]
    pool.submit("bob", "requirements = false", count=2)
    pool.submit("cat", "requirements = false")

    poll(pool)

    jobs = read(api, "jobs")["results"]
    # Whether the bindings can fetch it depends on how the reply is cut into packets.
    assert [job for job in jobs if job["verdict"] != "never" and "too large to fetch" not in job["message"]] == []
    assert {job["job_id"] for job in jobs if job["verdict"] != "never"} <= {huge}
    assert (len(jobs), read(api, "capacity")["complete"]) == (7, True)


def test_many_such_jobs_cost_few_requests_and_spoil_only_their_owners(pool, monkeypatch):
    monkeypatch.setattr(oversized, "MAX_FAILURES_WITHIN_OWNERS", 4)
    for owner, size, count in (("ann", 0, 2), ("bob", 1, 200), ("bob", 0, 2), ("Bob", 0, 2), ("cat", 0, 1)):
        pool.submit(owner, f"requirements = false\n+Oversized = {size}", count=count)
    schedd, asked = calls._schedd(pool.ads("condor_status", "-schedd")[0]["MyAddress"]), []

    def query(constraint, **options):
        asked.append(constraint)
        if any(job.get("Oversized") for job in schedd.query(constraint, **options)):
            raise htcondor2.HTCondorException("Failed to fetch ads from schedd")
        return schedd.query(constraint, **options)

    jobs = table_of(oversized.PageReader(query).read("true"))

    assert sorted(jobs.strings("Owner")[jobs.has("Cmd")]) == ["Bob", "Bob", "ann", "ann", "bob", "bob", "cat"]
    assert (len(jobs), len(asked) < 20) == (207, True)
    assert analyse(Slots(AdTable.from_ads([slot("n1")])), jobs, 0).verdict_counts()["unknown"] == 200
