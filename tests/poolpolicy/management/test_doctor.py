"""`doctor` needs no server, creates nothing, and names what conflicts with which feature."""

import json
import os
import subprocess
import sys

import pytest

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE


def doctor(tmp_path, *arguments):
    env = os.environ | {"POOLPOLICY_HOME": str(tmp_path / "home"), "CONDOR_CONFIG": "ONLY_ENV"}
    result = subprocess.run([sys.executable, MANAGE, "doctor", *arguments], env=env, capture_output=True, text=True)
    assert not (tmp_path / "home").exists()
    return result


def test_it_reports_answers_permissions_versions_and_conflicts(pool, tmp_path):
    nodes = {
        "plain": "",
        "a": "ASSIGN_CPU_AFFINITY = true",
        "b": "ASSIGN_CPU_AFFINITY = true",
        "shy": "STARTD.DENY_READ = *",
    }
    for node, config in nodes.items():
        pool.add_node(node, config=config)
    pool.add_schedd("second", "SCHEDD.SUBMIT_REQUIREMENT_NAMES = Own")
    pool.wait_for_masters()

    report = json.loads(doctor(tmp_path, "--collector", pool.address, "--json").stdout)

    conflicts = {(each["feature"], each["knob"], *each["daemons"]) for each in report["conflicts"]}
    assert conflicts == {
        ("pairs", "ASSIGN_CPU_AFFINITY", "a.bench.test", "b.bench.test"),
        ("QoS", "SUBMIT_REQUIREMENT_NAMES", "schedd second.bench.test"),
    }
    [problem] = [check for check in report["checks"] if not check["ok"]]
    assert "shy.bench.test could not be read" in problem["detail"]
    assert report["versions"] == {pool.run("condor_version").stdout.split()[1]: 7}
    text = doctor(tmp_path, "--collector", pool.address)
    assert text.returncode == 0 and "Conflicts with pairs:\n- On a.bench.test and b.bench.test" in text.stdout


@pytest.mark.slow
def test_it_fails_with_the_cause_when_no_collector_answers(tmp_path):
    result = doctor(tmp_path, "--collector", f"127.0.0.1:{reserve_port()}")
    assert (result.returncode, "cannot be reached" in result.stdout, result.stderr) == (
        1,
        True,
        "No collector answered.\n",
    )


def test_it_says_so_when_the_collector_lists_no_master(make_pool, tmp_path):
    pool = make_pool('COLLECTOR_REQUIREMENTS = MyType =!= "DaemonMaster"', daemons=["COLLECTOR"])
    assert "PROBLEM  commands: The collector named no master" in doctor(tmp_path, "--collector", pool.address).stdout
