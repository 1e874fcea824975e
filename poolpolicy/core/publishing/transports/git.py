"""Delivery as a commit. Nothing is checked out, so no link, hook or filter in the repository has any effect."""

import os
import random
import re
import shlex
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import PurePosixPath

from poolpolicy.core.publishing.addresses import is_plain_http, refuse_plain_http
from poolpolicy.core.publishing.models import Revision, Target
from poolpolicy.core.publishing.transports import ssh
from poolpolicy.core.publishing.transports.outcome import DeliveryError
from poolpolicy.core.publishing.transports.parcel import HEAD_BYTES, Found, Parcel, Step, checksum_of
from poolpolicy.core.publishing.transports.programs import run

SECONDS = 120
_OTHER_HASH = re.compile("mismatched algorithms|hash algorithm")
_FOLDER, _FILE, _EXECUTABLE = "040000", "100644", "100755"


@dataclass(frozen=True)
class _Git:
    """Runs git in a scratch repository."""

    environment: dict[str, str]
    deadline: float

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        return self.exact_output(*arguments, stdin=stdin).rstrip("\n")

    def exact_output(self, *arguments: str, stdin: str = "") -> str:
        seconds = self.deadline - time.monotonic()
        done = run(["git", *arguments], stdin=stdin, seconds=seconds, environment=self.environment)
        if done.status:
            raise DeliveryError(f"git {arguments[0]} failed. {ssh.explain(done)}")
        return done.output


def send(target: Target, parcel: Parcel) -> None:
    try:
        refuse_plain_http(target.url)
    except ValueError as error:
        raise DeliveryError(f"Nothing was pushed. {error}") from None
    deadline = time.monotonic() + SECONDS
    try:
        _send(target, parcel, "sha1", deadline)
    except DeliveryError as error:
        # An empty remote shows its hash function only by refusing ours.
        if not _OTHER_HASH.search(str(error)):
            raise
        _send(target, parcel, "sha256", deadline)


def _send(target: Target, parcel: Parcel, hash_function: str, deadline: float) -> None:
    with tempfile.TemporaryDirectory(prefix="poolpolicy-git-") as folder:
        environment = _environment(folder, parcel.revision) | _protocols(target.url)
        git = _Git(environment | {"GIT_DEFAULT_HASH": hash_function}, deadline)
        try:
            git("init", "--quiet", "--bare", "--template=")
            while not _push(git, target, parcel):
                # Uneven, so that two writers do not collide again.
                time.sleep(random.uniform(0.05, 0.5))
        except TimeoutError:
            raise DeliveryError(f"The push to {target.url} did not finish in {SECONDS} s. Check its server.") from None


def _environment(folder: str, revision: Revision) -> dict[str, str]:
    own_address = f"poolpolicy@{socket.gethostname()}"
    committer = {"GIT_COMMITTER_NAME": "PoolPolicy", "GIT_COMMITTER_EMAIL": own_address}
    return {
        **committer,
        **os.environ,
        "LC_ALL": "C",
        "GIT_DIR": folder,
        "GIT_INDEX_FILE": f"{folder}/index",
        "GIT_SSH_COMMAND": shlex.join(ssh.client()),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_AUTHOR_NAME": revision.author,
        "GIT_AUTHOR_EMAIL": revision.author if "@" in revision.author else own_address,
        "GIT_AUTHOR_DATE": f"@{revision.time.timestamp():.0f} +0000",
    }


def _protocols(url: str) -> dict[str, str]:
    """Plain HTTP stays on this machine: no redirect, proxy or rewritten address can lead it elsewhere."""
    if not is_plain_http(url):
        return {"GIT_ALLOW_PROTOCOL": "ssh:https:file"}
    no_redirects = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.followRedirects", "GIT_CONFIG_VALUE_0": "false"}
    return {"GIT_ALLOW_PROTOCOL": "http", "no_proxy": "*", "NO_PROXY": "*", **no_redirects}


def _push(git: _Git, target: Target, parcel: Parcel) -> bool:
    """False when someone else pushed first."""
    branch = f"refs/heads/{target.branch}"
    parent = _tip(git, target.url, branch)
    if parent == parcel.commit:
        return True
    if parent:
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", target.url, branch)
        parent = git("rev-parse", "FETCH_HEAD")
    if commit := _commit(git, parent, target, parcel):
        try:
            git("push", "--quiet", "--", target.url, f"{commit}:{branch}")
        except DeliveryError:
            if _tip(git, target.url, branch) == parent:
                raise
            return False
        parcel.was_written = True
    parcel.commit = commit or parent or ""
    return True


def _tip(git: _Git, url: str, branch: str) -> str | None:
    listed = (line.partition("\t") for line in git("ls-remote", "--", url, branch).splitlines())
    return next((commit for commit, _, name in listed if name == branch), None)


def _commit(git: _Git, parent: str | None, target: Target, parcel: Parcel) -> str | None:
    """None when there is nothing to push. An edited file needs no copy, since the history keeps it."""
    revision, found = parcel.revision, Found("nothing")
    blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=parcel.text)
    if parent and (present := _blob_at(git, parent, target.file_path)):
        text = parcel.text if present == blob else git.exact_output("cat-file", "blob", present)
        found = Found("file", checksum_of(text), text[:HEAD_BYTES])
    if parcel.step_at(str(target), found) is Step.LEAVE:
        return None
    git("read-tree", parent or "--empty")
    git("update-index", "--add", "--cacheinfo", f"{_FILE},{blob},{target.file_path}")
    message = f"Update {target.file_path} to revision {revision.number}\n\n{revision.reason}\n"
    return git("commit-tree", *(["-p", parent] if parent else []), git("write-tree"), stdin=message)


def _blob_at(git: _Git, commit: str, path: PurePosixPath) -> str | None:
    for step in [*reversed(path.parents[:-1]), path]:
        if not (entry := git("ls-tree", commit, "--", str(step))):
            return None
        mode, _, name = entry.split()[:3]
        wanted, modes = ("file", (_FILE, _EXECUTABLE)) if step == path else ("folder", (_FOLDER,))
        if mode not in modes:
            raise DeliveryError(
                f"{step} in the repository is not a plain {wanted}, and links and submodules are not followed. "
                "Give the target the real folder."
            )
    return name
