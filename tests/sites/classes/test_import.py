"""Importing a factory's sites, and its entries standing in for pilots."""

import pytest

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.models import Revision
from poolpolicy.management.policy import import_files
from sites.models import FactoryEntry, Site
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.classes.factories import GPU, entry, factory, imported, send
from tests.sites.services.everyday.people import person
from tests.stored import change, publish, read, store_poll

MIXED = [entry("a1"), entry("a2", site="a"), entry("a_big", cpus=32, memory=131072), entry("a_gpu", **GPU)]


def site(api, name="A"):
    return next(each for each in read(api, "sites")["results"] if each["name"] == name)


def classes(api, name="A"):
    return {each["name"]: each["entries"] for each in site(api, name)["classes"]}


def test_sites_become_drafts_with_a_class_where_their_entries_differ(api):
    others = [entry("b", "B"), entry("off", "C", enabled=False), entry("lost", None), entry("odd", "$(X)")]
    done = imported(api, *MIXED, *others)

    assert (done["sites"], done["entries"]) == (["A", "B"], 5)
    reasons = {each["name"]: each["reason"] for each in done["skipped"]}
    assert "not enabled" in reasons.pop("off") and "GLIDEIN_Site" in reasons.pop("lost") and list(reasons) == ["odd"]
    assert (classes(api), classes(api, "B")) == ({"32c-128GB": ["a_big"], "gpu": ["a_gpu"]}, {})
    assert not Revision.objects.exists()


def test_a_dry_run_says_the_same_and_stores_nothing(api):
    dry = imported(api, *MIXED, query="dry_run=true")
    assert not Site.objects.exists() and not Entry.objects.exists()
    assert dry | {"dry_run": False} == imported(api, *MIXED)


def test_a_vo_is_matched_whole_in_any_letter_case(api):
    entries = [entry("a"), entry("b", "B", GLIDEIN_Supported_VOs="CMSGPU"), entry("c", "C", GLIDEIN_Supported_VOs=None)]
    done = imported(api, *entries, query="vo=cms")
    assert done["sites"] == ["A"] and "CMSGPU" in done["skipped"][0]["reason"]
    assert imported(api, *entries, query="vo=CMS,CMSGPU")["sites"] == ["A", "B"]


def test_a_second_import_changes_nothing_and_edits_stay(api):
    imported(api, *MIXED)
    kept = [each | {"name": "cards", "overrides": {"tier": "restricted"}} for each in site(api)["classes"][1:]]
    edited = change(api, f"sites/{site(api)['id']}", name="Renamed", denied_users=["eve"], classes=kept)
    entries = Entry.objects.count()

    assert imported(api, *MIXED)["sites"] == ["Renamed"]
    assert (read(api, "sites")["results"], Entry.objects.count()) == ([edited], entries)

    imported(api, entry("a_gpu2", **GPU), entry("a_big2", cpus=32, memory=131072), entry("a1", enabled=False))
    assert classes(api, "Renamed") == {"cards": ["a_gpu", "a_gpu2"]}
    assert "a1" not in [each["name"] for each in read(api, "entries", site=edited["id"])["results"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (factory(*MIXED)[:-9], "not well-formed"),
        ("", "not well-formed"),
        ('<?xml version="1.0" encoding="nothing"?><a/>', "not well-formed"),
        (f'<!DOCTYPE g [<!ENTITY a "b">]><glidein>{entry("a")}&a;</glidein>', "entities"),
        ("<frontend/>", "no <entry>"),
        (factory(*(f'<entry name="e{number}"/>' for number in range(10_001))), "10,000"),
        (factory(entry("a")) + " " * 9_000_000, "limit"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_nothing_stored(api, text, words):
    response = send(api, text)
    assert response.status_code in (400, 413) and words in response.text
    assert not Site.objects.exists() and not FactoryEntry.objects.exists()


@pytest.mark.parametrize(
    "saved", [lambda text: text.encode("utf-16"), lambda text: text.encode("utf-8-sig"), "\r\n\n{}".format]
)
def test_a_file_as_an_editor_saves_it_gives_the_same(api, saved):
    assert send(api, saved(factory(*MIXED))).json()["entries"] == 4


def test_only_a_coordinator_of_the_whole_pool_imports(db):
    assert send(person("vic", "viewer"), factory(*MIXED)).status_code == 403


def answers(api, queue, slots=()):
    store_poll([slot("n", site="Other", cpus=1, memory=100), *slots], queue)
    return [(job["verdict"], job["reason"]) for job in read(api, "jobs")["results"]]


def test_entries_stand_in_for_pilots_once_the_site_is_published(api):
    imported(api, entry("a", OpSysAndVer="EL9"))
    fits = jobs(
        16, 1000, Requirements="TARGET.HasCvmfs && TARGET.Disk >= RequestDisk && TARGET.Memory >= RequestMemory"
    )
    assert answers(api, fits)[0][0] == "never"

    publish(api, site(api))
    refused = [
        *jobs(1, 16001, cluster=2),
        *jobs(1, cluster=3, RequestGPUs=1),
        *jobs(1, cluster=4, Requirements='TARGET.OpSysAndVer == "EL7"'),
    ]
    found = answers(api, fits + refused)
    assert found[0] == ("waiting", "no_pilots") and [verdict for verdict, _ in found[16:]] == ["never"] * 3
    assert "counts as met" in read(api, "jobs")["results"][0]["message"]
    assert read(api, "demand")["sites"] == [{"site": "A", "jobs": 16, "pilots": 2}]
    assert read(api, "capacity")["idle_cores"] == 1 and read(api, "slots")["count"] == 1

    # A real pilot of the entry says more than the entry does.
    real = pilot("p", 3600, GLIDEIN_Entry_Name='"a"')
    assert answers(api, fits, [real])[0][0] == "never"


def test_a_stand_in_has_the_policy_of_its_class(api):
    imported(api, entry("a"), entry("a_gpu", cpus="auto", memory="", GLIDEIN_Resource_Slots="GPUs"))
    overrides = {"allowed_users": ["bob@lab"], "extra_start": "MY.HasCuda"}
    publish(api, change(api, f"sites/{site(api)['id']}", classes=[site(api)["classes"][0] | {"overrides": overrides}]))
    queue = [*jobs(1, RequestGPUs=4), *jobs(1, 99000, "bob", 2, RequestGPUs=4, RequestCpus=64)]
    assert answers(api, queue) == [("never", "gpus"), ("waiting", "no_pilots")]


def test_the_command_reads_several_files(db, tmp_path, capsys):
    for name in "ab":
        (tmp_path / name).write_text(factory(entry(name, name.upper())))
    import_files(files=[str(tmp_path / name) for name in "ab"], vo="", dry_run=False, account=None)
    assert "Entries taken: 2, of 2 sites" in capsys.readouterr().out
    assert Site.objects.count() == 2


def test_a_stand_in_is_in_any_class_that_its_pilots_may_be_in_and_keeps_what_a_clause_asks_of_the_job(api):
    imported(api, entry("a", memory=""))
    classes = [{"name": "big", "min_memory_mb": 99_000, "overrides": {"job_max_memory_mb": None}}]
    clause = 'MY.HasCuda && HasCvmfs && TARGET.Project == "dune"'
    publish(api, change(api, f"sites/{site(api)['id']}", job_max_memory_mb=4000, extra_start=clause, classes=classes))
    queue = [*jobs(1, 50_000, Project='"dune"'), *jobs(1, 1000, cluster=2, Project='"other"')]
    assert [verdict for verdict, _ in answers(api, queue, [slot("fixed", memory=500)])] == ["waiting", "never"]
