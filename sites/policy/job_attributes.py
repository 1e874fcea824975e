"""Tests of a job's attributes that give the same answer every time.

A job's attribute can be an expression that reads the slot, the clock or random(). A rule that evaluated it could be
true at the match and false once claimed, which crashes the startd with every job on it. So each test first looks at
how the attribute is written, and is false for anything but a literal.
"""

import re
from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import STRING, quote

# The class in brackets is a double quote, and the lookahead is the end.
# Neither a backslash nor a dollar sign would survive a pilot's shell scripts.
_STRING_LITERAL = "^[^ !#-~][ !#-~]*[^ !#-~](?!.)"
_NUMBER_LITERAL = "^[0-9.]+(E[+-][0-9]+)?(?!.)"
# Only the collector's copy of a slot ad has LastHeardFrom, so this never holds for the negotiator.
# A slot that has run a job under its claim has entered another activity since.
JUST_CLAIMED = (
    'MY.LastHeardFrom =?= undefined && MY.State =?= "Claimed" && '
    "MY.EnteredCurrentActivity =?= MY.EnteredCurrentState && (time() - MY.EnteredCurrentState < 10) =?= true"
)


def is_true(name: str) -> str:
    return _guarded(f'{_as_written(name)} =?= "true"', f"TARGET.{name} =?= true")


def is_one_of(name: str, values: Sequence[str]) -> str:
    """A value that ends in * is a prefix."""

    def fits(value: str) -> str:
        prefix = value.removesuffix("*")
        part = f"TARGET.{name}" if prefix == value else f"substr(TARGET.{name}, 0, {len(prefix)})"
        return f"{part} =?= {quote(prefix)}"

    tests = " || ".join(map(fits, values))
    return _guarded(_is_written_as(_STRING_LITERAL, name), f"({tests})")


def is_positive(name: str) -> str:
    return _guarded(_is_written_as(_NUMBER_LITERAL, name), f"(TARGET.{name} > 0) =?= true")


def once_for_each_claim(test: str) -> str:
    """For a test that must take expressions. The job that has just claimed a slot is not asked again."""
    return f"({test}) =?= true || ({JUST_CLAIMED})"


def on_the_job_alone(test: str) -> str:
    """The same test for a query of the queue, where the job is the only ad."""
    on_target = rf"({STRING})|evalInEachContext\((unparse\(\w+\)), \{{TARGET\}}\)\[0\]|\bTARGET\."
    return re.sub(on_target, lambda match: match[1] or match[2] or "", test)


def read_as_written(test: str) -> set[str]:
    """The lower-case names of the job attributes that a test takes only as literals."""
    return {name.lower() for name in re.findall(r"evalInEachContext\(\s*unparse\(\s*(\w+)", test)}


def _guarded(is_literal: str, test: str) -> str:
    # Naming TARGET.name also tells the negotiator to keep jobs apart that differ in it.
    return f"({is_literal} && {test})"


def _is_written_as(pattern: str, name: str) -> str:
    return f'regexp("{pattern}", {_as_written(name)}) =?= true'


def _as_written(name: str) -> str:
    # unparse() looks only in the ad that it is evaluated in, so unparse(TARGET.name) finds nothing.
    return f"evalInEachContext(unparse({name}), {{TARGET}})[0]"
