"""The server on real PostgreSQL and Redis."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
import redis

from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for


@contextlib.contextmanager
def running(*command, as_user=()):
    with subprocess.Popen(["setpriv", *as_user, "--pdeathsig=TERM", *command], cwd="/") as process:
        try:
            yield
        finally:
            process.terminate()


def answers(call, error):
    with contextlib.suppress(error):
        call()
        return True


@pytest.fixture
def database_url():
    path = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    initdb, postgres = (
        require_program(name, "On Debian: apt-get install postgresql", path) for name in ("initdb", "postgres")
    )
    port, password = reserve_port(), secrets.token_hex()
    url = f"postgresql://pool:{password}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory() as folder:
        as_user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            as_user = ["--reuid=nobody", "--regid=65534", "--clear-groups"]
        Path(folder, "password").write_text(password)
        options = [
            "-U",
            "pool",
            "-A",
            "scram-sha-256",
            f"--pwfile={folder}/password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(["setpriv", *as_user, initdb, *options, f"{folder}/data"], cwd="/", check=True)
        with running(
            postgres, "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F", as_user=as_user
        ):
            wait_for(lambda: answers(lambda: psycopg.connect(url).close(), psycopg.OperationalError), "PostgreSQL")
            yield url


@pytest.fixture
def redis_url(tmp_path):
    program = require_program("redis-server", "On Debian: apt-get install redis-server")
    port = reserve_port()
    url = f"redis://127.0.0.1:{port}"
    with running(program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", tmp_path):
        wait_for(lambda: answers(redis.Redis.from_url(url).ping, redis.ConnectionError), "Redis")
        yield url


def test_the_server_polls_and_delivers_through_postgresql_and_redis(
    database_url, redis_url, pool, make_server, tmp_path
):
    server = make_server("--collector", pool.address, env={"DATABASE_URL": database_url, "REDIS_URL": redis_url})
    api = server.api()

    site = api.post("sites/", name="Titan")
    api.post("targets/", site=site["id"], kind="folder", path=str(tmp_path))
    api.post(f"sites/{site['id']}/publish/", reason="First")

    wait_for((tmp_path / "zz-poolpolicy.conf").exists, "the delivery")
    with psycopg.connect(database_url, autocommit=True) as database:
        wait_for(lambda: database.execute("SELECT 1 FROM pool_snapshot").fetchone(), "a poll")
    assert api.get("audit/?search=first")["results"][0]["action"] == "publish"
    assert redis.Redis.from_url(redis_url).info("commandstats")["cmdstat_lpush"]["calls"] > 0
    assert not {"db.sqlite3", "queue"} & {path.name for path in server.home.iterdir()}
