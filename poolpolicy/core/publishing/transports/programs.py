"""Running ssh and git: no shell, no terminal, and bounded time."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolpolicy.core.publishing.transports.outcome import DeliveryError

_OUTPUT_BYTES = 2**20
_COMPLAINT_LENGTH = 400


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str

    @property
    def complaint(self) -> str:
        """The end of what the program said, on one line."""
        words = self.errors.replace("\0", " ").split()
        return " ".join(words)[-_COMPLAINT_LENGTH:].rstrip(".") or f"exit status {self.status}"


def run(command: Sequence[str], *, stdin: str, seconds: float, environment: Mapping[str, str]) -> Finished:
    """Raises TimeoutError, once the program and its children are dead."""
    # Files, since a shared ssh connection that lingers would keep a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=errors, env=environment, process_group=0
            )
        except OSError as error:
            raise DeliveryError(f"The worker cannot run {command[0]}: {error.strerror}. Is it installed?") from error
        with process:
            try:
                process.communicate(stdin.encode(), timeout=seconds)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise TimeoutError from None
        texts = (os.pread(file.fileno(), _OUTPUT_BYTES, 0).decode(errors="replace") for file in (output, errors))
        return Finished(process.returncode, *texts)
