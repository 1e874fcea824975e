"""Places to deliver to: a real sshd on loopback, and git repositories."""

import os
import socket
import subprocess

from tests.bench.ports import reserve_port
from tests.bench.programs import missing, require_program
from tests.bench.waiting import wait_for

# sshd insists on this folder, which a private /run keeps off the machine.
WITH_OWN_RUN = 'mount --no-mtab -t tmpfs run /run && mkdir -m 755 /run/sshd && exec "$@"'


class Sshd:
    """Under `client_config`, `host` has a known key and `stranger`, a second port, has not."""

    def __init__(self, folder, config=""):
        sshd = require_program("sshd", "On Debian: apt-get install openssh-server", "/usr/sbin")
        if os.geteuid() != 0:
            missing("This test runs sshd. Run it as root.")
        self.folder, self.port, self.other_port = folder, reserve_port(), reserve_port()
        self.host, self.stranger = (f"root@127.0.0.1:{port}" for port in (self.port, self.other_port))
        for key in ("host", "client"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        self.trust(self.port)
        self.client_config = folder / "ssh_config"
        # The lax setting shows that ours wins.
        self.client_config.write_text(
            f"IdentityFile {folder}/client\nIdentitiesOnly yes\nIdentityAgent none\nStrictHostKeyChecking no\n"
            f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nListenAddress 127.0.0.1:{self.other_port}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/client.pub\nStrictModes no\nPidFile none\nAuthenticationMethods publickey\n"
            f"{config}\n"
        )
        command = ["unshare", "--mount", "sh", "-c", WITH_OWN_RUN, "sh", sshd, "-De", "-f", folder / "sshd_config"]
        self.process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command])
        wait_for(self._listens, "sshd", seconds=20, interval=0.1)

    def trust(self, *ports):
        key = (self.folder / "host.pub").read_text()
        (self.folder / "known_hosts").write_text("".join(f"[127.0.0.1]:{port} {key}" for port in ports))

    def url_of(self, repository):
        return f"ssh://{self.host}{repository}"

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def git(folder, *arguments):
    identity = ["-c", "user.name=operator", "-c", "user.email=operator@bench.test"]
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def add_hook(repository, name, script):
    hook = repository / "hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
