"""A real server while Redis, PostgreSQL, the disk or one of its own services fails, and behind real proxies."""

import contextlib
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from tests.bench.pool import POLICY_FILE
from tests.bench.programs import missing
from tests.bench.proxies import compressing_apache, nginx
from tests.bench.server import Api, Server
from tests.bench.stores import Postgres, Redis
from tests.bench.waiting import wait_for
from tests.faults.watched import Reader, WatchedSite, services_down, stopped

pytestmark = pytest.mark.slow

NO_POOL = {"POOLPOLICY_COLLECTOR": "127.0.0.1:1", "POOLPOLICY_POLL_SECONDS": "20"}


@pytest.fixture(scope="module")
def stack():
    with (
        Postgres() as postgres,
        Redis() as redis,
        postgres.pooled() as pooled,
        Server(env=NO_POOL | {"DATABASE_URL": pooled, "REDIS_URL": f"{redis.url}?protocol=2"}) as server,
    ):
        yield postgres, redis, server


@pytest.fixture(scope="module")
def reader(stack):
    return Reader(stack[2])


@pytest.fixture
def site(reader, tmp_path):
    return WatchedSite(reader.api, tmp_path.name[-30:], tmp_path)


def wait_until_down(api, *services):
    wait_for(lambda: services_down(api) == set(services), f"{services} and no other to be down", seconds=60, interval=1)


def test_a_hung_redis_is_named_and_the_work_goes_on_after_it(stack, reader, site):
    with stopped(stack[1].process.pid):
        revision = site.deny("alice")
        wait_until_down(reader.api, "queue")
        assert "(Redis) does not answer" in reader.text("/sites/")
    site.wait_for_delivery(revision)
    wait_until_down(reader.api)


def test_hung_workers_and_beat_are_named_within_a_minute(stack, reader):
    with stopped(*map(stack[2].pid_of, ("poll", "tasks", "beat"))):
        wait_until_down(reader.api, "poll", "tasks", "beat")
        assert reader.text("/sites/").count("is dead or hung") == 3
    wait_until_down(reader.api)


def test_a_held_row_lock_refuses_writers_in_time_and_leaves_pages_working(stack, reader, site):
    with stack[0].connect() as other, ThreadPoolExecutor(24) as threads:
        other.execute("SELECT * FROM supply_site, accounts_token FOR UPDATE")
        writes = []
        for number in range(24):
            writes.append(threads.submit(reader.api.request, "PATCH", site.route, {"denied_users": [f"u{number}"]}))
            time.sleep(0.5)
        assert "Sites" in reader.text("/sites/") and not writes[0].done()
        assert {(each.result().status_code, "busy" in each.result().text) for each in writes} == {(503, True)}
    site.wait_for_delivery(site.deny("bob"))


def test_without_postgresql_the_api_says_so_in_json_and_a_page_keeps_its_input(stack, reader):
    postgres, _, server = stack
    with Server(
        env=NO_POOL | {"DATABASE_URL": postgres.url, "SECRET_KEY": (server.home / "secret_key").read_text()}
    ) as direct:
        cookies = dict([reader.cookie.split("=")], csrftoken="a" * 32)
        postgres.stop()
        try:
            reply = Api(direct.port, reader.api.token).request("GET", "sites/")
            form = {"name": "typed", "csrfmiddlewaretoken": "a" * 32}
            page = requests.post(f"{direct.url}/policy/groups/new/", form, cookies=cookies)
            health = Api(direct.port).request("GET", "/healthz")
        finally:
            postgres.start()
    assert (reply.status_code, page.status_code, health.status_code) == (503, 503, 503)
    assert "database does not answer" in reply.json()["detail"] and 'value="typed"' in page.text
    wait_for(lambda: reader.api.request("GET", "sites/").status_code == 200, "the pooler to reconnect")


def test_the_audit_log_streams_through_pgbouncer(reader):
    for number in range(210):
        reader.api.post("groups/", name=f"g{number}")
    ids = [entry["id"] for entry in reader.api.get("audit/json/")]
    assert ids == sorted(set(ids), reverse=True) and len(ids) == reader.api.get("audit/")["count"]


