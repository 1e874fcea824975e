"""The home: the folder that holds embedded state, either the demo's or a real pool's and never both."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from poolpolicy.management.errors import CommandFailed

DATABASE = "db.sqlite3"
SECRET_KEY = "secret_key"
DEMO_MARK = "demo"
# Left once the home has served a database, so that a missing one is never taken for a first run.
USED_MARK = "in-use"
QUEUE = "queue"
# SQLite keeps recent writes beside a database, in files with these endings.
JOURNALS = ("-wal", "-shm", "-journal")
MOUNTS = Path("/proc/self/mounts")
_NETWORK_FILESYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "afs", "ceph", "lustre", "gpfs", "beegfs", "glusterfs", "sshfs")
_LOCKS = ("setup.lock", "migrate.lock", "up.lock")


def open_home(*, demo: bool) -> Path:
    """Find or create the home, refusing one of the other kind."""
    home = locate(demo=demo)
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with exclusive(home / "setup.lock"):
            _claim(home, demo=demo)
            _keep_private(home)
    except OSError as error:
        raise CommandFailed(
            f"Cannot keep state in {home}: {error.strerror}. Set POOLPOLICY_HOME to a folder that you can write to."
        ) from error
    return home


def secret_key(home: Path) -> str:
    path = home / SECRET_KEY
    with exclusive(home / "setup.lock"):
        if not path.exists():
            draft = path.with_suffix(".new")
            touch_private(draft)
            draft.write_text(secrets.token_urlsafe(50))
            draft.replace(path)
    return path.read_text().strip()


def touch_private(path: Path) -> None:
    """Creates the file if need be, for its folder's owner alone, who would be locked out of one that root kept."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
        if os.geteuid() == 0 and (folder := path.parent.stat()).st_uid != 0:
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


@contextmanager
def exclusive(lock: Path, *, wait: bool = True) -> Iterator[int]:
    """Hold a lock that ends with its holders. Without `wait`, a held lock raises BlockingIOError."""
    touch_private(lock)
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield file.fileno()


def locate(*, demo: bool) -> Path:
    if chosen := os.environ.get("POOLPOLICY_HOME"):
        try:
            return Path(chosen).expanduser().resolve()
        except RuntimeError:
            raise CommandFailed(f"POOLPOLICY_HOME is {chosen!r}, which leads nowhere. Give a full path.") from None
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return (state / ("poolpolicy-demo" if demo else "poolpolicy")).resolve()


def network_filesystem(folder: Path) -> str:
    """Returns the type of the folder's filesystem if other hosts can share it, or ""."""
    lines = MOUNTS.read_text(errors="replace").splitlines() if MOUNTS.exists() else []
    # Of two mounts at one place, the later is on top.
    kinds = {Path(place.replace("\\040", " ")): kind for _, place, kind, *_ in map(str.split, lines)}
    kind = next((kinds[place] for place in (folder, *folder.parents) if place in kinds), "")
    return kind if kind.removeprefix("fuse.") in _NETWORK_FILESYSTEMS else ""


def _keep_private(home: Path) -> None:
    """The home's own mode is left alone, since it may be a folder that holds other things."""
    for name in (*(DATABASE + ending for ending in ("", *JOURNALS)), SECRET_KEY, QUEUE, *_LOCKS):
        with suppress(FileNotFoundError):
            if (mode := (home / name).stat().st_mode) & 0o077:
                (home / name).chmod(mode & 0o700)


def _claim(home: Path, *, demo: bool) -> None:
    marked = (home / DEMO_MARK).is_file()
    if marked and not demo:
        raise CommandFailed(
            f"{home} holds the demo's sample data. Add --demo, or set POOLPOLICY_HOME to another folder."
        )
    if demo and not marked:
        if (home / DATABASE).exists() or (home / SECRET_KEY).exists():
            raise CommandFailed(
                f"{home} holds real state, which the demo must not touch. "
                "Unset POOLPOLICY_HOME, or set it to an empty folder."
            )
        (home / DEMO_MARK).write_text(
            "This folder holds PoolPolicy's sample data. Delete it to start the demo afresh.\n"
        )
