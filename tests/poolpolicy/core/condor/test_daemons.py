"""Reading and reconfiguring a pool of real daemons, some of them dead, hung or unwilling."""

import socket
import subprocess
import sys

import pytest

from poolpolicy.core.condor.daemons import calls
from poolpolicy.core.condor.daemons.client import read_daemons, read_pool, reconfigure
from tests.bench.ports import reserve_port
from tests.bench.waiting import wait_for

PATIENT = 30
BRIEF = 4


@pytest.fixture(autouse=True)
def no_local_pool(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "/dev/null")


@pytest.fixture(scope="module")
def pool(make_module_pool):
    pool = make_module_pool()
    pool.add_node("n1", wait=False)
    pool.add_node("n2", wait=False)
    pool.add_node("locked", config="ALLOW_ADMINISTRATOR = nobody@nowhere", wait=False)
    pool.add_schedd("ap2")
    pool.submit("ann", 'hold = true\nenvironment = "TOKEN=secret"', count=5)
    pool.run("condor_qedit", "1", "Raw", b'"\xff"', user="ann")
    pool.submit("bob", "requirements = false", schedd="ap2")
    for node in ("n1", "n2", "locked"):
        pool.wait_for_node(node)
    pool.wait_for_masters()
    return pool


@pytest.fixture
def dead_address():
    return f"127.0.0.1:{reserve_port()}"


def queue(reading):
    return sorted(zip(reading.jobs.strings("PoolPolicySchedd"), reading.jobs.strings("Owner"), strict=True))


def test_a_reading_holds_every_slot_and_every_schedds_jobs_without_secrets(pool):
    reading = read_pool([pool.address], timeout=PATIENT)

    assert reading.failures == ()
    assert sorted(reading.slots.strings("Machine")) == [pool.machine(node) for node in ("locked", "n1", "n2")]
    assert queue(reading) == [(pool.machine("ap2"), "bob"), *[(pool.machine("cm"), "ann")] * 5]
    assert reading.jobs.strings("Raw").tolist().count("\ufffd") == 5
    assert "secret" not in str(reading.jobs.column("Environment").texts)
    assert "Start" in reading.slots
    assert (len(reading.schedds), len(reading.negotiators)) == (2, 1)
    master_started = pool.ads("condor_status", "-master", pool.machine("cm"))[0]["DaemonStartTime"]
    assert reading.collector_started == pytest.approx(master_started, abs=PATIENT)


def test_reading_in_pages_loses_and_repeats_nothing(pool, monkeypatch):
    monkeypatch.setattr(calls, "PAGE_ADS", 1)
    [schedd] = pool.ads("condor_status", "-schedd", pool.machine("cm"))

    assert sorted(calls.jobs(schedd["MyAddress"], "23.9.6").numbers("ProcId")) == [0, 1, 2, 3, 4]
    assert sorted(calls.slots(pool.address).strings("Name")) == sorted(ad["Name"] for ad in pool.slots())


def test_a_hung_schedd_is_named_and_the_rest_still_returns(pool):
    with pool.frozen("cm", "schedd"):
        reading = read_pool([pool.address], timeout=BRIEF)

    [failure] = reading.failures
    assert (failure.kind, failure.name) == ("schedd", pool.machine("cm"))
    assert "did not answer within 4 s" in failure.message
    assert queue(reading) == [(pool.machine("ap2"), "bob")]
    assert len(reading.slots) == 3


def test_an_answer_that_is_too_large_for_the_time_is_not_blamed_on_a_hung_daemon(tmp_path):
    script = f"""
import time
from poolpolicy.core.condor.daemons import process
process.CALLS.update(endless=lambda: all(iter(lambda: True, False)), silent=lambda: time.sleep(60))
process.run_calls(calls=[["endless"], ["silent"]], folder={str(tmp_path)!r}, timeout={BRIEF}, parallel=2, queues=False)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

    assert "Raise POOLPOLICY_DAEMON_TIMEOUT_SECONDS" in (tmp_path / "0.failure").read_text()
    assert "not hung or overloaded" in (tmp_path / "1.failure").read_text()


def test_dead_and_hung_collectors_are_named_and_the_next_one_is_read(pool, dead_address):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung_address = f"127.0.0.1:{silent.getsockname()[1]}"
        reading = read_pool([dead_address, hung_address, pool.address], timeout=BRIEF)

    dead, hung = reading.failures
    assert f"Collector {dead_address} cannot be reached" in dead.message
    assert f"Collector {hung_address} did not answer" in hung.message
    assert (reading.collector, len(reading.slots)) == (pool.address, 3)


def test_with_no_collector_answering_nothing_is_read_or_reconfigured(dead_address):
    reading = read_pool([dead_address], timeout=PATIENT)

    assert (reading.collector, len(reading.slots)) == ("", 0)
    assert [(failure.kind, failure.name) for failure in reading.failures] == [("collector", dead_address)]
    assert reconfigure([dead_address], machines=["n1"], timeout=PATIENT) == list(reading.failures)


def test_naming_no_collector_uses_the_machines_config(pool, monkeypatch):
    [failure] = read_pool([], timeout=PATIENT).failures
    assert "has no COLLECTOR_HOST" in failure.message

    monkeypatch.setenv("_CONDOR_COLLECTOR_HOST", pool.address)
    assert read_pool([], timeout=PATIENT).collector == pool.address


def test_a_denied_read_names_the_permission(make_pool):
    pool = make_pool(daemons=["COLLECTOR"])
    pool.add_schedd("shy", "DENY_READ = *")

    reading = read_pool([pool.address], timeout=PATIENT)
    assert len(reading.jobs) == 0
    assert "denies READ permission" in reading.failures[0].message

    pool.write_policy("cm", "DENY_READ = *\n")
    pool.reconfig("cm")
    wait_for(lambda: pool.run("condor_status", check=False).returncode, "the collector to refuse")
    [failure] = read_pool([pool.address], timeout=PATIENT).failures
    assert f"Collector {pool.address} denies READ permission" in failure.message


def test_reconfig_reaches_a_healthy_node_and_names_each_that_it_did_not(pool):
    pool.write_policy("n2", "Stamp = 7\nSTARTD_ATTRS = Stamp\n")
    machines = [pool.machine(host) for host in ("n1", "locked", "gone")] + [pool.machine("n2").upper()]

    with pool.frozen("n1", "master"):
        failures = reconfigure([pool.address], machines=machines, timeout=BRIEF)

    messages = {failure.name: failure.message for failure in failures if failure.kind == "node"}
    assert len(failures) == 3
    assert "did not answer" in messages[pool.machine("n1")]
    assert "denies ADMINISTRATOR permission" in messages[pool.machine("locked")]
    assert "no master ad" in messages[pool.machine("gone")]
    wait_for(lambda: pool.slots("n2")[0].get("Stamp") == 7, "the new setting")


@pytest.mark.parametrize(("role", "host"), [("schedd", "ap2"), ("negotiator", "cm")])
def test_reconfig_by_role_reaches_the_hosts_that_run_it(pool, role, host):
    pool.write_policy(host, f"Stamp = 8\n{role.upper()}_ATTRS = Stamp\n")

    ads, _ = read_daemons([pool.address], role, timeout=PATIENT)
    assert reconfigure([pool.address], machines=ads.strings("Machine").tolist(), timeout=PATIENT) == []
    wait_for(lambda: pool.ads("condor_status", f"-{role}", "-constraint", "Stamp == 8"), "the new setting")