def test_a_long_constraint_and_a_load_balancer_get_their_answers(stack, reader):
    constraint = " || ".join(['Name == "(é)"'] * 230)
    headers = {"Authorization": f"Bearer {reader.api.token}"}
    assert (
        requests.get(f"{stack[2].url}/api/v1/capacity/", {"slot_constraint": constraint}, headers=headers).status_code
        == 200
    )
    assert requests.get(f"{stack[2].url}/healthz", headers={"Host": "10.1.2.3:8000"}).status_code == 200


def test_an_etag_that_apache_has_compressed_still_matches(stack, reader, site):
    headers = {"Authorization": f"Bearer {reader.api.token}"}
    with compressing_apache(stack[2].url) as url:
        tag = requests.get(f"{url}/api/v1/{site.route}", headers=headers).headers["ETag"]
        saves = [
            requests.patch(
                f"{url}/api/v1/{site.route}", json={"denied_users": [name]}, headers=headers | {"If-Match": tag}
            )
            for name in ("a", "b")
        ]
    assert tag.endswith('-gzip"') and [each.status_code for each in saves] == [200, 412]


def test_nginx_as_the_manual_sets_it_up_takes_a_large_policy_and_a_long_constraint(stack, reader):
    manual = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    directives = re.search(r"In nginx.*?\n\n((?:    .*\n)+)", manual)[1]
    headers = {"Authorization": f"Bearer {reader.api.token}", "Content-Type": "application/yaml"}
    policy = "format: 1\n" + f"# {'x' * 97}\n" * 20_000 + "groups:\n  proxied: {members: [alice]}\n"
    with nginx(stack[2].url, directives) as url:
        assert requests.post(f"{url}/api/v1/policy/apply/", policy, headers=headers).status_code == 200
        assert requests.get(
            f"{url}/api/v1/capacity/", {"slot_constraint": "||".join(['""==""'] * 490)}, headers=headers
        ).ok


@contextlib.contextmanager
def small_disk(folder):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "small", folder]).returncode:
        missing("This test mounts a filesystem. Run it as root.")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_named_everywhere_and_leaves_nothing_behind(tmp_path):
    with small_disk(tmp_path), Server(env=NO_POOL | {"POOLPOLICY_HOME": str(tmp_path / "home")}) as server:
        (folder := tmp_path / "config.d").mkdir()
        reader = Reader(server)
        site = WatchedSite(reader.api, "A", folder)
        with stopped(server.pid_of("tasks")):
            revision = site.deny("alice")
            with contextlib.suppress(OSError):
                (tmp_path / "ballast").write_bytes(bytes(2**24))
        wait_for(lambda: "disk" in services_down(reader.api), "the metric")
        members = [f"user{number}{'x' * 50}" for number in range(9000)]
        replies = [reader.api.request("POST", "groups/", {"name": f"g{n}", "members": members}) for n in range(6)]

        assert replies[-1].status_code == 503 and "disk is full" in replies[-1].json()["detail"]
        assert reader.api.request("GET", "/healthz").status_code == 503 and "disk is full" in reader.text("/sites/")
        assert "poolpolicy_deliveries_failing 1.0" in reader.api.request("GET", "/metrics").text
        time.sleep(11)
        assert [path.name for path in (*folder.iterdir(), *tmp_path.glob("home/queue/*.draft"))] == [POLICY_FILE]
        (tmp_path / "ballast").unlink()
        site.wait_for_delivery(revision)


def test_nothing_outlives_a_killed_server_not_even_a_hung_git(tmp_path):
    (tmp_path / "git").write_text(f"#!/bin/sh\nsleep 600 &\necho $$ $! >{tmp_path}/pids\nwait\n")
    (tmp_path / "git").chmod(0o755)
    with Server(env=NO_POOL | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as server:
        site = server.api().post("sites/", name="A")["id"]
        server.api().post("targets/", site=site, kind="git", url=f"file://{tmp_path}/remote", branch="main")
        server.api().post(f"sites/{site}/publish/", reason="First")
        pids = wait_for(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text().split(), "git")
        server.process.send_signal(signal.SIGKILL)
        command = ["ps", "-o", "stat=", "-p", ",".join(pids)]
        wait_for(
            lambda: not subprocess.run(command, capture_output=True).stdout.strip(b"Z \n"), "their end", seconds=20
        )
