"""Remotes that differ from the usual: SHA-256, a jump host, and busybox."""

import os
import subprocess

import pytest

from poolpolicy.core.publishing import delivery
from tests.bench.pool import POLICY_FILE
from tests.bench.programs import require_program
from tests.bench.proxies import git_over_https, nginx
from tests.poolpolicy.core.publishing.remotes import Sshd, git
from tests.poolpolicy.core.publishing.test_pulling import SCRIPT
from tests.stored import add, change, publish, read


def deliver(api, target):
    delivery.deliver(target["id"], lambda *_: delivery.Told([], []))
    outcome = read(api, f"targets/{target['id']}")["delivery"]
    assert outcome["state"] == "delivered", outcome


def test_a_repository_that_uses_sha256_gets_its_first_and_later_commits(api, site, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "--object-format=sha256", "policy.git")
    target = add(api, "targets", site=site["id"], kind="git", url=f"file://{tmp_path}/policy.git", branch="main")
    deliver(api, target)
    change(api, f"sites/{site['id']}", denied_users=["eve"]), publish(api, site)
    deliver(api, target)
    assert list(map(len, git(tmp_path / "policy.git", "rev-list", "main").split())) == [64, 64]


def test_64_hosts_behind_one_jump_host_all_get_the_file_at_once(api, site, sshd, tmp_path, monkeypatch):
    sshd.trust(sshd.port, sshd.other_port)
    config = tmp_path / "ssh_config"
    config.write_text(
        f"Host node*\n HostName 127.0.0.1\n Port {sshd.port}\n ProxyJump root@localjump\nHost localjump\n HostName "
        f"127.0.0.1\n Port {sshd.other_port}\n"
        f"Host *\n{sshd.client_config.read_text()}"
    )
    monkeypatch.setenv("POOLPOLICY_SSH_CONFIG", str(config))
    hosts = [f"root@node{number}" for number in range(64)]
    deliver(api, add(api, "targets", site=site["id"], kind="ssh", hosts=hosts, path=str(tmp_path)))


def test_a_host_with_only_busybox_gets_the_file(api, site, sshd, tmp_path, monkeypatch):
    busybox = require_program("busybox", "On Debian: apt-get install busybox")
    (tools := tmp_path / "bin").mkdir()
    for name in ("sh", "sha256sum", "head", "rm", "cp", "chmod", "sync", "mv", "sleep"):
        (tools / name).symlink_to(busybox)
    # Debian builds its busybox without flock, so this stands in with the same options.
    (tools / "flock").write_text(f'#!/bin/sh\n[ "$1" = -n ] && exec {require_program("flock", "")} "$@"\n')
    (tools / "flock").chmod(0o755)
    (folder := tmp_path / "sshd").mkdir()
    small = Sshd(folder, f"ForceCommand /usr/bin/env PATH={tools} sh")
    try:
        monkeypatch.setenv("POOLPOLICY_SSH_CONFIG", os.fspath(small.client_config))
        deliver(api, add(api, "targets", site=site["id"], kind="ssh", hosts=[small.host], path=str(tmp_path)))
    finally:
        small.stop()
    assert "Titan" in (tmp_path / POLICY_FILE).read_text()


def test_a_host_whose_key_has_changed_gets_nothing(api, site, sshd, tmp_path):
    (sshd.folder / "known_hosts").write_text(f"[127.0.0.1]:{sshd.port} {(sshd.folder / 'client.pub').read_text()}")
    try:
        with pytest.raises(AssertionError, match="Its host key has changed"):
            deliver(api, add(api, "targets", site=site["id"], kind="ssh", hosts=[sshd.host], path=str(tmp_path)))
    finally:
        sshd.trust(sshd.port)
    assert not (tmp_path / POLICY_FILE).exists()


@pytest.fixture
def certificate(tmp_path):
    """For 127.0.0.1, and signed by itself."""
    files = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *options], check=True, capture_output=True
    )
    return files


def test_git_over_https_needs_a_certificate_that_it_trusts(api, site, repository, certificate, monkeypatch):
    git(repository, "config", "http.receivepack", "true")
    with git_over_https(repository.parent, *certificate) as url:
        fields = {"site": site["id"], "kind": "git", "url": f"{url}/{repository.name}"}
        with pytest.raises(AssertionError, match="certificate"):
            deliver(api, add(api, "targets", **fields, branch="untrusted"))
        monkeypatch.setenv("GIT_SSL_CAINFO", str(certificate[0]))
        deliver(api, add(api, "targets", **fields, branch="main"))
    assert git(repository, "branch", "--format=%(refname:short)").split() == ["main"]


def test_a_node_pulls_over_https_only_from_a_server_that_it_trusts(make_server, certificate, tmp_path):
    server = make_server(env={"POOLPOLICY_COLLECTOR": "127.0.0.1:1"})
    site = server.api().post("sites/", name="Titan")["id"]
    server.api().post(f"sites/{site}/publish/", reason="First")
    token = server.api().post("pull-tokens/", site=site, name="rack")
    (tmp_path / "token").write_text(token["token"])
    (tmp_path / "token").chmod(0o600)
    with nginx(server.url, "ssl_certificate {}; ssl_certificate_key {};".format(*certificate), tls=True) as url:
        command = ["sh", SCRIPT, "-t", tmp_path / "token", "-d"]
        untrusted, trusted = (
            subprocess.run(
                [*command, tmp_path / f"copies{len(trust)}", url + token["path"]],
                env={"PATH": os.defpath} | trust,
                capture_output=True,
                text=True,
            )
            for trust in ({}, {"CURL_CA_BUNDLE": str(certificate[0])})
        )
    assert "Titan" not in untrusted.stdout and "Titan" in trusted.stdout
