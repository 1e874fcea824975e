"""Comparisons with one ad on each side: each operand is evaluated alone, and numpy compares them."""

from __future__ import annotations

import numpy as np

from poolpolicy.core.condor.ads.table import Numbers, Rows
from poolpolicy.core.condor.classads.syntax import Node
from poolpolicy.core.condor.matching.arithmetic import compare_sums
from poolpolicy.core.condor.matching.operands import (
    BY_VALUE,
    ODD,
    ORDERS,
    STRING,
    Operand,
    Strings,
    operand_of,
    truths_of,
)
from poolpolicy.core.condor.matching.pairwise import Scope
from poolpolicy.core.condor.matching.relation import Relation, with_exceptions
from poolpolicy.core.condor.matching.side import joint

_FEW_CELLS = 100_000


def compare(node: Node, scope: Scope, strings: Strings) -> Relation:
    left, right = (operand_of(child.text, scope, strings) for child in node.children)
    height, width = scope.shape
    own_ok, other_ok = np.ones(height, bool), np.ones(width, bool)
    for operand in (left, right):
        plain = (operand.kinds != ODD) & ((operand.kinds != STRING) | (node.value not in ORDERS))
        ok = other_ok if operand.on_other else own_ok
        ok &= plain[operand.classes]
        if operand.holds is not None:
            own_ok &= operand.holds
    if 2 * own_ok.sum() < height:
        own_ok[:] = False
    quick = _relate(node.value, left, right, scope)
    return with_exceptions(quick, own_ok, other_ok, lambda *part: compare_sums(node, scope.part(*part), strings))


def _relate(symbol: str, left: Operand, right: Operand, scope: Scope) -> Relation:
    a, b = (operand.folded if symbol in BY_VALUE else operand.exact for operand in (left, right))
    if left.on_other == right.on_other:
        classes, first = joint(left.classes, right.classes)
        i, j = left.classes[first], right.classes[first]
        truths = truths_of(symbol, left.kinds[i], a[i], right.kinds[j], b[j])[:, None]
        relation = Relation(classes, np.zeros(scope.shape[not left.on_other], np.intp), truths)
    else:
        (rows, i), (columns, j) = _merge_alike(left.kinds, a, b), _merge_alike(right.kinds, b, a)
        truths = truths_of(symbol, left.kinds[i, None], a[i, None], right.kinds[j], b[j])
        relation = Relation(rows[left.classes], columns[right.classes], truths)
    return relation.transposed() if left.on_other else relation


def _merge_alike(kinds: Rows, values: Numbers, against: Numbers) -> tuple[Rows, Rows]:
    """Values that fall between the same two of the other operand's compare alike."""
    if len(values) * len(against) < _FEW_CELLS or len(against) == 1:
        return np.arange(len(values)), np.arange(len(values))
    marks = np.unique(against)
    return joint(kinds, np.searchsorted(marks, values, "left") + np.searchsorted(marks, values, "right"))
