"""The values of an expression that reads one ad, as arrays that numpy can compare as HTCondor would."""

from __future__ import annotations

import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Numbers, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.closure import Closure
from poolpolicy.core.condor.matching.pairwise import Scope, is_self_contained
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.relation import Truths
from poolpolicy.core.condor.matching.rewriting import is_rewritable, with_references
from poolpolicy.core.condor.matching.side import Grouping

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
BY_VALUE = {"==": operator.eq, "!=": operator.ne, **ORDERS}
OPERATORS = frozenset([*BY_VALUE, "=?=", "=!="])

_PLAIN_LITERAL = re.compile(r'0|[1-9][0-9]{0,14}|"[ !#-\[\]-~]*"')

# ODD is whatever numpy might compare otherwise than HTCondor: lists, ads, times, NaN, integers past 2**53.
BOOLEAN, INTEGER, REAL, STRING, UNDEFINED, ERROR, ODD = range(7)


class Strings:
    """Gives each string a number, shared by all the operands that may meet."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._next = itertools.count()

    def numbers(self, text: str) -> tuple[int, int]:
        """Without and with regard to letter case, which to HTCondor is that of ASCII."""
        exact = text.encode()
        return self._number(exact.lower()), self._number(exact)

    def _number(self, key: bytes) -> int:
        return self._numbers.setdefault(key, next(self._next))


@dataclass(frozen=True, eq=False)
class Operand:
    """Values for the classes of one side. They hold only for the own positions in `holds`."""

    on_other: bool
    classes: Rows
    kinds: Rows
    folded: Numbers
    exact: Numbers
    values: Sequence[Any]
    holds: Mask | None = None


def own_values(text: str, own: Grouping, usable: Mask) -> list[Any]:
    """The value for each class, evaluated with no other ad; FAILED where not `usable`."""
    side, (where, name) = own.side, syntax.reference(syntax.unwrap(syntax.parse(text))) or ("target", "")
    values = [bindings.FAILED] * len(own) if where == "target" or name in own.in_progress else _literals(name, own)
    wanted = np.flatnonzero(usable & np.array([value is bindings.FAILED for value in values], bool))
    expression = side.expression(text)
    for index, ad in zip(wanted.tolist(), own.ad_texts(wanted), strict=True):
        values[index] = bindings.alone(expression, bindings.make_ad(ad))
    return values


def _literals(name: str, own: Grouping) -> list[Any]:
    """Returns each class's value of an attribute if it is a plain whole number or string, and otherwise FAILED."""
    column = own.side.ads.column(name)
    return [
        (text[1:-1] if text[0] == '"' else int(text)) if _PLAIN_LITERAL.fullmatch(text) else bindings.FAILED
        for text in map(column.texts.__getitem__, column.at(own.rows).tolist())
    ]


def operand_of(text: str, scope: Scope, strings: Strings) -> Operand:
    key = ("own operand", text, id(scope.own_rows), scope.in_progress, strings)
    if key in scope.own.memo:
        return scope.own.memo[key]
    own = scope.group_own(reads_of(text))
    alone = own.per_class(lambda closure: is_self_contained(closure, scope.other))
    if alone.all():
        operand = typed(False, own.classes, own_values(text, own, alone), strings)
        if id(scope.own_rows) in scope.own.lasting_rows and not any(closure.foreign for closure in own.closures):
            scope.own.memo[key] = operand
        return operand
    commonest = int(np.bincount(own.classes).argmax())
    closure = own.closures[own.closure_of[commonest]]
    if alone[own.classes].mean() > 0.5 or alone[commonest] or closure.trouble or closure.hidden or closure.hazard:
        return typed(False, own.classes, own_values(text, own, alone), strings)
    [ad] = own.ad_texts(np.array([commonest]))
    values = _other_operand(text, ad, closure, scope, strings)
    return replace(values, holds=own.classes == commonest)


def _other_operand(text: str, own_ad: str, closure: Closure, scope: Scope, strings: Strings) -> Operand:
    key = ("other operand", text, own_ad, strings)
    lasting = scope.other_rows is scope.other.rows
    if lasting and key in scope.other.memo:
        return scope.other.memo[key]
    other = scope.group_other(scope.other.known(closure.foreign))
    usable = other.per_class(lambda each: is_self_contained(each, scope.own))
    if not closure.found and is_rewritable(text) and not reads_of(text).names("my"):
        # The own ad has no part in it, so the other can evaluate it as its own.
        values = own_values(with_references(syntax.parse(text), lambda reference: f"MY.{reference[1]}"), other, usable)
    else:
        expression, ad, values = scope.own.expression(text), bindings.make_ad(own_ad), [bindings.FAILED] * len(other)
        wanted = np.flatnonzero(usable)
        for index, target in zip(wanted.tolist(), other.ad_texts(wanted), strict=True):
            values[index] = bindings.evaluate(expression, ad, bindings.make_ad(target))
    operand = typed(True, other.classes, values, strings)
    # Whether an ad is self-contained depends on what the opposite table holds, unless it reads nothing there.
    if lasting and not any(closure.foreign for closure in other.closures):
        scope.other.memo[key] = operand
    return operand


def typed(on_other: bool, classes: Rows, values: Sequence[Any], strings: Strings) -> Operand:
    def describe(value: Any) -> tuple[float, float, float]:
        kind = type(value)
        if kind is int and abs(value) < 2**53:
            return INTEGER, value, value
        if kind is str:
            return STRING, *strings.numbers(value)
        if kind is bool or (kind is float and not math.isnan(value)):
            return BOOLEAN if kind is bool else REAL, value, value
        return UNDEFINED if value is bindings.UNDEFINED else ERROR if value is bindings.ERROR else ODD, 0, 0

    kinds, folded, exact = np.array(list(map(describe, values)), np.float64).T
    return Operand(on_other, classes, kinds.astype(np.intp), folded, exact, values)


def truths_of(symbol: str, left_kinds: Rows, left: Numbers, right_kinds: Rows, right: Numbers) -> Truths:
    if symbol not in BY_VALUE:
        return (((left_kinds == right_kinds) & (left == right)) == (symbol == "=?=")).view(np.uint8)
    truths = BY_VALUE[symbol](left, right).view(np.uint8)
    if max(left_kinds.max(), right_kinds.max()) >= STRING:
        truths[(left_kinds == STRING) != (right_kinds == STRING)] = Truth.ERROR
        truths[(left_kinds == UNDEFINED) | (right_kinds == UNDEFINED)] = Truth.UNDEFINED
        truths[(left_kinds == ERROR) | (right_kinds == ERROR)] = Truth.ERROR
    return truths
