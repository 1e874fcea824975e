#!/usr/bin/env python3
"""Runs a PoolPolicy command from a checkout, first building .venv if it is missing or out of date.

This file uses only the standard library, and syntax that an old Python 3 can read far enough to say that it is too old.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
VENV = CHECKOUT / ".venv"
PYTHON = VENV / "bin" / "python"
LOCK = VENV / "build.lock"
UNFINISHED = VENV / "build.unfinished"
OLDEST_PYTHON = (3, 11)


def main() -> None:
    if sys.platform != "linux":
        sys.exit("PoolPolicy needs Linux, as HTCondor's Python package does. Use a Linux machine, container or WSL.")
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("PoolPolicy needs Python 3.11 or later, and this is " + sys.version.split()[0] + ". Use a newer one.")
    arguments = sys.argv[1:]
    requirements = CHECKOUT / ("requirements-test.txt" if arguments[:1] == ["test"] else "requirements.txt")
    try:
        if not is_installed(requirements):
            build(requirements)
    except OSError as error:
        sys.exit("Cannot build " + str(VENV) + ": " + str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the command again to finish installing.")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    # -P keeps the working directory off the import path, where a stray jobs.py would shadow our package.
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", "poolpolicy", *arguments])


def stamp_of(requirements: Path) -> Path:
    return VENV / (requirements.stem + ".installed")


def digest_of(requirements: Path) -> str:
    return hashlib.sha256(requirements.read_bytes()).hexdigest()


def is_installed(requirements: Path) -> bool:
    stamp = stamp_of(requirements)
    return (
        PYTHON.exists() and not UNFINISHED.exists() and stamp.exists() and stamp.read_text() == digest_of(requirements)
    )


def build(requirements: Path) -> None:
    import fcntl  # Not at the top, since Windows lacks it and must get as far as the message above.

    VENV.mkdir(exist_ok=True)
    with LOCK.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed(requirements):
            return
        print("Installing", requirements.name, "into", VENV, "(once; it can take a few minutes)", file=sys.stderr)
        # An interrupted pip can leave half a package that it later takes for a whole one.
        afresh = UNFINISHED.exists() or not PYTHON.exists()
        UNFINISHED.touch()
        if afresh:
            empty_venv()
            if run([sys.executable, "-I", "-m", "venv", str(VENV)], lock.fileno()) != 0:
                sys.exit("Python could not create a virtual environment. On Debian or Ubuntu, install python3-venv.")
        pip = [str(PYTHON), "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]
        status = run([*pip, "install", "--quiet", "--require-hashes", "-r", str(requirements)], lock.fileno())
        if status > 0 and not afresh:
            UNFINISHED.unlink()  # pip gave up by itself, so what was installed before is still good.
        if status != 0:
            sys.exit(
                "pip could not install " + requirements.name + "; its reason is above. It needs to reach a package "
                "index, and HTCondor's package needs glibc 2.28 or later. Put that right, and run the command again."
            )
        stamp_of(requirements).write_text(digest_of(requirements))
        UNFINISHED.unlink()


def empty_venv() -> None:
    for path in set(VENV.iterdir()) - {LOCK, UNFINISHED}:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def run(command: "list[str]", lock: int) -> int:
    """Stdout is kept for the command's own answer. The child shares the lock, in case it outlives us."""
    return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, pass_fds=[lock])


if __name__ == "__main__":
    main()
