"""Targets as they are typed, and deliveries to a real sshd and real repositories."""

import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from poolpolicy.core.publishing.models import Target
from poolpolicy.core.publishing.transports import ssh
from tests.poolpolicy.core.publishing.places import FILE, config, swept, target_of
from tests.poolpolicy.core.publishing.remotes import add_hook, git
from tests.stored import change, publish, read


@pytest.fixture
def clone(repository, tmp_path):
    git(tmp_path, "clone", "--quiet", repository, "clone")
    return tmp_path / "clone"


def push_all(clone):
    git(clone, "add", ".")
    git(clone, "commit", "--quiet", "-m", "By hand")
    git(clone, "push", "--quiet", "origin", "HEAD:main")


def test_hosts_are_taken_as_people_paste_them(api, site):
    pasted = "\ufeffwn1.test, root@wn2.test:2222;\r\n ssh://wn3.test\t[::1]:22 WN1.test\n"
    hosts = target_of(api, site, "ssh", hosts=pasted, path="/etc/condor/")["hosts"]
    assert hosts == ["wn1.test", "root@wn2.test:2222", "wn3.test", "[::1]:22"]


def test_what_ssh_or_git_could_misread_is_refused(api, site):
    sound = {"ssh": {"hosts": ["wn1.test"], "path": "/etc"}, "git": {"url": "git@git.test:ops/p.git"}}
    refused = {
        ("ssh", "hosts"): ["-oProxyCommand=true", "-l@a.test", "a.test$(true)", "a.test:70000", "wn*", "", [1, []]],
        ("ssh", "path"): ["relative", "/a/../b", "/a'b"],
        ("ssh", "url"): ["/srv/p.git"],
        ("git", "url"): ["ext::true", "fd::7", "--upload-pack=true", "ssh://-oX/p", "a.test:-p", "ftp://a.test/p", ""],
        ("git", "branch"): ["--force", "a:b", "+main", "a..b", "a b", "a.lock", "HEAD"],
        ("git", "path"): ["../up", ".git/hooks"],
    }
    for (kind, field), values in refused.items():
        for value in values:
            response = api.post("/api/v1/targets/", {"site": site["id"], "kind": kind, **sound[kind], field: value})
            assert (response.status_code, list(response.json())) == (400, [field]), value


def test_a_password_is_refused_and_not_repeated(api, site):
    for url in ("https://ops:s3cret@git.test/p.git", f"https://{'s3cret' * 6}@git.test/p.git"):
        [message] = api.post("/api/v1/targets/", {"site": site["id"], "kind": "git", "url": url}).json()["url"]
        assert "password" in message and "s3cret" not in message


def test_plain_http_is_taken_only_for_this_machine(api, site):
    for host in ("git.test", "127.0.0.1.git.test", "localhost@git.test"):
        refusal = api.post("/api/v1/targets/", {"site": site["id"], "kind": "git", "url": f"http://{host}/p.git"})
        assert "https://" in refusal.json()["url"][0]
    for host in ("127.0.0.1:8080", "localhost", "[::1]"):
        target_of(api, site, "git", url=f"http://{host}/p.git")


def test_a_stored_http_target_opens_and_fails_with_the_reason(api, site, repository, monkeypatch):
    target = target_of(api, site, "git", url=str(repository))
    Target.objects.update(url="http://git.test/p.git")
    monkeypatch.setenv("PATH", "")
    assert read(api, f"targets/{target['id']}")["url"] == "http://git.test/p.git"
    assert "Use an https://" in swept(api, target)["error"]


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_git_follows_no_redirect_to_plain_http(api, site, repository, tmp_path, monkeypatch, scheme):
    class Redirects(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.server)
            self.send_response(302)
            self.send_header("Location", f"http://127.0.0.1:{plain.server_port}{self.path}")
            self.send_header("Content-Length", "0")
            self.end_headers()

    asked, (first, plain) = [], (HTTPServer(("127.0.0.1", 0), Redirects) for _ in range(2))
    if scheme == "https":
        pem = tmp_path / "server.pem"
        subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject], check=True)
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
        first.socket = context.wrap_socket(first.socket, server_side=True)
        monkeypatch.setenv("GIT_SSL_CAINFO", str(pem))
        monkeypatch.setenv("no_proxy", "*")
    for server in (first, plain):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    delivery = swept(api, target_of(api, site, "git", url=f"{scheme}://127.0.0.1:{first.server_port}/p.git"))
    for server in (first, plain):
        server.shutdown()
        server.server_close()
    assert (delivery["state"], asked) == ("failing", [first])


