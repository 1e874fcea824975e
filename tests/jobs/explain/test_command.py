"""`explain`, run as a user runs it, on dumps of a real four-node pool."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.jobs.explain.test_dumps import SMALL_POOL

SLOTS, JOBS = SMALL_POOL / "condor_status.long", SMALL_POOL / "condor_q.long"


def explain(*options, slots=SLOTS, jobs=JOBS, python=()):
    command = [sys.executable, *python, "-m", "poolpolicy", "explain", "--slots", slots, "--jobs", jobs, *options]
    return subprocess.run(command, capture_output=True, text=True)


def answer(*options, **files):
    result = explain("--json", *options, **files)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_each_idle_or_held_job_gets_the_same_verdict_from_either_format():
    found = answer()
    from_json = answer(slots=SLOTS.with_suffix(".json"), jobs=JOBS.with_suffix(".json"))

    verdicts = {job["job_id"]: job["verdict"] for job in found["jobs"]}
    assert verdicts == {"7.0": "waiting", "12.0": "held"} | dict.fromkeys(["8.0", "9.0", "10.0", "11.0"], "never")
    assert set(found["jobs"][0]) == {
        "job_id",
        "schedd",
        "owner",
        "person",
        "free_slots",
        "verdict",
        "reason",
        "message",
    }
    assert {job["job_id"]: job["verdict"] for job in from_json["jobs"]} == verdicts
    assert found["capacity"]["complete"] is True


def test_a_terminal_shows_each_step_and_is_left_clean():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "poolpolicy", "explain", "--json", "--slots", SLOTS, "--jobs", JOBS]
    output = subprocess.check_output(command, stderr=terminal)
    steps = os.read(screen, 4096).decode().split("\r\033[K")
    os.close(screen), os.close(terminal)

    assert [step.split()[0] for step in steps if step] == ["Reading", "Matching", "Explaining"]
    assert steps[-1] == ""
    assert json.loads(output) == answer()


def test_the_clock_is_the_dumps_unless_one_is_given(tmp_path):
    slots, jobs = tmp_path / "slots", tmp_path / "jobs"
    slots.write_text(
        'Name = "slot1@a"\nState = "Unclaimed"\nCpus = 1\nMemory = 100\nDisk = 100\nLastHeardFrom = 1000000000\n'
        "Requirements = time() < 1000000100\n"
    )
    jobs.write_text("ClusterId = 1\nProcId = 0\nJobStatus = 1\nRequirements = true\nServerTime = 1000000020\n")

    at_the_dump, later = answer(slots=slots, jobs=jobs), answer("--now", "1000000200", slots=slots, jobs=jobs)

    assert (at_the_dump["capacity"]["as_of"], at_the_dump["jobs"][0]["free_slots"]) == ("2001-09-09T01:47:00Z", 1)
    assert (later["capacity"]["as_of"], later["jobs"][0]["free_slots"]) == ("2001-09-09T01:50:00Z", 0)


def test_one_node_with_a_fast_clock_does_not_set_the_time(tmp_path):
    slots, jobs = tmp_path / "slots", tmp_path / "jobs"
    clocks = [1000000000, 1000000020, 1000028800]
    slots.write_text("".join(f'Name = "slot1@n{c}"\nState = "Unclaimed"\nMyCurrentTime = {c}\n\n' for c in clocks))
    jobs.write_text("")
    assert answer(slots=slots, jobs=jobs)["capacity"]["as_of"] == "2001-09-09T01:47:00Z"


def test_people_get_causes_and_cores_without_django_being_loaded():
    result = explain(python=["-X", "importtime"])

    assert result.stdout.startswith("6 idle or held jobs")
    for expected in ("VERDICT", "Job 12.0: Held: submitted on hold", "USABLE", "Whole pool"):
        assert expected in result.stdout
    assert "django" not in result.stderr


def test_an_empty_queue_strands_every_idle_core(tmp_path):
    (tmp_path / "jobs").touch()

    found = answer(jobs=tmp_path / "jobs")

    assert found["jobs"] == []
    assert found["capacity"]["stranded"]["no_demand"] == found["capacity"]["idle_cores"] > 0


def test_an_empty_slot_file_is_pointed_out(tmp_path):
    (tmp_path / "slots").touch()

    result = explain("--json", slots=tmp_path / "slots")

    assert "slots is empty" in result.stderr
    assert json.loads(result.stdout)["capacity"]["unplaced_jobs"] == 5


@pytest.mark.parametrize(
    ("text", "cause"), [(None, ": No such file"), ('Name = "a"\nStart = (a &&\n', ", line 2: The value of Start")]
)
def test_bad_input_is_one_line_and_exit_status_1(tmp_path, text, cause):
    slots = tmp_path / "slots"
    if text:
        slots.write_text(text)

    result = explain("--json", slots=slots)

    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert line.startswith(f"{slots}{cause}")


def test_ads_recorded_from_htcondor_25_get_the_verdicts_that_its_negotiator_bore_out():
    """The three nodes ran our files on 25.14.1, and none of these jobs started."""
    recorded = SMALL_POOL.with_name("pool_25")
    found = answer(slots=recorded / "condor_status.long", jobs=recorded / "condor_q.long")

    assert {job["job_id"]: (job["verdict"], job["reason"]) for job in found["jobs"]} == {
        "4.0": ("waiting", "busy"),
        "5.0": ("never", "policy"),
        "6.0": ("never", "policy"),
        "7.0": ("never", "memory"),
        "8.0": ("waiting", "cpus"),
        "9.0": ("held", "held"),
    }
    assert (found["capacity"]["idle_cores"], found["capacity"]["usable_cores"]) == (3, 0)
