"""The life of the server's processes."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from tests.bench.waiting import wait_for


def processes_of(server):
    """The parent of each live process that has this server's home, by its id."""
    parents = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"POOLPOLICY_HOME={server.home}\0".encode() in (process / "environ").read_bytes():
                parents[int(process.name)] = int((process / "stat").read_text().rpartition(")")[2].split()[1])
    return parents


def services_of(server):
    return {pid for pid, parent in processes_of(server).items() if parent == server.process.pid}


def start(make_server, **env):
    server = make_server("--demo", env=env)
    wait_for(lambda: f"{server.url}/" in server.output(), "the address to be printed")
    return server


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_no_process_outlives_up(make_server, sent, status):
    server = start(make_server)
    assert len(services_of(server)) == 4

    server.process.send_signal(sent)

    assert server.process.wait(30) == status
    wait_for(lambda: not processes_of(server), "every process to end")
    assert "Traceback" not in server.output()


def test_killed_services_come_back(make_server):
    server = start(make_server)
    killed = services_of(server)
    before = processes_of(server).keys() - {server.process.pid}

    for pid in killed:
        os.kill(pid, signal.SIGKILL)

    wait_for(lambda: len(services_of(server) - killed) == 4, "new services")
    wait_for(lambda: not before & processes_of(server).keys(), "the old services' children to end")
    assert server.api().request("GET", "audit/").status_code == 200
    assert "The web server ended" in server.output()


def test_a_home_serves_one_server_at_a_time_and_its_password_is_shown_once(make_server, manage):
    first = start(make_server)
    home = {"POOLPOLICY_HOME": str(first.home)}

    assert "in use by another `up`" in manage("up", "--demo", "--port", "0", **home).stderr
    first.process.kill()
    first.process.wait()
    second = start(make_server, **home)

    assert "Password:" in first.output()
    assert "Password:" not in second.output()
