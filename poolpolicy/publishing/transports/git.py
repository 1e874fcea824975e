"""Delivery as a commit. Nothing is checked out, so no link, hook or filter in the repository has any effect."""

import os
import random
import shlex
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import PurePosixPath

from poolpolicy.publishing.models import Revision, Target
from poolpolicy.publishing.transports import ssh
from poolpolicy.publishing.transports.outcome import DeliveryError, refuse_older
from poolpolicy.publishing.transports.programs import run

SECONDS = 120
_FOLDER, _FILE, _EXECUTABLE = "040000", "100644", "100755"


@dataclass(frozen=True)
class _Git:
    """Runs git in a scratch repository."""

    environment: dict[str, str]
    deadline: float

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        seconds = self.deadline - time.monotonic()
        done = run(["git", *arguments], stdin=stdin, seconds=seconds, environment=self.environment)
        if done.status:
            raise DeliveryError(f"git {arguments[0]} failed. {ssh.explain(done)}")
        return done.output.rstrip("\n")


def send(target: Target, revision: Revision) -> None:
    with tempfile.TemporaryDirectory(prefix="poolpolicy-git-") as folder:
        git = _Git(_environment(folder, revision), time.monotonic() + SECONDS)
        try:
            git("init", "--quiet", "--bare", "--template=")
            while not _push(git, target, revision):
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
        "GIT_ALLOW_PROTOCOL": "ssh:https:http:file",
        "GIT_SSH_COMMAND": shlex.join(ssh.client()),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_AUTHOR_NAME": revision.author,
        "GIT_AUTHOR_EMAIL": revision.author if "@" in revision.author else own_address,
        "GIT_AUTHOR_DATE": f"@{revision.time.timestamp():.0f} +0000",
    }


def _push(git: _Git, target: Target, revision: Revision) -> bool:
    """False when someone else pushed first."""
    branch = f"refs/heads/{target.branch}"
    parent = None
    if _tip(git, target.url, branch):
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", target.url, branch)
        parent = git("rev-parse", "FETCH_HEAD")
    if commit := _commit(git, parent, target, revision):
        try:
            git("push", "--quiet", "--", target.url, f"{commit}:{branch}")
        except DeliveryError:
            if _tip(git, target.url, branch) == parent:
                raise
            return False
    return True


def _tip(git: _Git, url: str, branch: str) -> str | None:
    listed = (line.partition("\t") for line in git("ls-remote", "--", url, branch).splitlines())
    return next((commit for commit, _, name in listed if name == branch), None)


def _commit(git: _Git, parent: str | None, target: Target, revision: Revision) -> str | None:
    """None when the branch has the file already."""
    blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=revision.files[target.file])
    if parent and (present := _blob_at(git, parent, target.file_path)):
        if present == blob:
            return None
        refuse_older(revision, git("cat-file", "blob", present), str(target))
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
