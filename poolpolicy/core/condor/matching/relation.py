"""The truth of an expression for every pair of ads, stored once for each pair of classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.side import joint

Truths = NDArray[np.uint8]

_F, _T, _U, _E, _X = Truth
MAX_CELLS = 1_000_000_000
_CELLS_AT_ONCE = 1_000_000
_STRIP = 128

# Indexed by the operands' truths, in order. These are the tables of HTCondor's evaluator, left operand first.
NOT = np.array([_T, _F, _U, _E, _X], np.uint8)
AND = np.array([[_F] * 5, [_F, _T, _U, _E, _X], [_F, _U, _U, _E, _X], [_E] * 5, [_X] * 5], np.uint8)
OR = np.array([[_F, _T, _U, _E, _X], [_T] * 5, [_U, _T, _U, _E, _X], [_E] * 5, [_X] * 5], np.uint8)
IF = np.array([[[(no, yes, _U, _E, _X)[test] for no in Truth] for yes in Truth] for test in Truth], np.uint8)
# A condition's truth picks among the next four operands.
_INDICES = np.indices((len(Truth),) * 5, np.uint8)
PICK = np.choose(_INDICES[0], [*_INDICES[1:], _X]).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Relation:
    """The truth for own position i and other position j is `truths[own[i], other[j]]`."""

    own: Rows
    other: Rows
    truths: Truths

    @classmethod
    def constant(cls, height: int, width: int, truth: Truth) -> Relation:
        return cls(np.zeros(height, np.intp), np.zeros(width, np.intp), np.full((1, 1), truth, np.uint8))

    def transposed(self) -> Relation:
        return Relation(self.other, self.own, self.truths.T)

    def by_rows(self) -> Relation:
        """Returns the same with each row in one piece of memory. Copying in strips keeps within the CPU's cache."""
        if self.truths.flags.c_contiguous:
            return self
        truths = np.empty(self.truths.shape, self.truths.dtype)
        for start in range(0, self.truths.shape[1], _STRIP):
            truths[:, start : start + _STRIP] = self.truths[:, start : start + _STRIP]
        return Relation(self.own, self.other, truths)

    def cells(self, rows: Rows, columns: Rows) -> Truths:
        """Returns those of these classes, with a single row or column where there is only one."""
        height, width = self.truths.shape
        some = self.truths if height == 1 else self.truths.take(rows, axis=0)
        return some if width == 1 else some.take(columns, axis=1)


# A relation on some own positions and some other positions.
Block = tuple[Rows, Rows, Relation]


def combine(table: Truths, *operands: Relation) -> Relation:
    # Turning a large table in memory costs more than combining it, so the work follows the way that the largest lies.
    if not max((operand.truths for operand in operands), key=np.size).flags.c_contiguous:
        return _combine_rows(table, *(operand.transposed() for operand in operands)).transposed()
    return _combine_rows(table, *operands)


def _combine_rows(table: Truths, *operands: Relation) -> Relation:
    own, own_first = joint(*(operand.own for operand in operands))
    other, other_first = joint(*(operand.other for operand in operands))
    truths, flat = np.empty((len(own_first), len(other_first)), np.uint8), table.ravel()
    operands = tuple(operand.by_rows() for operand in operands)
    for rows in _slices(*truths.shape):
        index = np.zeros(truths[rows].shape, np.uint16)
        for operand in operands:
            index *= len(Truth)
            index += operand.cells(operand.own[own_first[rows]], operand.other[other_first])
        truths[rows] = flat.take(index)
    return Relation(own, other, truths)


def _slices(height: int, width: int) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // width)
    return (slice(start, start + step) for start in range(0, height, step))


def with_exceptions(quick: Relation, own_ok: Mask, other_ok: Mask, exact: Callable[[Rows, Rows], Relation]) -> Relation:
    """Returns `quick` where both positions are ok, and elsewhere what `exact` gives for those positions."""
    if own_ok.all() and other_ok.all():
        return quick
    own, odd_own, other, odd_other = map(np.flatnonzero, (own_ok, ~own_ok, other_ok, ~other_ok))
    blocks: list[Block] = [
        (rows, columns, exact(rows, columns))
        for rows, columns in ((own, odd_other), (odd_own, np.arange(len(other_ok))))
        if len(rows) and len(columns)
    ]
    if len(own) and len(other):
        blocks.append((own, other, Relation(quick.own[own], quick.other[other], quick.truths)))
    return stitch(len(own_ok), len(other_ok), blocks)


def stitch(height: int, width: int, blocks: Sequence[Block]) -> Relation:
    """One relation from blocks that cover every pair once."""
    if len(blocks) == 1:
        return blocks[0][2]

    def spread(size: int, places: Rows, classes: Rows) -> Rows:
        labels = np.zeros(size, np.intp)
        labels[places] = classes + 1
        return labels

    owns = [spread(height, places, relation.own) for places, _, relation in blocks]
    others = [spread(width, places, relation.other) for _, places, relation in blocks]
    (own, own_first), (other, other_first) = joint(*owns), joint(*others)
    truths = np.empty((len(own_first), len(other_first)), np.result_type(*{block[2].truths.dtype for block in blocks}))
    for own_labels, other_labels, (_, _, relation) in zip(owns, others, blocks, strict=True):
        rows, columns, block = np.flatnonzero(own_labels[own_first]), other_labels[other_first], relation.by_rows()
        for some in map(rows.__getitem__, _slices(len(rows), len(columns))):
            cells = block.cells(own_labels[own_first[some]] - 1, np.maximum(columns - 1, 0))
            truths[some] = cells if columns.all() else np.where(columns > 0, cells, truths[some])
    return Relation(own, other, truths)
