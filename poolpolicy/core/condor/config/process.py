"""The child process of `check`. It loads each file as the config, and prints a line with its first problem."""

import json
import os
import re
import resource
import signal
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import classad2
import htcondor2

from poolpolicy.core.condor.classads.syntax import ExpressionError, parse, to_new_syntax

# Macros that refer to each other expand for ever.
_CPU_SECONDS = 3
_MEMORY_BYTES = 2**30
_SET = re.compile(r"^\s*([\w.]+)\s*@?=", re.MULTILINE)
_TYPICAL_NODE = 'START = TARGET.Owner == "a" || TARGET.Owner == "b"\nRANK = RequestMemory\n'


def first_problem(text: str, expressions: Sequence[str]) -> str:
    path = Path.home() / "policy.conf"
    os.environ["CONDOR_CONFIG"] = str(path)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    for own_config, situation in (("", ""), (_TYPICAL_NODE, " on a node with its own START and RANK")):
        path.write_text(own_config + text, encoding="utf-8")
        htcondor2.reload_config()
        # Daemons expand macros that nobody asked us to check, and would hang on those too.
        # Any cycle passes through a macro that this file sets.
        for name in set(_SET.findall(text.replace("\\\n", ""))):
            _expand(name)
        advertised = _expand("STARTD_ATTRS").replace(",", " ").split()
        for name in dict.fromkeys([*expressions, *advertised]):
            if problem := _problem(_expand(name)):
                return f"{name}{situation} {problem}"
    return ""


def _expand(name: str) -> str:
    return str(htcondor2.param.get(name, "")).strip()


@lru_cache(maxsize=1024)
def _problem(text: str) -> str:
    if not text:
        return "is empty or not set. Give it an expression."
    # Daemons read config values in old syntax.
    expression = to_new_syntax(text)
    try:
        parse(expression)
        classad2.ExprTree(expression)
    except ExpressionError as error:
        return f"is not a valid expression. {error}: {text[:200]}"
    except classad2.ClassAdException:
        return f"is an expression that HTCondor refuses: {text[:200]}"
    return ""


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    for file in json.load(sys.stdin):
        print(json.dumps(first_problem(*file)), flush=True)
