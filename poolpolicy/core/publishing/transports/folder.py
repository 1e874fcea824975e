"""Delivery to a folder that the worker can reach."""

import fcntl
import hashlib
import os
import shutil
import stat
from pathlib import Path
from typing import BinaryIO

from poolpolicy.core.publishing.models import Target
from poolpolicy.core.publishing.transports.outcome import DeliveryError
from poolpolicy.core.publishing.transports.parcel import HEAD_BYTES, Found, Parcel, Step
from poolpolicy.core.web.health import FULL_DISK_ERRORS


def send(target: Target, parcel: Parcel) -> None:
    path = Path(target.file_path)
    try:
        # Asked before the lock too, so that a refusal leaves nothing behind in someone else's folder.
        if parcel.step_at(str(path), _look_at(path)) is not Step.LEAVE:
            _replace(path, parcel)
    except OSError as error:
        advice = "The folder must exist, and the worker's account must be able to read and write there."
        advice = "Its disk is full." if error.errno in FULL_DISK_ERRORS else advice
        raise DeliveryError(f"Cannot write {path}: {error.strerror}. {advice}") from error


def has_file(target: Target, checksum: str) -> bool:
    try:
        return bool(checksum) and _look_at(Path(target.file_path)).checksum == checksum
    except OSError:
        return False


def _look_at(path: Path) -> Found:
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return Found("other")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES).decode(errors="replace")
            file.seek(0)
            return Found("file", hashlib.file_digest(file, "sha256").hexdigest(), head)
    except FileNotFoundError:
        return Found("nothing")


def _replace(path: Path, parcel: Parcel) -> None:
    # HTCondor skips hidden files, so a node that reads the folder meanwhile never sees half of one.
    scratch = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644), "wb") as file:
        # Another target, or a worker that was frozen past its lease, may be writing here.
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(file.fileno()), scratch.stat()):
            raise DeliveryError(f"Another worker was writing {path}.")
        try:
            _fill(file, path, parcel)
        except (OSError, DeliveryError):
            scratch.unlink()
            raise
        scratch.replace(path)
        parcel.was_written = True


def _fill(file: BinaryIO, path: Path, parcel: Parcel) -> None:
    found = _look_at(path)
    if parcel.step_at(str(path), found) is Step.COPY_THEN_WRITE:
        copy = path.with_name(f".{path.name}.{found.copy_suffix}")
        copy.unlink(missing_ok=True)
        shutil.copy(path, copy)
        parcel.copies.append(str(copy))
    file.truncate()
    file.write(parcel.text.encode())
    file.flush()
    os.fchmod(file.fileno(), 0o644)
    os.fsync(file.fileno())
