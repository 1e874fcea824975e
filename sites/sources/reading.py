"""Reading a group's source, in a process of its own, since a stalled server or file system cannot be interrupted."""

import json
import os
import stat
import sys
from pathlib import Path
from urllib.parse import urlsplit

import requests

from poolpolicy.core.condor.isolation import run_module
from sites.sources.parsing import SourceError, names_in

MAX_BYTES = 2 * 2**20
SECONDS = 10
_STARTUP_SECONDS = 3


def read_source(source: str) -> list[str]:
    done = run_module(__name__, stdin=source, environment=os.environ, timeout=SECONDS + _STARTUP_SECONDS)
    if done.returncode:
        raise SourceError(f"The source could not be read within {SECONDS} s.")
    if isinstance(answer := json.loads(done.stdout), str):
        raise SourceError(answer)
    return answer


def _names_at(source: str) -> list[str]:
    data = _from_server(source) if urlsplit(source).scheme else _from_file(source)
    if len(data) > MAX_BYTES:
        raise SourceError(f"The source is larger than {MAX_BYTES // 2**20} MiB, which is the limit.")
    return names_in(data.decode(json.detect_encoding(data), errors="replace"))


def _from_file(path: str) -> bytes:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise SourceError("The source is not a plain file.")
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SourceError(f"The source cannot be read: {error.strerror}.") from None


def _from_server(url: str) -> bytes:
    data = b""
    try:
        # A redirect could lead to a host that no admin chose, or to a sign-in page.
        with requests.get(url, timeout=SECONDS, stream=True, allow_redirects=False) as reply:
            if reply.status_code != 200:
                advice = " Give the address that it leads to." * reply.is_redirect
                raise SourceError(f"The source answered with HTTP status {reply.status_code}.{advice}")
            for piece in reply.iter_content(2**16):
                if len(data := data + piece) > MAX_BYTES:
                    break
    except requests.exceptions.SSLError:
        raise SourceError("The certificate of the source's server could not be verified.") from None
    except requests.RequestException:
        raise SourceError(f"The source's server could not be reached, broke off, or took over {SECONDS} s.") from None
    return data


if __name__ == "__main__":
    try:
        print(json.dumps(_names_at(sys.stdin.read())))
    except SourceError as error:
        print(json.dumps(str(error)))
