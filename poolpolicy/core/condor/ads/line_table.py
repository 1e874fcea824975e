"""Turns lines that each hold one attribute into an AdTable, looking at each distinct line once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolpolicy.core.condor.ads.table import ABSENT, SPARSE_BELOW, AdTable, Codes, Column, SparseColumn

MAX_VALUES = 200_000_000
MAX_NAMES = 500_000
MAX_DISTINCT_CHARACTERS = 600_000_000
_CHUNK_LINES = 16_384
_MAX_REMEMBERED_LINES = 200_000
_CODE_BITS = 32


class AdsError(ValueError):
    """Text that is not a list of ads. Lines count from 1; 0 is the file as a whole."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.cause = cause
        self.line = line


class Line(IntEnum):
    """What a line is when it is not an attribute."""

    END_OF_AD = -1
    SKIPPED = -2


# Gives a line's name and expression, or raises AdsError. A line is a string, or anything else that can be hashed.
Split = Callable[[Any], tuple[str, str] | Line]


def tabulate(lines: Iterable[str], split: Split) -> AdTable:
    reader = LineReader(split)
    for chunk in chunks(lines):
        reader.feed(chunk)
    return reader.table()


def chunks(lines: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(lines)
    while chunk := list(islice(remaining, _CHUNK_LINES)):
        yield chunk


class _Cells(dict[Hashable, int]):
    """Maps a whole line to its column's number and its value's code, packed in one integer."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self.characters = 0
        self.columns: dict[str, tuple[int, str, dict[str, int]]] = {}

    def __missing__(self, line: Hashable) -> int:
        parts = self.split(line)
        if isinstance(parts, tuple):
            name, text = parts
            key = name.lower()
            if key not in self.columns:
                self.columns[key] = len(self.columns), name, {ABSENT: 0}
            number, _, codes = self.columns[key]
            if (code := codes.get(text)) is None:
                code = codes[text] = len(codes)
                self.characters += len(text)
            cell = number << _CODE_BITS | code
        else:
            cell = parts.value
        self[line] = cell
        return cell


class LineReader:
    """An ad's last value for a name counts, but a name in `once` may not repeat."""

    def __init__(self, split: Split, *, once: Collection[str] = ()) -> None:
        self.lines_read = 0
        self.size = 0
        self.inside_ad = False
        self._cells = _Cells(split)
        self._last_row_with = dict.fromkeys((name.lower() for name in once), -1)
        self._values = 0
        self._first_lines: list[NDArray[np.intp]] = [np.empty(0, np.intp)]
        # For each chunk: every value's column, the first row, and every value's distance from that row and its code.
        self._chunks: list[tuple[NDArray[Any], int, NDArray[Any], NDArray[Any]]] = []

    def feed(self, lines: Sequence[Hashable]) -> None:
        cells = self._encode(lines)
        line_numbers = np.flatnonzero(cells != Line.SKIPPED)
        cells = cells[line_numbers]
        line_numbers += self.lines_read + 1
        self.lines_read += len(lines)
        filled = cells >= 0
        states = np.concatenate([[self.inside_ad], filled])
        self.inside_ad = bool(states[-1])
        opens_ad = filled & ~states[:-1]
        rows = (self.size - 1 + np.cumsum(opens_ad, dtype=np.int32))[filled]
        if not len(rows):
            return
        self.size = int(rows[-1]) + 1
        self._values += len(rows)
        self._check_limits()
        cells = cells[filled]
        numbers = (cells >> _CODE_BITS).astype(np.int32)
        self._check_repeats(numbers, rows, line_numbers[filled])
        self._first_lines.append(line_numbers[opens_ad])
        self._chunks.append((_narrow(numbers), int(rows[0]), _narrow(rows - rows[0]), _narrow(cells.astype(np.int32))))

    def first_lines(self) -> NDArray[np.intp]:
        """The line on which each ad starts."""
        return np.concatenate(self._first_lines)

    def table(self) -> AdTable:
        self._cells.clear()
        width = len(self._cells.columns)
        counts = sum((np.bincount(chunk[0], minlength=width) for chunk in self._chunks), np.zeros(width, np.intp))
        is_dense = counts * SPARSE_BELOW >= self.size
        dense_place = np.cumsum(is_dense) - 1
        dense = np.zeros((np.count_nonzero(is_dense), self.size), np.int32)
        rare = [np.empty((3, 0), np.int32)]
        for numbers, rows, codes in self._drain():
            common = is_dense[numbers]
            if not common.all():
                rare.append(np.stack([numbers[~common], rows[~common], codes[~common]]))
                numbers, rows, codes = numbers[common], rows[common], codes[common]
            dense.put(dense_place[numbers] * self.size + rows, codes)
        numbers, rows, codes = np.concatenate(rare, axis=1)[:, ::-1]
        # Reversed, so that the first of equal cells, which unique() keeps, is the last one read.
        cells, kept = np.unique(numbers.astype(np.intp) << _CODE_BITS | rows, return_index=True)
        bounds = np.searchsorted(cells >> _CODE_BITS, np.arange(width + 1)).tolist()
        rare_rows, rare_codes = rows[kept].astype(np.intp), codes[kept]

        def column(number: int, name: str, texts: dict[str, int]) -> Column:
            if is_dense[number]:
                return Column(name, list(texts), dense[dense_place[number]])
            span = slice(bounds[number], bounds[number + 1])
            return SparseColumn(name, list(texts), self.size, rare_rows[span], rare_codes[span])

        return AdTable(self.size, {key: column(*parts) for key, parts in self._cells.columns.items()})

    def _drain(self) -> Iterator[tuple[Codes, Codes, Codes]]:
        self._chunks.reverse()
        while self._chunks:
            numbers, first, distances, codes = self._chunks.pop()
            yield numbers.astype(np.int32), first + distances.astype(np.int32), codes.astype(np.int32)

    def _encode(self, lines: Sequence[Hashable]) -> NDArray[np.int64]:
        if len(self._cells) > _MAX_REMEMBERED_LINES:
            self._cells.clear()
        try:
            return np.fromiter(map(self._cells.__getitem__, lines), np.int64, len(lines))
        except AdsError as error:
            place = next(place for place, line in enumerate(lines) if line not in self._cells)
            raise AdsError(error.cause, self.lines_read + place + 1) from None

    def _check_limits(self) -> None:
        for count, limit, what in [
            (self._values, MAX_VALUES, "values"),
            (len(self._cells.columns), MAX_NAMES, "different attribute names"),
            (self._cells.characters, MAX_DISTINCT_CHARACTERS, "characters in different values"),
        ]:
            if count > limit:
                raise AdsError(
                    f"So far {self.size:,} ads hold {count:,} {what}; the limit is {limit:,}. "
                    "Read fewer ads or attributes.",
                    self.lines_read,
                )

    def _check_repeats(self, numbers: Codes, rows: Codes, line_numbers: NDArray[np.intp]) -> None:
        repeats = []
        for key in self._last_row_with.keys() & self._cells.columns.keys():
            number, name, _ = self._cells.columns[key]
            places = np.flatnonzero(numbers == number)
            seen = np.concatenate([[self._last_row_with[key]], rows[places]])
            self._last_row_with[key] = int(seen[-1])
            repeats += [(int(line), name) for line in line_numbers[places[seen[1:] == seen[:-1]]][:1]]
        if repeats:
            line, name = min(repeats)
            raise AdsError(
                f"A second {name} in one ad: two ads have run together. Put a blank line between them.", line
            )


def _narrow(values: Codes) -> NDArray[Any]:
    """Returns them in as few bytes as will do, since a large dump has tens of millions."""
    return values.astype(np.min_scalar_type(values.max()))
