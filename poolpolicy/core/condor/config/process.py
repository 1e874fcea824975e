"""The child process of `config_check`: loads each file as the config, and prints the first problem."""

import json
import os
import resource
import sys
from collections.abc import Mapping, Sequence

import classad2
import htcondor2

from poolpolicy.core.condor.classads.syntax import ExpressionError, parse, to_new_syntax

# Macros that refer to each other expand for ever.
_CPU_SECONDS = 3
_MEMORY_BYTES = 2**30


def first_problem(*, situations: Mapping[str, str], expressions: Sequence[str]) -> str:
    """`situations` maps each file to the words that tell it apart in a message."""
    for path, situation in situations.items():
        os.environ["CONDOR_CONFIG"] = path
        htcondor2.reload_config()
        # Daemons expand macros that nobody asked us to check, and would hang on those too.
        dict(htcondor2.param)
        advertised = _expand("STARTD_ATTRS").replace(",", " ").split()
        for name in dict.fromkeys([*expressions, *advertised]):
            if problem := _problem(_expand(name)):
                return f"{name}{situation} {problem}"
    return ""


def _expand(name: str) -> str:
    return str(htcondor2.param.get(name, "")).strip()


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
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    json.dump(first_problem(**json.load(sys.stdin)), sys.stdout)
