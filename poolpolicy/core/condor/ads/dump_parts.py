"""What the -long, -json and -xml readers share: checked values, the tools' notices, and where each ad starts."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Sequence

import numpy as np

from poolpolicy.core.condor.ads.line_table import AdsError, Line, LineReader
from poolpolicy.core.condor.ads.table import AdTable, Rows
from poolpolicy.core.condor.classads.syntax import ExpressionError, TooComplex, parse

MAX_AD_CHARACTERS = 16_000_000
MAX_NESTING = 200
IDENTITY = ("MyType", "Name", "ClusterId", "ProcId", "GlobalJobId")
_BATCH_VALUES = 16_384
_MOST_DECODED = 100_000
_ATOM = (
    r'(?:-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|"[^"\\\0]*+(?:\\[^0\0][^"\\\0]*+)*+"'
    r"|(?!(?i:is|isnt)\b)[A-Za-z_]\w*+)"
)
_PLAINLY_VALID = re.compile(rf"{_ATOM}|\{{ *+(?:{_ATOM}(?:, *+{_ATOM})*+)? *+\}}", re.ASCII)
_BANNER = re.compile(r"-- (?:Schedd|Submitter): *([^\s<]\S*)(?: .*)?")
_SUMMARY = re.compile(r"All queues are empty|(?:Total for [^:]+: )?\d+ jobs?; \d+ (?:completed|idle).*|\*\*\*.*")


class Dump(AdTable):
    """`first_lines` says where each ad starts. `banners` are (line, schedd) pairs, in order."""

    def __init__(self, table: AdTable, first_lines: Rows, banners: Sequence[tuple[int, str]]) -> None:
        super().__init__(table.size, table.columns)
        self.first_lines = first_lines
        self.banners = banners


def checked(name: str, text: str, unchecked: Collection[str] = ()) -> tuple[str, str]:
    """Refuses a value that is no expression, unless its lower-case name is in `unchecked`."""
    if _PLAINLY_VALID.fullmatch(text) or name.lower() in unchecked:
        return name, text
    try:
        parse(text)
    except TooComplex:
        pass  # HTCondor may well accept it, and the analysis reports it for the one ad that has it.
    except ExpressionError as error:
        raise AdsError(
            f"The value of {name[:60]} cannot be read: {error.cause} (character {error.column} of {text[:60]!r})."
        ) from None
    return name, text


def notice(line: str) -> str | None:
    """For a line that the tools print between ads: the schedd that it names, or "". Otherwise None."""
    if line.startswith("-- Failed to fetch"):
        raise AdsError(f"Jobs are missing, because condor_q reported {line[:120]!r}. Dump the queue again.")
    if banner := _BANNER.fullmatch(line):
        return banner[1]
    return "" if _SUMMARY.fullmatch(line) else None


class ParsedAds:
    """Collects the ads of a format that a library parses. Each distinct value goes through `to_text` once."""

    def __init__(self, to_text: Callable[..., str], unchecked: Collection[str]) -> None:
        def split(pair: tuple[str, Hashable] | str | None) -> tuple[str, str] | Line:
            if isinstance(pair, str):
                return self.decoded[pair]
            return checked(pair[0], to_text(pair[1]), unchecked) if pair else Line.END_OF_AD

        # A pair may be given as its source, if that is a key of this.
        self.decoded: dict[str, tuple[str, str]] = {}
        self._reader = LineReader(split, once=IDENTITY)
        self._first_lines: list[int] = []
        self._banners: list[tuple[int, str]] = []
        self._batch: list[Hashable] = []
        self._starts: list[int] = []
        self._line_finders: list[Callable[[int], int]] = []

    def add(self, pairs: Sequence[tuple[str, Hashable] | str], line: int, line_of: Callable[[int], int]) -> None:
        """`line_of` gives the line of the pair at a place."""
        if not pairs:
            return
        self._first_lines.append(line)
        self._starts.append(len(self._batch))
        self._line_finders.append(line_of)
        self._batch += pairs
        self._batch.append(None)
        if len(self._batch) > _BATCH_VALUES:
            self._flush()

    def add_notice(self, text: str, line: int) -> None:
        try:
            schedd = notice(text)
        except AdsError as error:
            raise AdsError(error.cause, line) from None
        if schedd is None:
            raise AdsError(f"Expected an ad, but found {text[:60]!r}.", line)
        if schedd:
            self._banners.append((line, schedd))

    def dump(self) -> Dump:
        self._flush()
        return Dump(self._reader.table(), np.array(self._first_lines, np.intp), self._banners)

    def _flush(self) -> None:
        before = self._reader.lines_read
        try:
            self._reader.feed(self._batch)
        except AdsError as error:
            place = min(error.line - before, len(self._batch) - 1) - 1
            ad = bisect_right(self._starts, place) - 1
            raise AdsError(error.cause, self._line_finders[ad](place - self._starts[ad])) from None
        self._batch, self._starts, self._line_finders = [], [], []
        if len(self.decoded) > _MOST_DECODED:
            self.decoded.clear()


def record(pairs: Sequence[tuple[str, str]]) -> str:
    return "[ " + "; ".join(f"{_name(name)} = {text}" for name, text in pairs) + " ]"


def _name(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return name
    return "'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'"
