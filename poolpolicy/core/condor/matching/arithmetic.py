"""Comparisons of arithmetic that reads both ads, such as `MY.Memory - TARGET.RequestMemory > 500`.

The bindings evaluate each term alone, and numpy does the arithmetic. With the other terms fixed, the outcome moves one
way as one term grows, in floating point too. So it is found by bisection over that term's values, not for every pair.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Numbers, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.syntax import Kind, Node
from poolpolicy.core.condor.matching import operands
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.operands import ERROR, INTEGER, ODD, REAL, STRING, UNDEFINED, Strings
from poolpolicy.core.condor.matching.pairwise import Scope, pairwise, pairwise_values
from poolpolicy.core.condor.matching.relation import MAX_CELLS, Relation, Truths, with_exceptions
from poolpolicy.core.condor.matching.side import joint

# A longer operand is evaluated pair by pair.
MAX_PARTS = 200
MAX_SEARCHES = 50_000_000
_SEARCHES_AT_ONCE = 200_000
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_EXTREMES: dict[str, Any] = {"min": np.minimum, "max": np.maximum}


@dataclass(frozen=True, eq=False)
class _Term:
    """The value for own position i and other position j has the index `cells.truths[cells.own[i], cells.other[j]]`."""

    cells: Relation
    kinds: Rows
    values: Numbers

    def at(self, own: Rows, other: Rows) -> tuple[Rows, Numbers]:
        indices = self.cells.truths[self.cells.own[own], self.cells.other[other]]
        return self.kinds[indices], self.values[indices]

    def terms(self, is_monotonic: bool = True) -> Iterator[tuple[_Term, bool]]:
        yield self, is_monotonic

    def transposed(self) -> _Term:
        return replace(self, cells=self.cells.transposed())


@dataclass(frozen=True, eq=False)
class _Operation:
    symbol: str
    left: _Term | _Operation
    right: _Term | _Operation

    def at(self, own: Rows, other: Rows) -> tuple[Rows, Numbers]:
        (left_kinds, left), (right_kinds, right) = self.left.at(own, other), self.right.at(own, other)
        if self.symbol in _EXTREMES:
            is_plain = (left_kinds == right_kinds) & ((left_kinds == INTEGER) | (left_kinds == REAL))
            return np.where(is_plain, left_kinds, ODD), _EXTREMES[self.symbol](left, right) * is_plain
        with np.errstate(all="ignore"):
            values = _OPERATORS[self.symbol](left, right)
            kinds = _KINDS[left_kinds, right_kinds]
            if self.symbol == "/":
                values = np.where(kinds == INTEGER, (left - np.fmod(left, right)) / right, values)
        is_number = kinds <= REAL
        # The bindings are asked about a division by zero and an overflow.
        is_odd = is_number & ~(np.abs(values) < 2**53)
        return np.where(is_odd, ODD, kinds), np.where(is_number & ~is_odd, values, 0)

    def terms(self, is_monotonic: bool = True) -> Iterator[tuple[_Term, bool]]:
        """Yields each term, and whether the result moves one way as it grows."""
        yield from self.left.terms(is_monotonic)
        yield from self.right.terms(is_monotonic and self.symbol != "/")

    def transposed(self) -> _Operation:
        return _Operation(self.symbol, self.left.transposed(), self.right.transposed())


def _kind_of_result(left: int, right: int) -> int:
    kinds = {left, right}
    if kinds & {ODD, STRING}:
        return ODD
    return next((kind for kind in (ERROR, UNDEFINED, REAL) if kind in kinds), INTEGER)


_KINDS = np.array([[_kind_of_result(left, right) for right in range(ODD + 1)] for left in range(ODD + 1)])


def compare_sums(node: Node, scope: Scope, strings: Strings) -> Relation:
    """Returns the truth of a comparison whose operands do not each read one ad."""
    if not any(map(_operands_of, node.children)) or sum(1 for _ in syntax.walk(node)) > MAX_PARTS:
        return pairwise(node.text, scope)
    tree = _Operation(node.value, *(_taken_apart(child, scope, strings) for child in node.children))
    searches = [_Search(tree, scope.shape), _Search(tree.transposed(), scope.shape[::-1])]
    search = min(searches, key=len)
    if len(search) > MAX_SEARCHES or (relation := search.relation()) is None:
        return Relation.constant(*scope.shape, Truth.UNKNOWN)
    return _with_the_rest(relation if search is searches[0] else relation.transposed(), node, scope)


def _operands_of(node: Node) -> tuple[Node, ...]:
    """Returns the two operands of arithmetic, or none."""
    node = syntax.unwrap(node)
    if node.kind is Kind.CALL and node.value in _EXTREMES and [child.kind for child in node.children] == [Kind.LIST]:
        return node.children[0].children if len(node.children[0].children) == 2 else ()
    return node.children if node.kind is Kind.BINARY and node.value in _OPERATORS else ()


def _taken_apart(node: Node, scope: Scope, strings: Strings) -> _Term | _Operation:
    node, (height, width) = syntax.unwrap(node), scope.shape
    operand = operands.operand_of(node.text, scope, strings)
    if (operand.kinds == ODD).mean() < 0.5 and (operand.holds is None or operand.holds.all()):
        column: Any = np.arange(len(operand.kinds))[:, None]
        cells = Relation(operand.classes, np.zeros(height if operand.on_other else width, np.intp), column)
        cells = cells.transposed() if operand.on_other else cells
    elif children := _operands_of(node):
        return _Operation(node.value, *(_taken_apart(child, scope, strings) for child in children))
    else:
        cells, values = pairwise_values(node.text, scope)
        cells, operand = (
            _merged(_merged(cells).transposed()).transposed(),
            operands.typed(False, cells.own, values, strings),
        )
    # Strings are no part of a sum, so their letter case is left to the bindings.
    return _Term(cells, np.where(operand.kinds == STRING, ODD, operand.kinds), operand.exact)


def _merged(cells: Relation) -> Relation:
    """Returns the same relation with one own class for each different row."""
    rows: dict[bytes, int] = {}
    classes, first = joint(np.array([rows.setdefault(row.tobytes(), len(rows)) for row in cells.truths]))
    return Relation(classes[cells.own], cells.other, cells.truths[first])


class _Search:
    """The other side's classes are laid out in runs. Along a run only one term changes, and it ascends."""

    def __init__(self, tree: _Operation, shape: tuple[int, int]) -> None:
        self.tree, terms = tree, list(tree.terms())
        self.own, self.own_first = joint(*(term.cells.own for term, _ in terms))
        candidates = [term for term, is_monotonic in terms if is_monotonic and len(term.cells.truths) == 1]
        pivot = max(candidates, key=lambda term: term.cells.truths.size, default=None)
        labels = [term.cells.other for term, _ in terms if term is not pivot]
        kinds, values = (
            pivot.at(np.zeros(1, np.intp), np.arange(shape[1])) if pivot else np.zeros((2, shape[1]), np.intp)
        )
        runs = joint(kinds, *labels)[0]
        self.other, self.other_first = joint(runs, np.unique(values, return_inverse=True)[1])
        self.starts = np.flatnonzero(np.diff(runs[self.other_first], prepend=-1))
        self.stops = np.append(self.starts[1:], len(self.other_first))

    def __len__(self) -> int:
        return len(self.own_first) * len(self.starts)

    def relation(self) -> Relation | None:
        """Returns None if it would be too large. Pairs that numpy cannot judge are UNKNOWN."""
        step = max(1, _SEARCHES_AT_ONCE // len(self.starts))
        found = [self._stretches(self.own_first[at : at + step, None]) for at in range(0, len(self.own_first), step)]
        edges, truths = (np.concatenate(part) for part in zip(*found, strict=True))
        classes, first = joint(*edges.T, *truths.T) if len(self.starts) < 16 else (np.arange(len(edges)),) * 2
        is_cut = np.zeros(len(self.other_first) + 1, bool)
        is_cut[edges] = True
        columns = np.cumsum(is_cut) - 1
        if len(first) * int(columns[-2] + 1) > MAX_CELLS:
            return None
        columns[-1] = columns[-2] + 1
        lengths = np.diff(columns[edges[first]], append=columns[-1])
        cells = np.repeat(truths[first].ravel(), lengths.ravel()).reshape(len(first), -1)
        return Relation(classes[self.own], columns[self.other], cells)

    def _stretches(self, own: Rows) -> tuple[Any, Truths]:
        """Returns the starts and truths of each run's stretches, where the left side is less, equal or greater."""
        starts, lasts = (np.broadcast_to(edge, (len(own), len(edge))) for edge in (self.starts, self.stops - 1))
        (first_sign, first), (last_sign, last) = self._at(own, starts), self._at(own, lasts)
        low = self._first(own, starts, lasts, lambda sign: sign != first_sign)
        high = np.maximum(low, self._first(own, starts, lasts, lambda sign: sign == last_sign))
        truths = np.stack([first, self._at(own, low)[1], last], axis=-1)
        # What lies between two plain ends is plain too.
        truths[(first == Truth.UNKNOWN) | (last == Truth.UNKNOWN)] = Truth.UNKNOWN
        low, high = (np.where(first_sign == last_sign, starts, edge) for edge in (low, high))
        return np.stack([starts, low, high], axis=-1).astype(np.int32).reshape(len(own), -1), truths.reshape(
            len(own), -1
        )

    def _first(self, own: Rows, low: Rows, high: Rows, holds: Any) -> Rows:
        while (low < high).any():
            middle = (low + high) // 2
            found = holds(self._at(own, middle)[0])
            low, high = np.where(found, low, np.minimum(middle + 1, high)), np.where(found, middle, high)
        return low

    def _at(self, own: Rows, places: Rows) -> tuple[Any, Truths]:
        other = self.other_first[places]
        (left_kinds, left), (right_kinds, right) = self.tree.left.at(own, other), self.tree.right.at(own, other)
        truths = operands.truths_of(self.tree.symbol, left_kinds, left, right_kinds, right)
        truths[(left_kinds == ODD) | (right_kinds == ODD)] = Truth.UNKNOWN
        return (left > right).astype(np.int8) - (left < right), truths


def _with_the_rest(relation: Relation, node: Node, scope: Scope) -> Relation:
    """Has the bindings evaluate the pairs that are UNKNOWN. Each set of odd ads is asked about apart from the other."""
    if relation.truths.max() < Truth.UNKNOWN:
        return relation
    unknown = relation.truths == Truth.UNKNOWN
    odd_own = unknown.all(axis=1)
    odd_other = unknown[~odd_own].all(axis=0)
    odd_own |= unknown[:, ~odd_other].any(axis=1)
    is_ok = ~odd_own[relation.own], ~odd_other[relation.other]
    return with_exceptions(relation, *is_ok, lambda *part: pairwise(node.text, scope.part(*part)))
