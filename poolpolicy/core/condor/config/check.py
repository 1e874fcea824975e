"""Checks an HTCondor config file before any daemon reads it."""

import json
import math
import os
import re
import signal
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from poolpolicy.core.condor.isolation import run_module

MAX_CHARACTERS = 2_000_000
_STARTUP_SECONDS = 30
# The files that one process checks.
_LEAST_FILES, _MOST_FILES = 20, 300
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_REACHES_OUT = re.compile(r"^@?(?:include|use)\b(?!\s*=)|^[\w.]*LOCAL_(?:ROOT_)?CONFIG|\$ENV\b", re.IGNORECASE)
_STATEMENT = re.compile(r"[\w.]+\s*(?:=.*|@=\s*(?P<tag>\w+))|(?i:(?:if|elif)\s.*|else|endif)", re.ASCII)


class ConfigError(ValueError):
    """A file that must not reach a daemon."""


@dataclass(frozen=True)
class ConfigFile:
    """`expressions` are the macros that must each expand to one valid expression, as those in STARTD_ATTRS must."""

    title: str
    text: str
    expressions: tuple[str, ...]


def check_configs(files: Sequence[ConfigFile]) -> None:
    """Each must load, alone and after a node's own START and RANK, without reading or running anything else."""
    for file in files:
        try:
            _check_lines(file.text)
        except ConfigError as error:
            raise ConfigError(f"{file.title} failed its check. {error}") from None
    cores = os.cpu_count() or 1
    size = min(max(math.ceil(len(files) / cores), _LEAST_FILES), _MOST_FILES)
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    with ThreadPoolExecutor(cores) as threads:
        for batch, problems in zip(batches, threads.map(_load, batches), strict=True):
            for file, problem in zip(batch, problems, strict=False):
                if problem:
                    raise ConfigError(f"{file.title} failed its check. {problem}")


def _load(files: Sequence[ConfigFile]) -> list[str]:
    """Returns each file's problem, or "", up to the first file that stops the process."""
    with tempfile.TemporaryDirectory(prefix="poolpolicy-") as folder:
        process = run_module(
            "poolpolicy.core.condor.config.process",
            stdin=json.dumps([(file.text, file.expressions) for file in files]),
            environment={"CONDOR_CONFIG": "/dev/null", "HOME": folder},
            timeout=_STARTUP_SECONDS + len(files),
        )
    problems = list(map(json.loads, process.stdout.splitlines()))
    if process.returncode in (-signal.SIGKILL, -signal.SIGPROF) or "bad_alloc" in process.stderr:
        return [*problems, "HTCondor never finishes expanding the file. Look for macros that refer to each other."]
    detail = " ".join(process.stderr.replace(f"{folder}/", "").split())[-300:] or f"exit status {process.returncode}"
    return [*problems, f"HTCondor cannot load the file: {detail}"]


def _check_lines(text: str) -> None:
    """Allows only settings and conditions, since loading a file runs whatever it includes."""
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"The file has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    continued, block_end, joined = False, "", ""
    for number, raw in enumerate(text.replace("\r\n", "\n").removesuffix("\n").split("\n"), 1):
        line = raw.strip(" \t")
        if _CONTROL.search(line):
            raise ConfigError(f"Line {number} holds a control character. Remove it.")
        if line.startswith("#"):
            if continued or line.endswith("\\"):
                raise ConfigError(f"Line {number} joins a comment to another line with a backslash. Remove one.")
            continue
        joined = joined[-4:] + line if continued else line
        if _REACHES_OUT.search(line) or "$ENV" in joined.upper():
            raise ConfigError(
                f"Line {number} draws on another file, a template, a command or the environment: {line[:60]!r}. "
                "Write the settings out instead."
            )
        if block_end:
            block_end = "" if line == block_end else block_end
        elif line and not continued:
            if not (statement := _STATEMENT.fullmatch(line)):
                raise ConfigError(f"Line {number} is not of the form NAME = value: {line[:60]!r}.")
            block_end = f"@{statement['tag']}" if statement["tag"] else ""
        continued, joined = line.endswith("\\"), joined.removesuffix("\\")
    if continued or block_end:
        raise ConfigError(f"The file ends in the middle of a value; it lacks {block_end or 'a line after the last'}.")
