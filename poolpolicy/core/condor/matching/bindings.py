"""Evaluation by HTCondor's own library, so that the meaning of every leaf stays HTCondor's."""

import re
from enum import IntEnum
from typing import Any, TypeAlias

# First, or stringListMember is Error and CurrentTime Undefined, silently.
import htcondor2  # noqa: F401  # isort: skip
import classad2

from poolpolicy.core.condor.classads.literals import STRING

Ad: TypeAlias = classad2.ClassAd
Expression: TypeAlias = classad2.ExprTree
UNDEFINED = classad2.Value.Undefined
ERROR = classad2.Value.Error
FAILED = object()

_TIME_CALL = re.compile(rf"({STRING})|\btime\s*\(\s*\)", re.IGNORECASE)


class Truth(IntEnum):
    FALSE = 0
    TRUE = 1
    UNDEFINED = 2
    ERROR = 3
    # We could not find out.
    UNKNOWN = 4


def pin_clock(text: str, now: int | str) -> str:
    """Puts a moment, or the name of an attribute that holds one, in place of each call of time()."""
    return _TIME_CALL.sub(lambda match: match[1] or f"({now})", text) if "(" in text else text


def make_ad(text: str) -> Ad | None:
    try:
        return Ad(text)
    except (classad2.ClassAdException, ValueError):
        return None


def make_expression(text: str) -> Expression | None:
    try:
        return Expression(text)
    except (classad2.ClassAdException, ValueError):
        return None


def evaluate(expression: Expression | None, own: Ad | None, other: Ad | None) -> Any:
    if expression is None or own is None or other is None:
        return FAILED
    try:
        return expression.eval(own, other)
    except (classad2.ClassAdException, ValueError, OverflowError, RuntimeError):
        return FAILED


def alone(expression: Expression | None, ad: Ad | None) -> Any:
    """Evaluates with no other ad, which spares the bindings nine tenths of their time."""
    if expression is None or ad is None:
        return FAILED
    try:
        return expression.eval(ad)
    except (classad2.ClassAdException, ValueError, OverflowError, RuntimeError):
        return FAILED


def truth_of(value: Any) -> Truth:
    if value is True:
        return Truth.TRUE
    if value is False:
        return Truth.FALSE
    if value is UNDEFINED:
        return Truth.UNDEFINED
    if value is FAILED:
        return Truth.UNKNOWN
    return Truth(bool(value)) if type(value) in (int, float) else Truth.ERROR
