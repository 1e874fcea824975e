"""Real PostgreSQL and Redis servers on loopback."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for


class Postgres:
    def __init__(self):
        path = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
        initdb, postgres = (
            require_program(name, "On Debian: apt-get install postgresql", path) for name in ("initdb", "postgres")
        )
        port, password = reserve_port(), secrets.token_hex()
        self.url = f"postgresql://pool:{password}@127.0.0.1:{port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql-"))
        setpriv = ["setpriv", "--pdeathsig=INT"]
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            setpriv += ["--reuid=nobody", "--regid=65534", "--clear-groups"]
        (self.folder / "password").write_text(password)
        account = ["-U", "pool", "-A", "scram-sha-256", "--pwfile=password"]
        subprocess.run(
            [*setpriv, initdb, *account, "-E", "UTF8", "--no-locale", "-N", "data"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.port, self.password, self.setpriv = port, password, setpriv
        self.command = [*setpriv, postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, cwd=self.folder)
        wait_for(lambda: _answers(lambda: self.rows("SELECT 1"), psycopg.OperationalError), "PostgreSQL")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self):
        self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for every client to leave.
        self.process.wait()

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)  # It writes nothing more, and recovers at its next start.
        self.process.wait()

    @contextlib.contextmanager
    def pooled(self):
        """Yields an address that leads through pgbouncer in transaction mode."""
        program, port = (
            require_program("pgbouncer", "On Debian: apt-get install pgbouncer", "/usr/sbin"),
            reserve_port(),
        )
        (self.folder / "users").write_text(f'"pool" "{self.password}"\n')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4\nserver_login_retry = 1\n"
        )
        url = self.url.replace(f":{self.port}/", f":{port}/")
        with subprocess.Popen([*self.setpriv, program, "-q", "pooler.ini"], cwd=self.folder) as pooler:
            try:
                wait_for(lambda: _answers(lambda: psycopg.connect(url).close(), psycopg.OperationalError), "pgbouncer")
                yield url
            finally:
                pooler.kill()

    def connect(self):
        return psycopg.connect(self.url)

    def rows(self, query):
        with self.connect() as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []


class Redis:
    """It saves nothing, so a restart loses every message."""

    def __init__(self):
        self.program = require_program("redis-server", "On Debian: apt-get install redis-server")
        self.port = reserve_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = tempfile.mkdtemp(prefix="redis-")
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", self.folder]
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", self.program, *options], stdout=subprocess.DEVNULL
        )
        wait_for(lambda: _answers(self.client.ping, redis.ConnectionError), "Redis")

    def kill(self):
        self.process.kill()
        self.process.wait()


def _answers(call, error):
    with contextlib.suppress(error):
        call()
        return True
