"""One server on PostgreSQL and Redis, watching a real pool, while each part fails in turn."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from itertools import pairwise

import pytest

from tests.bench.server import MANAGE
from tests.bench.stores import Postgres, Redis
from tests.bench.waiting import wait_for
from tests.faults.watched import Reader, WatchedSite

pytestmark = pytest.mark.slow

POLL_SECONDS = 3
# Longer, so that while a daemon hangs each poll is due before the last has ended.
TIMEOUT_SECONDS = 4
JOBS = 3


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="module")
def redis():
    with Redis() as redis:
        yield redis


@pytest.fixture(scope="module")
def pool(make_module_pool):
    pool = make_module_pool("MASTER_BACKOFF_CONSTANT = 1", daemons=["COLLECTOR", "SCHEDD"])
    pool.add_node("node")
    pool.submit("alice", count=JOBS)
    return pool


@pytest.fixture(scope="module")
def server(postgres, redis, pool, make_module_server):
    env = {
        "DATABASE_URL": postgres.url,
        "REDIS_URL": redis.url,
        "POOLPOLICY_COLLECTOR": pool.address,
        "POOLPOLICY_POLL_SECONDS": str(POLL_SECONDS),
        "POOLPOLICY_DAEMON_TIMEOUT_SECONDS": str(TIMEOUT_SECONDS),
    }
    return make_module_server(env=env)


@pytest.fixture(scope="module")
def reader(server):
    reader = Reader(server)
    reader.wait_for_whole_poll()
    return reader


@pytest.fixture
def site(reader, tmp_path, request):
    (folder := tmp_path / "config.d").mkdir()
    return WatchedSite(reader.api, request.node.name[:40], folder)


def counts(reader):
    return reader.api.get("slots/")["count"], reader.api.get("jobs/")["count"]


def assert_recovers(reader, warning):
    reader.wait_for_whole_poll()
    assert counts(reader) == (1, JOBS)
    assert warning not in reader.text("/jobs/")


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def all_but_the_web_server(server):
    """The web server is the first service to start."""
    children = ["pgrep", "--parent", str(server.process.pid)]
    every, oldest = (subprocess.check_output(command).split() for command in (children, [*children, "--oldest"]))
    return [int(pid) for pid in every if pid not in oldest]


def test_workers_killed_mid_poll_and_mid_delivery_leave_nothing_half_done(server, postgres, reader, site):
    first = site.file.read_text()
    # Opening a pipe blocks, which holds the worker in the middle of its delivery.
    os.mkfifo(scratch := site.file.with_name(f".{site.file.name}.new"))
    revision = site.deny("mallory")
    delivering = f"SELECT 1 FROM web_lease WHERE name = 'target {site.target}' AND until > now()"
    wait_for(lambda: postgres.rows(delivering), "the delivery to begin")

    # The supervisor is held, so that it starts no new worker before the page has been looked at.
    with frozen(server.process):
        with postgres.connect() as blocker:
            # With this row locked, the next poll stops after writing its snapshot and before committing it.
            between_polls = "SELECT 1 FROM pool_pollstate WHERE analysed_as_of = as_of FOR UPDATE"
            # A row that ceased to fit while the query waited for it is locked all the same, so a miss rolls back.
            wait_for(lambda: blocker.execute(between_polls).fetchone() or blocker.rollback(), "a pause between polls")
            stored, as_of = postgres.rows("SELECT id FROM pool_snapshot ORDER BY id"), reader.capacity()["as_of"]
            wait_for(lambda: postgres.rows("SELECT 1 FROM pg_locks WHERE NOT granted"), "the next poll to write")
            for pid in all_but_the_web_server(server):
                os.kill(pid, signal.SIGKILL)
        scratch.unlink()
        scratch.write_text(first * 3 + "START = (")

        reader.wait_for_text("/jobs/", "No poll has ended for")
        assert postgres.rows("SELECT id FROM pool_snapshot ORDER BY id") == stored
        assert (reader.capacity()["as_of"], reader.capacity()["complete"]) == (as_of, False)
        assert counts(reader) == (1, JOBS)
        assert (site.file.read_text(), site.delivery()["state"]) == (first, "pending")

    assert_recovers(reader, "No poll has ended")
    site.wait_for_delivery(revision)
    assert list(site.file.parent.iterdir()) == [site.file]


def test_what_is_published_while_redis_is_hung_or_down_is_delivered_after_its_restart(redis, reader, site):
    first = site.file.read_text()
    redis.process.send_signal(signal.SIGSTOP)
    try:
        assert site.deny("hung") == 2
        redis.kill()
        assert site.deny("down") == 3

        reader.wait_for_text("/jobs/", "The task queue (Redis) does not answer")
        assert not reader.capacity()["complete"]
        assert (site.file.read_text(), site.delivery()["state"]) == (first, "pending")
    finally:
        redis.kill()
        redis.start()

    site.wait_for_delivery(3)
    assert_recovers(reader, "does not answer")


@pytest.fixture
def second_poll_worker(server, redis):
    def waiting_workers():
        return sum(client["cmd"] == "brpop" for client in redis.client.client_list())

    wait_for(lambda: waiting_workers() == 2, "the server's own workers")
    worker = [sys.executable, "-m", "celery", "-A", "poolpolicy.celery", "worker", "-Q", "poll", "-P", "solo"]
    with subprocess.Popen(["setpriv", "--pdeathsig=KILL", *worker], env=server.env, cwd=MANAGE.parent) as process:
        try:
            wait_for(lambda: waiting_workers() == 3, "the second poll worker")
            yield
        finally:
            process.terminate()


def test_a_frozen_schedd_is_named_and_two_workers_neither_overlap_nor_pile_up_its_slow_polls(
    pool, postgres, redis, reader, second_poll_worker
):
    backlog = []

    def slow_polls():
        # The reading of each schedd waits in the same queue, as a task of another name.
        waiting = [json.loads(message)["headers"]["task"] for message in redis.client.lrange("poll", 0, -1)]
        backlog.append(waiting.count("poll"))
        starts = postgres.rows("SELECT taken_at FROM pool_snapshot WHERE problems::text LIKE '%Schedd%' ORDER BY id")
        return len(starts) >= 3 and [start for (start,) in starts]

    with pool.frozen("cm", "schedd"):
        reader.wait_for_text("/jobs/", f"Schedd {pool.machine('cm')} did not answer within {TIMEOUT_SECONDS} s")
        starts = wait_for(slow_polls, "three slow polls")
        assert not reader.capacity()["complete"]
        assert counts(reader) == (1, 0)

    # Each took the whole timeout, so one that began sooner than that after another overlapped it.
    assert min((later - earlier).total_seconds() for earlier, later in pairwise(starts)) >= TIMEOUT_SECONDS
    # The schedd holds up one worker, and the other waits for that one's answer. Two polls can fall due meanwhile.
    assert max(backlog) <= 2
    assert_recovers(reader, "did not answer")


def test_a_restarted_collector_is_never_taken_for_an_empty_pool(pool, reader):
    with pool.frozen("node", "startd"):
        with pool.frozen("cm", "master"):
            os.kill(pool.pid("cm", "collector"), signal.SIGKILL)
            reader.wait_for_text("/slots/", f"Collector {pool.address} cannot be reached")
            assert not reader.capacity()["complete"]
            assert counts(reader) == (1, JOBS)

        reader.wait_for_text("/slots/", "has restarted, and has heard from 0 of 1 slots")
        assert not reader.capacity()["complete"]

    assert_recovers(reader, "has restarted")


def test_an_unwritable_target_is_named_and_gets_the_change_once_it_is_mended(reader, site):
    folder = site.file.parent
    # Not even root can write below a plain file.
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    revision = site.deny("mallory")

    reader.wait_for_text("/policy/targets/", f"Cannot write {site.file}: Not a directory")
    assert (site.delivery()["state"], site.delivery()["revision"]) == ("failing", 1)

    folder.unlink()
    away.rename(folder)
    site.wait_for_delivery(revision)
    assert "Cannot write" not in reader.text("/policy/targets/")


def test_an_analysis_that_raises_is_shown_and_old_results_do_not_pass_for_fresh(server, postgres, reader):
    postgres.rows("ALTER TABLE jobs_result ADD CONSTRAINT refuse_all CHECK (false) NOT VALID")
    try:
        reader.wait_for_text("/jobs/", "The analysis of the pool failed (IntegrityError)")
        assert not reader.capacity()["complete"]
        assert counts(reader) == (1, JOBS)
        wait_for(lambda: "refuse_all" in server.output(), "the cause in the worker's log")
    finally:
        postgres.rows("ALTER TABLE jobs_result DROP CONSTRAINT refuse_all")

    assert_recovers(reader, "The analysis of the pool failed")
