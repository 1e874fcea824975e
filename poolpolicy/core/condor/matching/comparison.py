"""Comparisons with one ad on each side: each operand is evaluated alone, and numpy compares them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Numbers, Rows
from poolpolicy.core.condor.classads.syntax import Node
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.pairwise import Scope, is_self_contained, pairwise
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.relation import Block, Relation, Truths, stitch
from poolpolicy.core.condor.matching.side import Grouping, joint

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_BY_VALUE = {"==": operator.eq, "!=": operator.ne, **_ORDERS}
OPERATORS = frozenset([*_BY_VALUE, "=?=", "=!="])

# ODD is whatever numpy might compare otherwise than HTCondor: lists, ads, times, NaN, integers past 2**53.
BOOLEAN, INTEGER, REAL, STRING, UNDEFINED, ERROR, ODD = range(7)
_FEW_CELLS = 100_000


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
    holds: Mask | None = None


def compare(node: Node, scope: Scope, strings: Strings) -> Relation:
    left, right = (_operand(child.text, scope, strings) for child in node.children)
    height, width = scope.shape
    own_ok, other_ok = np.ones(height, bool), np.ones(width, bool)
    for operand in (left, right):
        plain = (operand.kinds != ODD) & ((operand.kinds != STRING) | (node.value not in _ORDERS))
        ok = other_ok if operand.on_other else own_ok
        ok &= plain[operand.classes]
        if operand.holds is not None:
            own_ok &= operand.holds
    quick = _relate(node.value, left, right, scope)
    if own_ok.all() and other_ok.all():
        return quick
    own, odd_own, other, odd_other = map(np.flatnonzero, (own_ok, ~own_ok, other_ok, ~other_ok))
    blocks: list[Block] = []
    if len(own) and len(other):
        blocks.append((own, other, Relation(quick.own[own], quick.other[other], quick.truths)))
    for rows, columns in ((own, odd_other), (odd_own, np.arange(width))):
        if len(rows) and len(columns):
            blocks.append((rows, columns, pairwise(node.text, scope.part(rows, columns))))
    return stitch(height, width, blocks)


def own_values(text: str, own: Grouping, usable: Mask) -> list[Any]:
    """The value for each class, evaluated with no other ad; FAILED where not `usable`."""
    side, values = own.side, [bindings.FAILED] * len(own)
    expression, wanted = side.expression(text), np.flatnonzero(usable)
    for index, ad in zip(wanted.tolist(), own.ad_texts(wanted), strict=True):
        values[index] = bindings.evaluate(expression, bindings.make_ad(ad), side.empty_ad)
    return values


def _operand(text: str, scope: Scope, strings: Strings) -> Operand:
    key = ("own operand", text, id(scope.own_rows), scope.in_progress, strings)
    if key in scope.own.memo:
        return scope.own.memo[key]
    own = scope.group_own(reads_of(text))
    alone = own.per_class(lambda closure: is_self_contained(closure, scope.other))
    if alone.all():
        operand = _typed(False, own.classes, own_values(text, own, alone), strings)
        if id(scope.own_rows) in scope.own.lasting_rows and not any(closure.foreign for closure in own.closures):
            scope.own.memo[key] = operand
        return operand
    commonest = int(np.bincount(own.classes).argmax())
    closure = own.closures[own.closure_of[commonest]]
    if alone[own.classes].mean() > 0.5 or alone[commonest] or closure.trouble or closure.hidden or closure.hazard:
        return _typed(False, own.classes, own_values(text, own, alone), strings)
    [ad] = own.ad_texts(np.array([commonest]))
    values = _other_operand(text, ad, scope.other.known(closure.foreign), scope, strings)
    return Operand(True, values.classes, values.kinds, values.folded, values.exact, own.classes == commonest)


def _other_operand(text: str, own_ad: str, names: frozenset[str], scope: Scope, strings: Strings) -> Operand:
    key = ("other operand", text, own_ad, strings)
    lasting = scope.other_rows is scope.other.rows
    if lasting and key in scope.other.memo:
        return scope.other.memo[key]
    other = scope.group_other(names)
    wanted = np.flatnonzero(other.per_class(lambda closure: is_self_contained(closure, scope.own)))
    expression, ad, values = scope.own.expression(text), bindings.make_ad(own_ad), [bindings.FAILED] * len(other)
    for index, target in zip(wanted.tolist(), other.ad_texts(wanted), strict=True):
        values[index] = bindings.evaluate(expression, ad, bindings.make_ad(target))
    operand = _typed(True, other.classes, values, strings)
    # Whether an ad is self-contained depends on what the opposite table holds, unless it reads nothing there.
    if lasting and not any(closure.foreign for closure in other.closures):
        scope.other.memo[key] = operand
    return operand


def _typed(on_other: bool, classes: Rows, values: Sequence[Any], strings: Strings) -> Operand:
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
    return Operand(on_other, classes, kinds.astype(np.intp), folded, exact)


def _relate(symbol: str, left: Operand, right: Operand, scope: Scope) -> Relation:
    a, b = (operand.folded if symbol in _BY_VALUE else operand.exact for operand in (left, right))
    if left.on_other == right.on_other:
        classes, first = joint(left.classes, right.classes)
        i, j = left.classes[first], right.classes[first]
        truths = _truths(symbol, left.kinds[i], a[i], right.kinds[j], b[j])[:, None]
        relation = Relation(classes, np.zeros(scope.shape[not left.on_other], np.intp), truths)
    else:
        (rows, i), (columns, j) = _merge_alike(left.kinds, a, b), _merge_alike(right.kinds, b, a)
        truths = _truths(symbol, left.kinds[i, None], a[i, None], right.kinds[j], b[j])
        relation = Relation(rows[left.classes], columns[right.classes], truths)
    return relation.transposed() if left.on_other else relation


def _merge_alike(kinds: Rows, values: Numbers, against: Numbers) -> tuple[Rows, Rows]:
    """Values that fall between the same two of the other operand's compare alike."""
    if len(values) * len(against) < _FEW_CELLS or len(against) == 1:
        return np.arange(len(values)), np.arange(len(values))
    marks = np.unique(against)
    return joint(kinds, np.searchsorted(marks, values, "left") + np.searchsorted(marks, values, "right"))


def _truths(symbol: str, left_kinds: Rows, left: Numbers, right_kinds: Rows, right: Numbers) -> Truths:
    if symbol not in _BY_VALUE:
        return (((left_kinds == right_kinds) & (left == right)) == (symbol == "=?=")).view(np.uint8)
    truths = _BY_VALUE[symbol](left, right).view(np.uint8)
    if max(left_kinds.max(), right_kinds.max()) >= STRING:
        truths[(left_kinds == STRING) != (right_kinds == STRING)] = Truth.ERROR
        truths[(left_kinds == UNDEFINED) | (right_kinds == UNDEFINED)] = Truth.UNDEFINED
        truths[(left_kinds == ERROR) | (right_kinds == ERROR)] = Truth.ERROR
    return truths
