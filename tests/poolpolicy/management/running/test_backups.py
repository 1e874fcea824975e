"""`backup` and `restore`, as commands, on SQLite and on real PostgreSQL."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys

import psycopg
import pytest
import requests

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, Api
from tests.bench.stores import Postgres
from tests.bench.waiting import wait_for
from tests.poolpolicy.management.running.processes import environment, running, wait_until_serving
from tests.poolpolicy.management.test_commands import refusal


class Installation:
    def __init__(self, folder, url=""):
        self.folder, self.home, self.url, self.port = folder, folder / "home", url, reserve_port()
        self.env = environment(self.home, DATABASE_URL=url, POOLPOLICY_COLLECTOR=f"127.0.0.1:{reserve_port()}")

    def attempt(self, *arguments, **env):
        command = [sys.executable, MANAGE, *arguments]
        return subprocess.run(command, env=self.env | env, cwd=self.folder, capture_output=True, text=True)

    def run(self, *arguments):
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    @contextlib.contextmanager
    def serving(self):
        with running(sys.executable, MANAGE, "up", "--port", str(self.port), env=self.env) as server:
            wait_until_serving(server, self.port)
            yield

    def sql(self, statement):
        connection = psycopg.connect(self.url) if self.url else sqlite3.connect(self.home / "db.sqlite3")
        with contextlib.closing(connection):
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else []
            connection.commit()
            return rows

    def lose_database(self):
        if self.url:
            self.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        else:
            (self.home / "db.sqlite3").write_bytes(b"lost" * 4096)

    def status_for(self, token):
        return Api(self.port, token).request("GET", "sites/").status_code

    def browser(self, name, password):
        browser = requests.Session()
        self.page(browser, "/sign-in/")
        self.page(browser, "/sign-in/", username=name, password=password)
        return browser

    def page(self, browser, path, /, **form):
        url = f"http://127.0.0.1:{self.port}{path}"
        if not form:
            return browser.get(url, allow_redirects=False)
        return browser.post(url, form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}, allow_redirects=False)

    def is_signed_in(self, browser):
        return self.page(browser, "/account/").status_code == 200


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def on_postgresql(postgres, tmp_path):
    installation = Installation(tmp_path, postgres.url)
    installation.lose_database()
    return installation


@pytest.fixture(params=["sqlite", "postgresql"])
def ours(request, tmp_path):
    return Installation(tmp_path) if request.param == "sqlite" else request.getfixturevalue("on_postgresql")


def test_a_restore_brings_back_the_policy_and_nobody_who_was_shut_out(ours, tmp_path):
    password, kept, revoked = ours.run("password", "admin"), ours.run("token", "admin"), ours.run("token", "admin")
    left, demoted = (ours.run("token", name, "--role", "admin") for name in ("left", "demoted"))
    stolen = ours.run("password", "robbed", "--role", "coordinator")
    ids = dict(ours.sql("SELECT username, id FROM accounts_user"))
    api, delivered = Api(ours.port, kept), tmp_path / "zz-poolpolicy.conf"
    with ours.serving():
        browser = ours.browser("admin", password)
        site = api.post("sites/", name="Titan")["id"]
        api.post("targets/", site=site, kind="folder", path=str(tmp_path), reconfig=False)
        pull_token = api.post("pull-tokens/", site=site, name="rack")["id"]
        api.post(f"sites/{site}/publish/", reason="First")
        ours.run("backup", "copy")

        api.patch(f"sites/{site}/", denied_users=["mallory"])
        api.post(f"sites/{site}/publish/", reason="Ban")
        api.request("DELETE", f"pull-tokens/{pull_token}/")
        api.post("remits/", user="robbed", sites=[])
        ours.page(browser, f"/accounts/{ids['left']}/", active="no")
        ours.page(browser, f"/accounts/{ids['demoted']}/", role="viewer")
        ours.page(browser, "/account/tokens/2/revoke/", confirmed="yes")
        replacement = ours.run("password", "robbed")
        wait_for(lambda: delivered.exists() and "mallory" in delivered.read_text(), "the ban's delivery")
        assert "is running" in refusal(ours.attempt("restore", "copy"))
        if ours.url:
            assert "is running" in refusal(ours.attempt("restore", "copy", POOLPOLICY_HOME="another-host"))
        assert ours.is_signed_in(browser)

    ours.run("restore", "copy")

    (aside,) = ours.home.glob("replaced-*")
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "copy", aside)} == {0o600}
    with ours.serving():
        assert api.get(f"sites/{site}/")["denied_users"] == []
        assert [ours.status_for(token) for token in (revoked, left, demoted)] == [401, 401, 200]
        assert Api(ours.port, demoted).request("POST", "sites/", {"name": "Mine"}).status_code == 403
        assert ours.sql("SELECT username FROM accounts_user WHERE NOT is_active") == [("left",)]
        assert api.get("pull-tokens/")["count"] == 0
        assert api.get("remits/")["results"][0]["sites"] == []
        assert not ours.is_signed_in(browser)
        assert not ours.is_signed_in(ours.browser("robbed", stolen))
        assert ours.is_signed_in(ours.browser("robbed", replacement))
        assert api.get("audit/?action=restore")["results"][0]["changes"]["file"] == [None, "copy"]
        assert api.get("held/")["restore"]
        assert "mallory" in delivered.read_text()
        api.post("held/resume/", reason="Compared")
        api.patch(f"sites/{site}/", denied_users=["eve"])
        assert api.post(f"sites/{site}/publish/", reason="Another ban")["revision"] > 2
        wait_for(lambda: '"eve"' in delivered.read_text(), "the delivery after the restore")

    ours.run("restore", str(aside))
    assert "mallory" in ours.run("export")


def test_without_the_replaced_database_everyone_is_locked_until_confirmed(ours):
    password, good, doubtful = ours.run("password", "admin"), ours.run("token", "admin"), ours.run("token", "admin")
    ours.run("backup", "copy")
    ours.lose_database()

    assert "Accounts locked: 1" in ours.run("restore", "copy")
    assert "Tokens locked: 2" in ours.run("restore", "copy")

    with ours.serving():
        assert ours.status_for(good) == 401
        assert not ours.is_signed_in(ours.browser("admin", password))
        assert doubtful[:9] in ours.run("confirm", "admin", good[:9])
        assert (ours.status_for(good), ours.status_for(doubtful)) == (200, 401)
        assert ours.is_signed_in(ours.browser("admin", password))


def test_a_new_database_vouches_for_nobody_in_a_backup(tmp_path):
    ours = Installation(tmp_path)
    ours.run("token", "admin")
    ours.run("backup", "copy")
    shutil.rmtree(ours.home)
    ours.run("token", "admin")

    assert "Accounts locked: 1\n  Tokens locked: 1" in ours.run("restore", "copy")
    assert ours.run("confirm", "--all") == "Nothing is locked."


def test_a_slip_destroys_nothing(ours, tmp_path):
    ours.run("token", "admin")
    ours.run("backup", "copy")
    whole = (tmp_path / "copy").read_bytes()
    (tmp_path / "half").write_bytes(whole[: len(whole) * 9 // 10])
    (tmp_path / "policy.yaml").write_text("format: 1\n")
    with contextlib.closing(sqlite3.connect(tmp_path / "foreign")) as foreign:
        foreign.execute("CREATE TABLE recipes (name)")
    ours.sql("INSERT INTO django_migrations (app, name, applied) VALUES ('accounts', '9999_later', '2030-01-01')")
    ours.run("backup", "newer")
    before = ours.sql("SELECT * FROM audit_entry")

    assert "exists" in refusal(ours.attempt("backup", "copy"))
    assert "Cannot write" in refusal(ours.attempt("backup", "nowhere/copy"))
    assert "newer PoolPolicy" in refusal(ours.attempt("restore", "newer"))
    for name in ("half", "policy.yaml", "foreign", "missing"):
        assert refusal(ours.attempt("restore", name)).count("\n") == 1

    assert (tmp_path / "copy").read_bytes() == whole
    assert ours.sql("SELECT * FROM audit_entry") == before
    assert not list(ours.home.glob("re*"))


def test_an_older_backup_made_by_hand_is_restored_and_migrated(ours, tmp_path):
    ours.run("token", "admin")
    ours.run("django", "migrate", "accounts", "0002")
    ours.run("django", "migrate", "publishing", "0001")
    if ours.url:
        secret = psycopg.conninfo.conninfo_to_dict(ours.url)["password"]
        command = ["pg_dump", "--format=custom", f"--file={tmp_path / 'old'}", ours.url.replace(f":{secret}", "")]
        subprocess.run(command, env=os.environ | {"PGPASSWORD": secret}, check=True)
    else:
        with contextlib.closing(sqlite3.connect(ours.home / "db.sqlite3")) as live:
            live.execute("SELECT 1 FROM accounts_user")
            with contextlib.closing(sqlite3.connect(tmp_path / "old")) as copy:
                live.backup(copy)

    for _replaced in ("is as old as the backup", "has newer tables"):
        assert "locked" not in ours.run("restore", "old")
        assert ours.sql("SELECT count(*) FROM accounts_token WHERE NOT locked") == [(1,)]


def test_an_interrupted_restore_serves_nothing_and_forgets_no_revocation(on_postgresql, tmp_path):
    ours = on_postgresql
    ours.run("token", "admin")
    ours.run("backup", "copy")
    ours.run("password", "admin")
    # This psql does its work, and then kills the command that started it.
    (tmp_path / "psql").write_text(f'#!/bin/sh\n{shutil.which("psql")} "$@"\nkill -KILL $PPID\n')
    (tmp_path / "psql").chmod(0o755)

    assert ours.attempt("restore", "copy", PATH=f"{tmp_path}:{os.environ['PATH']}").returncode == -9

    assert "did not finish" in refusal(ours.attempt("up", "--port", "0"))
    assert "Tokens revoked: 1" in ours.run("restore", "copy")
    assert ours.sql("SELECT * FROM accounts_token") == []


def test_an_empty_postgresql_database_is_left_alone(on_postgresql):
    assert "Check DATABASE_URL" in refusal(on_postgresql.attempt("export"))
    assert on_postgresql.sql("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
