"""Pull tokens, and the script against a server that answers badly."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import resources

import pytest
from django.test import Client

from poolpolicy.core.publishing.header import header
from poolpolicy.core.publishing.pull_routes import seal
from tests.bench.programs import require_program
from tests.stored import add, publish, read, store_poll

SCRIPT = resources.files("poolpolicy.core.publishing") / "poolpolicy-pull.sh"


def get(path, token):
    return Client().get(path, headers={"Authorization": f"Bearer {token['token']}"})


@pytest.fixture
def token(api, site):
    return add(api, "pull-tokens", site=site["id"], name="rack 12")


def test_a_pull_token_reads_its_own_file_and_nothing_else(api, site, token):
    other = add(api, "sites", name="Other")
    publish(api, other)
    assert get(token["path"], token).text.startswith(api.get(f"/api/v1/sites/{site['id']}/config/").text)
    assert get(add(api, "pull-tokens", site=other["id"], name="x")["path"], token).status_code == 403
    assert get(token["path"].replace("condor", "schedd"), token).status_code == 403
    assert get(f"/api/v1/sites/{site['id']}/config/", token).status_code == 401
    assert get("/sites/", token).status_code == 302


def test_a_session_cannot_pull(client, admin, token):
    client.force_login(admin)
    assert client.get(token["path"]).status_code == 401


def test_a_token_is_shown_once_tracked_audited_and_revocable(api, token):
    get(token["path"], token)
    listed = read(api, "pull-tokens")
    assert listed["results"][0]["last_used"]
    assert api.delete(f"/api/v1/pull-tokens/{token['id']}/").status_code == 204
    assert get(token["path"], token).status_code == 401
    audit = read(api, "audit")
    assert [entry["action"] for entry in audit["results"] if "rack 12" in entry["object"]] == ["delete", "create"]
    assert token["token"] not in f"{listed}{audit}"


def test_only_admins_create_and_revoke(api, client, site, token, coordinator):
    api.force_authenticate(coordinator)
    client.force_login(coordinator)
    page = f"/sites/{site['id']}/pulling/"
    assert api.post("/api/v1/pull-tokens/", {"site": site["id"], "name": "x"}).status_code == 403
    assert api.delete(f"/api/v1/pull-tokens/{token['id']}/").status_code == 403
    assert client.post(page, {"name": "x"}).status_code == 403
    assert client.post(f"{page}tokens/{token['id']}/revoke/").status_code == 403
    assert "rack 12" in client.get(f"{page}tokens/").text


def test_a_read_only_server_gives_pullers_nothing(token, settings):
    settings.READ_ONLY = True
    assert get(token["path"], token).status_code == 503


def test_a_node_that_was_down_gets_the_neutral_file_of_an_archived_site(api, client, admin, site, token):
    add(api, f"sites/{site['id']}/release", reason="Leaving")
    neutral = api.get(f"/api/v1/sites/{site['id']}/config/").text
    store_poll()
    assert api.delete(f"/api/v1/sites/{site['id']}/").status_code == 204
    assert get(token["path"], token).text == seal(neutral)
    assert read(api, f"pull-tokens/{token['id']}")["site"] == site["id"]

    client.force_login(admin)
    page = f"/sites/{site['id']}/pulling/"
    assert page in client.get("/policy/targets/").text and "rack 12" in client.get(page).text
    client.post(f"{page}tokens/{token['id']}/revoke/")
    assert get(token["path"], token).status_code == 401


def test_another_machine_gets_nothing_over_plain_http(client, admin, site, token, settings):
    remote = Client(REMOTE_ADDR="192.0.2.7", headers={"Authorization": f"Bearer {token['token']}"})
    for path in (token["path"], "/pull/poolpolicy-pull"):
        assert (remote.get(path).status_code, remote.get(path, secure=True).status_code) == (403, 200)
    client.force_login(admin)
    page = f"/sites/{site['id']}/pulling/"
    assert "include command" not in client.get(page).text and "include command" in client.get(page, secure=True).text


def policy(revision, channel="k1"):
    return seal(f"{header(channel, revision, 'a site')}\nSTART = TARGET.RequestCpus > 10\n")


class Replies(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.held.append(self.headers["PoolPolicy-Revision"])
        self.send_response(self.server.status if self.headers["Authorization"] == "Bearer pull_1" else 401)
        self.end_headers()
        self.wfile.write(self.server.text.encode())


@pytest.fixture
def pull(tmp_path):
    """Runs the script against one reply."""
    require_program("curl", "On Debian: apt-get install curl")
    (tmp_path / "token").write_text("\ufeffpull_1 \r\n")
    (tmp_path / "token").chmod(0o600)
    (tmp_path / "condor_reconfig").write_text(f"#!/bin/sh\necho told >>{tmp_path}/reconfigs\n")
    (tmp_path / "condor_reconfig").chmod(0o755)
    server = HTTPServer(("127.0.0.1", 0), Replies)
    server.held = []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def run(text, *options, status=200, path="k1/condor"):
        server.text, server.status = text, status
        places = ["-t", tmp_path / "token", "-d", tmp_path / "copies"]
        command = ["sh", SCRIPT, *options, *places, f"http://127.0.0.1:{server.server_port}/pull/{path}"]
        return subprocess.run(command, env={"PATH": f"{tmp_path}:{os.defpath}"}, capture_output=True, text=True)

    run.held = server.held
    yield run
    server.shutdown()
    server.server_close()


def test_a_bad_reply_is_named_and_the_last_good_copy_stays(pull):
    assert pull(policy(10)).stdout == policy(10)
    for reply, status, cause in [
        (policy(11)[:-80], 200, "cut short"),
        ("", 200, "cut short"),
        ("<html>Sign in</html>", 200, "not a policy"),
        ("Bad gateway", 502, "502"),
        (policy(11, "k2"), 200, "another site's"),
        (policy(9), 200, "older than 10"),
    ]:
        refreshed = pull(reply, "-r", status=status)
        assert refreshed.returncode == 1 and cause in refreshed.stderr
        included = pull(reply, status=status)
        assert (included.returncode, included.stdout, included.stderr) == (0, policy(10), "")


def test_daemons_are_told_once_for_each_change(pull, tmp_path):
    for revision in (1, 1, 2, 2):
        assert pull(policy(revision), "-r").returncode == 0
    assert (tmp_path / "reconfigs").read_text() == "told\n" * 2


def test_a_node_tells_the_server_which_revision_it_has(pull):
    pull(policy(10), "-r")
    pull(policy(9), "-r")
    assert pull.held == ["0", "10"]


@pytest.mark.parametrize(
    "origin", ["http://a.test", "HTTP://a.test", "a.test", "http://127.0.0.1@a.test", "ftp://a.test"]
)
def test_the_script_fetches_nothing_in_the_clear_from_another_machine(pull, tmp_path, origin):
    (tmp_path / "curl").write_text(f"#!/bin/sh\ntouch {tmp_path}/fetched\n")
    (tmp_path / "curl").chmod(0o755)
    command = ["sh", SCRIPT, "-r", "-t", tmp_path / "token", "-d", tmp_path / "copies", f"{origin}/pull/k1/condor"]
    refused = subprocess.run(command, env={"PATH": f"{tmp_path}:{os.defpath}"}, capture_output=True, text=True)
    assert refused.returncode == 1 and "https://" in refused.stderr and not (tmp_path / "fetched").exists()


def test_a_token_that_jobs_could_read_is_not_used(pull, tmp_path):
    (tmp_path / "token").chmod(0o644)
    assert "chmod 600" in pull(policy(1), "-r").stderr


def test_a_missing_copy_closes_a_node_but_not_the_startd_beside_a_schedd(pull):
    assert "START" in pull("Not published", status=404).stdout
    assert pull("Not published", status=404, path="pool/schedd").stdout == ""