def test_ssh_targets_share_a_path_only_on_different_hosts(api, site):
    target_of(api, site, "ssh", hosts="a.test", path="/etc")
    target_of(api, site, "ssh", hosts="b.test", path="/etc")
    again = {"site": site["id"], "kind": "ssh", "hosts": "c.test root@A.test", "path": "/etc"}
    assert "overwrite" in api.post("/api/v1/targets/", again).json()["path"][0]


def test_a_new_or_changed_target_is_delivered_at_once(api, site, tmp_path, django_capture_on_commit_callbacks):
    (moved := tmp_path / "moved").mkdir()
    with django_capture_on_commit_callbacks(execute=True):
        target = target_of(api, site, "folder", path=str(tmp_path))
    with django_capture_on_commit_callbacks(execute=True):
        change(api, f"targets/{target['id']}", path=str(moved))
    assert (tmp_path / FILE).read_text() == (moved / FILE).read_text() == config(api, site)


def test_an_unknown_host_key_is_refused_and_only_that_host_is_retried(api, site, sshd, tmp_path):
    (folder := tmp_path / "a b; (c) & *").mkdir()
    target = target_of(api, site, "ssh", hosts=[sshd.host, sshd.stranger], path=str(folder))
    [problem] = swept(api, target)["error"].splitlines()
    assert problem.startswith(f"{sshd.stranger}: Its host key is unknown")
    assert (folder / FILE).read_text() == config(api, site)
    assert (folder / FILE).stat().st_mode & 0o777 == 0o644

    sshd.trust(sshd.other_port)
    state = swept(api, target)["state"]
    sshd.trust(sshd.port)
    assert state == "delivered"


def test_ssh_names_a_missing_folder_and_leaves_a_newer_revision(api, site, sshd, tmp_path):
    folder = tmp_path / "config.d"
    target = target_of(api, site, "ssh", hosts=[sshd.host], path=str(folder))
    assert "The folder must exist" in swept(api, target)["error"]
    folder.mkdir()
    (folder / FILE).write_text(newer := config(api, site).replace("revision 1", "revision 10"))
    assert "holds revision 10" in swept(api, target)["error"]
    assert (folder / FILE).read_text() == newer


def test_a_silent_host_is_cut_off(api, site, sshd, monkeypatch):
    monkeypatch.setattr(ssh, "HOST_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        target = target_of(api, site, "ssh", hosts=f"127.0.0.1:{silent.getsockname()[1]}", path="/nowhere")
        assert "did not finish in 0.3 s" in swept(api, target)["error"]


def test_an_empty_repository_gets_a_commit_for_each_revision_with_author_and_reason(api, site, repository):
    target = target_of(api, site, "git", url=str(repository), branch="env/prod", path="/files/condor d/")
    swept(api, target)
    publish(api, site, "#12: für $(HOME)")
    assert swept(api, target)["state"] == "delivered"
    assert git(repository, "log", "--format=%an %b", "env/prod").split("\n\n")[:2] == [
        "admin #12: für $(HOME)",
        "admin test",
    ]
    assert git(repository, "show", f"env/prod:files/condor d/{FILE}") == config(api, site)


def test_a_push_that_loses_a_race_keeps_the_other_commit(api, site, repository, clone):
    (clone / "theirs").write_text("kept")
    push_all(clone)
    git(repository, "branch", "--move", "main", "waiting")
    add_hook(repository, "update", "git update-ref refs/heads/main waiting && rm hooks/update")
    assert swept(api, target_of(api, site, "git", url=str(repository)))["state"] == "delivered"
    assert git(repository, "ls-tree", "--name-only", "main").split() == ["theirs", FILE]


def test_a_refused_push_shows_the_servers_words(api, site, repository):
    add_hook(repository, "pre-receive", "echo This branch is protected; exit 1")
    assert "This branch is protected" in swept(api, target_of(api, site, "git", url=str(repository)))["error"]


def test_git_follows_no_link_and_leaves_a_newer_revision(api, site, repository, clone, tmp_path):
    (clone / FILE).write_text(config(api, site).replace("revision 1", "revision 10"))
    (clone / "link").symlink_to(tmp_path)
    push_all(clone)
    assert "holds revision 10" in swept(api, target_of(api, site, "git", url=str(repository)))["error"]
    assert "not followed" in swept(api, target_of(api, site, "git", url=str(repository), path="link"))["error"]
    assert not (tmp_path / FILE).exists()
    assert git(repository, "log", "--format=%s", "main") == "By hand\n"
