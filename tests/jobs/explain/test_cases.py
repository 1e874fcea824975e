"""Dumps of situations from public reports. Their expectations are model-labelled, most from what real daemons did."""

import json
from pathlib import Path

import pytest

from jobs.explain import explain
from poolpolicy.core.condor.ads.dumps import DumpError
from tests.jobs.ads import NOW, jobs, slot

CASES = Path(__file__).with_name("cases")


def answer(capsys, folder, now=NOW, **files):
    explain(slots_file=folder / "slots.ads", jobs_file=folder / "jobs.ads", now=now, as_json=True, **files)
    return json.loads(capsys.readouterr().out)


def dump(path, ads):
    path.write_text("".join("".join(f"{name} = {value}\n" for name, value in ad.items()) + "\n" for ad in ads))
    return path


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_a_reported_situation_gets_its_right_answer(case, capsys):
    expected = json.loads((case / "expected.json").read_text())
    found = answer(capsys, case, expected["now"])

    by_id = {job["job_id"]: job for job in found["jobs"]}
    for job_id, wanted in expected["jobs"].items():
        message = by_id[job_id]["message"]
        assert by_id[job_id]["verdict"] == wanted["verdict"]
        assert [word for word in wanted["must_mention"] if word not in message] == []
        assert [word for word in wanted["must_not_mention"] if word.lower() in message.lower()] == []
    assert found["capacity"].items() >= expected.get("capacity", {}).items()


GROUP = {"Name": '"group_a"', "IsAccountingGroup": "true", "Priority": 500, "SurplusPolicy": '"no"'}
GROUP |= {"EffectiveQuota": 4, "WeightedResourcesUsed": 4}
NUMBERED = {f"{name}1": value for name, value in GROUP.items()} | {"NumSubmittors": 1}


@pytest.mark.parametrize("ad", [GROUP, GROUP | {"MyType": '"Accounting"'}, NUMBERED], ids=["25", "collector", "23"])
def test_quotas_are_read_from_each_form_of_accounting_file_and_said_to_be_unknown_without(ad, tmp_path, capsys):
    dump(tmp_path / "slots.ads", [slot("a")])
    dump(tmp_path / "jobs.ads", jobs(3, AccountingGroup='"group_a.alice"'))

    found = answer(capsys, tmp_path, accounting_file=dump(tmp_path / "accounting", [ad]))
    assert (found["jobs"][0]["reason"], found["capacity"]["limited_jobs"]) == ("group_quota", 3)
    assert "Without `--accounting` and `--schedds`" in answer(capsys, tmp_path)["jobs"][0]["message"]


def test_limits_of_schedds_and_of_their_users_are_read_from_one_file(tmp_path, capsys):
    dump(tmp_path / "slots.ads", [slot("a")])
    queue = jobs(JobStatus=2) + jobs(2, cluster=2) + jobs(9, owner="bob", cluster=3)
    dump(tmp_path / "jobs.ads", [job | {"GlobalJobId": '"submit#1.0#1"'} for job in queue])
    schedd = {"MyType": '"Scheduler"', "Name": '"submit"', "MaxJobsRunning": 4, "TotalRunningJobs": 1}
    user = {"MyType": '"Owner"', "User": '"alice@lab"', "MaxJobsRunning": 1}

    found = answer(capsys, tmp_path, schedds_file=dump(tmp_path / "schedds", [schedd, user]))
    assert "alice@lab runs 1 job on submit, and may run 1 there" in found["jobs"][0]["message"]
    assert (found["capacity"]["usable_cores"], found["capacity"]["limited_jobs"]) == (3, 8)
    with pytest.raises(DumpError, match="no schedd ads"):
        answer(capsys, tmp_path, schedds_file=tmp_path / "slots.ads")
    with pytest.raises(DumpError, match="no accounting ads"):
        answer(capsys, tmp_path, accounting_file=tmp_path / "schedds")


@pytest.mark.parametrize("name", ["Requirements", "Cpus", "Memory"])
def test_a_slot_without_a_basic_attribute_leaves_every_job_unknown_that_no_other_slot_takes(name, tmp_path, capsys):
    partial = {key: value for key, value in slot("a", memory=64000).items() if key != name}
    dump(tmp_path / "slots.ads", [partial, slot("b")])
    dump(tmp_path / "jobs.ads", jobs() + jobs(1, 32000, cluster=2))

    found = answer(capsys, tmp_path)
    assert [job["verdict"] for job in found["jobs"]] == ["matches", "unknown"]
    assert f"lacks {name} for 1 of 2 slots" in found["jobs"][1]["message"]
    assert (found["capacity"]["unknown_jobs"], found["capacity"]["complete"]) == (1, False)


@pytest.mark.parametrize(("file", "name"), [("slots", "Memory"), ("jobs", "RequestMemory"), ("jobs", "JobStatus")])
def test_numbers_in_quotes_are_an_error_that_names_the_attribute(file, name, tmp_path, capsys):
    ads = {
        "slots": {"Name": "slot1@a", "State": "Unclaimed", "Cpus": 1, "Memory": 100, "Requirements": True},
        "jobs": {"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "RequestMemory": 10, "Requirements": True},
    }
    ads[file][name] = str(ads[file][name])
    for kind, ad in ads.items():
        (tmp_path / f"{kind}.ads").write_text(json.dumps([ad]))
    with pytest.raises(DumpError, match=rf'{file}.ads, line 1: {name} is "[0-9]+", in quotes'):
        answer(capsys, tmp_path)
