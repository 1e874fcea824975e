"""Checks an HTCondor config file before any daemon reads it."""

import json
import re
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from poolpolicy.core.condor.isolation import run_module

MAX_CHARACTERS = 2_000_000
_TIMEOUT_SECONDS = 30
_TYPICAL_NODE = 'START = TARGET.Owner == "a" || TARGET.Owner == "b"\nRANK = RequestMemory\n'
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_REACHES_OUT = re.compile(r"^@?(?:include|use)\b(?!\s*=)|^[\w.]*LOCAL_(?:ROOT_)?CONFIG|\$ENV\b", re.IGNORECASE)
_STATEMENT = re.compile(r"[\w.]+\s*(?:=.*|@=\s*(?P<tag>\w+))|(?i:(?:if|elif)\s.*|else|endif)", re.ASCII)


class ConfigError(ValueError):
    """A file that must not reach a daemon."""


def check_config(text: str, *, expressions: Sequence[str]) -> None:
    """The file must load, alone and after a node's own START and RANK, without reading or running anything else.

    Each macro in `expressions` or in STARTD_ATTRS must then expand to one valid expression.
    """
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"The file has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    _check_lines(text)
    with tempfile.TemporaryDirectory(prefix="poolpolicy-") as folder:
        alone, after = Path(folder, "policy.conf"), Path(folder, "node.conf")
        alone.write_text(text, encoding="utf-8")
        after.write_text(_TYPICAL_NODE + text, encoding="utf-8")
        situations = {str(alone): "", str(after): " on a node with its own START and RANK"}
        process = run_module(
            "poolpolicy.core.condor.config.process",
            stdin=json.dumps({"situations": situations, "expressions": list(expressions)}),
            environment={"CONDOR_CONFIG": "/dev/null", "HOME": folder},
            timeout=_TIMEOUT_SECONDS,
        )
    if process.returncode in (-signal.SIGKILL, -signal.SIGXCPU) or "bad_alloc" in process.stderr:
        raise ConfigError("HTCondor never finishes expanding the file. Look for macros that refer to each other.")
    if process.returncode:
        detail = " ".join(process.stderr.replace(f"{folder}/", "").split())[-300:]
        raise ConfigError(f"HTCondor cannot load the file: {detail or f'exit status {process.returncode}'}")
    if problem := json.loads(process.stdout):
        raise ConfigError(problem)


def _check_lines(text: str) -> None:
    """Allows only settings and conditions, since loading a file runs whatever it includes."""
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
