"""An installation of release a57ffbb, as an upgrade finds it."""

import contextlib
import gzip
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import requests

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, NOT_INHERITED, Api

FILES = Path(__file__).with_name("a57ffbb")
KEYS = json.loads((FILES / "keys.json").read_text())
DOCUMENTED = json.loads((FILES / "documented.json").read_text())
ANSWERS = json.loads(gzip.decompress((FILES / "answers.json.gz").read_bytes()))

# What was to last for days or weeks is given tomorrow as its end, so that the tests pass in any year.
STILL_VALID = """
UPDATE django_session SET expire_date = datetime('now', '+1 day');
UPDATE accounts_token SET expires = datetime('now', '+1 day') WHERE name = 'monitor';
UPDATE accounts_user SET last_login = datetime('now') WHERE username = 'shifter';
UPDATE supply_block SET expires = datetime('now', '+1 day') WHERE machine != '';
"""


def database(home):
    return contextlib.closing(sqlite3.connect(Path(home, "db.sqlite3")))


def install(folder):
    """Writes the release's home into the folder, and returns an environment for it."""
    (home := folder / "home").mkdir()
    with database(home) as stored:
        stored.execute("PRAGMA synchronous = OFF")
        stored.executescript(gzip.decompress((FILES / "database.sql.gz").read_bytes()).decode() + STILL_VALID)
    # The stored targets name other hosts, which no test may try to reach.
    (folder / "ssh_config").write_text("ProxyCommand false\n")
    (programs := folder / "bin").mkdir()
    (programs / "git").symlink_to("/bin/false")
    return {
        "POOLPOLICY_HOME": str(home),
        "SECRET_KEY": KEYS["secret_key"],
        "POOLPOLICY_SSH_CONFIG": str(folder / "ssh_config"),
        "PATH": f"{programs}:{os.environ['PATH']}",
    }


def without_a_pool():
    """A collector that never answers, so that the stored polls stay the newest."""
    return {"POOLPOLICY_COLLECTOR": f"127.0.0.1:{reserve_port()}", "POOLPOLICY_POLL_SECONDS": "600"}


def environment(variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    return inherited | {"CONDOR_CONFIG": "ONLY_ENV"} | variables


def manage(variables, *arguments):
    """What the command prints."""
    done = subprocess.run([sys.executable, MANAGE, *arguments], env=environment(variables), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def api_of(server, token="admin"):
    return Api(server.port, KEYS["tokens"][token])


def signed_in(server, user):
    browser = requests.Session()
    browser.get(f"{server.url}/sign-in/")
    form = {"username": user, "password": KEYS["passwords"][user], "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    browser.post(f"{server.url}/sign-in/", form)
    return browser
