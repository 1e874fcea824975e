"""Delivery to a folder that the worker can reach."""

import fcntl
import os
from pathlib import Path

from poolpolicy.publishing.models import Revision, Target
from poolpolicy.publishing.transports.outcome import DeliveryError, refuse_older


def send(target: Target, revision: Revision) -> None:
    path = Path(target.path, target.file_name)
    # HTCondor skips hidden files, so a node that reads the folder meanwhile never sees half of one.
    scratch = path.with_name(f".{path.name}.new")
    try:
        with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644), "wb") as file:
            # A worker that was frozen past its lease may still be writing.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(file.fileno()), scratch.stat()):
                raise DeliveryError(f"Another worker was writing {path}.")
            refuse_older(revision, path.read_text(errors="replace") if path.exists() else "", str(path))
            file.truncate()
            file.write(revision.files[target.file].encode())
            file.flush()
            os.fchmod(file.fileno(), 0o644)
            os.fsync(file.fileno())
            scratch.replace(path)
    except OSError as error:
        raise DeliveryError(
            f"Cannot write {path}: {error.strerror}. The folder must exist, and the worker's account must be able "
            "to write to it."
        ) from error
