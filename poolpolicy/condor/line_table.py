"""Turns lines that each hold one attribute into an AdTable, looking at each distinct line once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from poolpolicy.condor.table import ABSENT, AdTable, Column

MAX_CELLS = 250_000_000
_CHUNK_LINES = 65_536
_MAX_REMEMBERED_LINES = 500_000
_CODE_BITS = 32


class AdsError(ValueError):
    """Text that is not a list of ads."""


class Line(IntEnum):
    """What a line is when it is not an attribute."""

    END_OF_AD = -1
    SKIPPED = -2
    MALFORMED = -3


Split = Callable[[str], tuple[str, str] | Line]


def tabulate(lines: Iterable[str], split: Split) -> AdTable:
    """`split` gives a line's name and expression. Ads times attribute names may not pass MAX_CELLS."""
    reader = _Reader(split)
    remaining = iter(lines)
    while chunk := list(islice(remaining, _CHUNK_LINES)):
        reader.feed(chunk)
    return reader.table()


class _BadLine(Exception):
    pass


class _Cells(dict[str, int]):
    """Maps a whole line to its column's number and its value's code, packed in one integer."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self.columns: dict[str, tuple[int, str, dict[str, int]]] = {}

    def __missing__(self, line: str) -> int:
        parts = self.split(line)
        if isinstance(parts, tuple):
            name, text = parts
            key = name.lower()
            if key not in self.columns:
                self.columns[key] = len(self.columns), name, {ABSENT: 0}
            number, _, codes = self.columns[key]
            cell = number << _CODE_BITS | codes.setdefault(text, len(codes))
        elif parts is Line.MALFORMED:
            raise _BadLine(line)
        else:
            cell = parts.value
        self[line] = cell
        return cell


class _Reader:
    def __init__(self, split: Split) -> None:
        self.cells = _Cells(split)
        self.lines_read = 0
        self.size = 0
        self.inside_ad = False
        # For each chunk: its first row, and codes by column and row. Neighbours can share a row.
        self.blocks: list[tuple[int, NDArray[np.int32]]] = []

    def feed(self, lines: list[str]) -> None:
        cells = self.encode(lines)
        cells = cells[cells != Line.SKIPPED]
        filled = cells >= 0
        states = np.concatenate([[self.inside_ad], filled])
        self.inside_ad = bool(states[-1])
        rows = (self.size - 1 + np.cumsum(filled & ~states[:-1]))[filled]
        if not len(rows):
            return
        first, self.size = int(rows[0]), int(rows[-1]) + 1
        width = len(self.cells.columns)
        if self.size * width > MAX_CELLS:
            raise AdsError(
                f"By line {self.lines_read:,} there are {self.size:,} ads with {width:,} different attributes; "
                f"the limit is {MAX_CELLS:,} for the two multiplied. Read fewer ads or attributes."
            )
        cells = cells[filled]
        block = np.zeros((width, self.size - first), np.int32)
        block[cells >> _CODE_BITS, rows - first] = cells & (1 << _CODE_BITS) - 1
        self.blocks.append((first, block))

    def encode(self, lines: list[str]) -> NDArray[np.int64]:
        if len(self.cells) > _MAX_REMEMBERED_LINES:
            self.cells.clear()
        try:
            cells = np.fromiter(map(self.cells.__getitem__, lines), np.int64, len(lines))
        except _BadLine as bad:
            line = bad.args[0]
            raise AdsError(
                f"Line {self.lines_read + lines.index(line) + 1} is not of the form Name = value: "
                f"{line.strip()[:60]!r}. Give one attribute on each line, as -long prints them."
            ) from None
        self.lines_read += len(lines)
        return cells

    def table(self) -> AdTable:
        codes = np.zeros((len(self.cells.columns), self.size), np.int32)
        for first, block in self.blocks:
            width, height = block.shape
            np.copyto(codes[:width, first : first + height], block, where=block != 0)
        columns = self.cells.columns.items()
        return AdTable(self.size, {key: Column(name, list(texts), codes[at]) for key, (at, name, texts) in columns})
