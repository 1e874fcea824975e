"""Reads the slots or the jobs in a file that condor_status or condor_q wrote: all of them, or none."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from poolpolicy.core.condor.ads.dump_parts import MAX_AD_CHARACTERS, Dump
from poolpolicy.core.condor.ads.json_format import read_json
from poolpolicy.core.condor.ads.line_table import AdsError
from poolpolicy.core.condor.ads.long_format import PADDING, read_long
from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Column, Mask
from poolpolicy.core.condor.ads.xml_format import read_xml
from poolpolicy.core.condor.classads.literals import number_of, quote
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN

_BLOCK_CHARACTERS = 1 << 20
# Real values average under 100 characters. A file may hold only so much text in ones that average ten times that.
MAX_BULK_CHARACTERS, _BULKY = 100_000_000, 1000
_GZIP_MAGIC = b"\x1f\x8b"
_FIRST_CHARACTER = re.compile(r"\s*+(?:(?:-- |#|All queues).*+\s*+)*+(.?)")


class DumpError(ValueError):
    """One line that names the file, the place and the cause."""


@dataclass(frozen=True)
class _Kind:
    noun: str
    tool: str
    types: tuple[str, ...]
    essential: tuple[str, ...]
    numbers: tuple[str, ...]
    unchecked: tuple[str, ...] = ()

    def of(self, ads: AdTable) -> Mask:
        typed = ads.column("MyType").map(lambda text: text.strip('"').lower() in self.types, bool)
        return typed | (_untyped(ads) & np.logical_and.reduce([ads.has(name) for name in self.essential]))


_SIZES = ("Cpus", "Memory", "Disk", "GPUs")
_SLOT_NUMBERS = (
    *_SIZES,
    *(f"TotalSlot{name}" for name in _SIZES),
    "GLIDEIN_ToDie",
    "GLIDEIN_ToRetire",
    "PartitionableSlot",
)
_JOB_NUMBERS = ("ClusterId", "ProcId", "JobStatus", "JobUniverse", "QDate", *(f"Request{name}" for name in _SIZES))
_KINDS = {
    "slots": _Kind("slot", "condor_status", ("machine", "slot"), ("Name", "State"), _SLOT_NUMBERS),
    # A job with broken Requirements is for the analysis to report, and must not hide the others.
    "jobs": _Kind(
        "job", "condor_q", ("job",), ("ClusterId", "ProcId", "JobStatus"), _JOB_NUMBERS, unchecked=("requirements",)
    ),
}


def read_dump(path: Path, wanted: Literal["slots", "jobs"]) -> AdTable:
    """The file holds -long, -json or -xml text in UTF-8, perhaps gzipped. Ads of other types are left out."""
    kind = _KINDS[wanted]
    with reading(path, f"{kind.tool} -long"):
        dump = read_ads(path, kind.unchecked)
        chosen = _choose(dump, kind)
        refuse_quoted_numbers(dump, kind.numbers)
    return (dump.with_columns([_schedds(dump)]) if wanted == "jobs" else dump).where(chosen)


def read_ads(path: Path, unchecked: Collection[str] = ()) -> Dump:
    with path.open("rb") as file:
        data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        return _read(_Blocks(io.TextIOWrapper(data, "utf-8-sig", "replace", newline="\n")), unchecked)


def refuse_quoted_numbers(dump: Dump, names: Iterable[str]) -> None:
    """Such a file cannot be mended, since any other attribute in quotes may be a number or may be text."""
    for column in map(dump.column, names):
        is_quoted = [text[:1] == '"' and math.isfinite(number_of(text[1:-1].strip())) for text in column.texts]
        # One user may really submit a request in quotes, and is then told so.
        if any(is_quoted) and (
            not column.name.lower().startswith("request") or all(is_quoted[1:]) or sum(is_quoted) > 3
        ):
            row = int(np.array(is_quoted)[column.codes].argmax())
            raise AdsError(
                f"{column.name} is {column.texts[column.code_at(row)][:40]}, in quotes, which makes it text. A "
                "program that rewrote the file may have quoted every number. Use the file as HTCondor's tool wrote "
                "it.",
                int(dump.first_lines[row]),
            )


@contextmanager
def reading(path: Path, command: str) -> Iterator[None]:
    """Turns every failure to read the file into a DumpError. `command` is what writes such a file."""
    try:
        yield
    except AdsError as error:
        place = f", line {error.line}" if error.line else ""
        raise DumpError(f"{path}{place}: {error.cause}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DumpError(f"{path}: The gzip file is cut off or damaged ({error}). Copy or dump it again.") from None
    except OSError as error:
        raise DumpError(f"{path}: {error.strerror}. Give a file that {command} wrote.") from None


class _Blocks:
    """A file's text in blocks of whole lines."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.line = 1
        self.last = ""
        self.bulk = 0

    def __iter__(self) -> Iterator[str]:
        while block := self.file.read(_BLOCK_CHARACTERS):
            rest = self.file.readline(MAX_AD_CHARACTERS)
            block += rest
            if (nul := block.find("\0")) >= 0:
                cause = "A NUL character: the file is damaged, or is not text in UTF-8. Dump it again."
                raise AdsError(cause, self.line + block.count("\n", 0, nul))
            self.line += (lines := block.count("\n"))
            if len(block) > _BULKY * lines:
                self._note_bulk(block)
            if len(rest) == MAX_AD_CHARACTERS:
                raise AdsError(f"The line has more than {MAX_AD_CHARACTERS:,} characters.", self.line)
            self.last = block
            yield block

    def _note_bulk(self, block: str) -> None:
        # JSON and XML may have many values on a line.
        self.bulk += len(block) * (len(block) > _BULKY * (block.count('":') + block.count("<a ")))
        if self.bulk > MAX_BULK_CHARACTERS:
            raise AdsError(
                f"The file has over {MAX_BULK_CHARACTERS:,} characters in very long values, which is the limit. "
                "Leave those attributes out of the dump.",
                self.line,
            )


def _read(source: _Blocks, unchecked: Collection[str]) -> Dump:
    rest = iter(source)
    first = next(rest, "")
    blocks = chain([first], rest)
    opening = match[1] if (match := _FIRST_CHARACTER.match(first)) else ""
    if opening == "<":
        return read_xml(blocks, unchecked)
    if opening in ("[", "{"):
        return read_json(blocks, unchecked)
    try:
        dump = read_long(chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks), unchecked)
    except AdsError as error:
        if error.line == source.line > 1 and not source.last.endswith("\n"):
            raise AdsError(f"{error.cause} The file may be cut off here.", error.line) from None
        raise
    _check_ending(dump, source)
    return dump


def _check_ending(dump: Dump, source: _Blocks) -> None:
    """The tools sort an ad's attributes and close it with a blank line. People who edit a file often drop that line."""
    lines = source.last.removesuffix("\n").split("\n")
    if len(dump) < 2 or " = " not in lines[-1]:
        return
    last_line = source.line - source.last.endswith("\n")
    names = [line.partition("=")[0].strip(PADDING).lower() for line in lines[dump.first_lines[-1] - last_line - 1 :]]
    if names != sorted(names):
        return
    last = len(dump) - 1
    lost = [
        column.name
        for key, column in sorted(dump.columns.items())
        if key > names[-1] and not column.code_at(last) and len(column.present()) == last
    ]
    if lost:
        raise AdsError(
            f"The file is cut off: its last ad ends before {lost[0]}, which every other ad has. "
            "Dump it again, or end it with a blank line if it is whole.",
            last_line,
        )


def _untyped(ads: AdTable) -> Mask:
    return ads.column("MyType").map(lambda text: text in (ABSENT, '""'), bool)


def _choose(dump: Dump, kind: _Kind) -> Mask:
    chosen = kind.of(dump)
    [other] = [other for other in _KINDS.values() if other is not kind]
    others = other.of(dump)
    if others.any() and not chosen.any():
        raise AdsError(
            f"It holds {others.sum():,} {other.noun} ads and no {kind.noun} ads. Are the two files swapped? "
            f"This one should come from {kind.tool}."
        )
    whole = np.logical_and.reduce([dump.has(name) for name in kind.essential])
    if len(broken := np.flatnonzero(~whole & (chosen | (_untyped(dump) & ~others)))):
        missing = " or ".join(name for name in kind.essential if not dump.text(name, broken[0]))
        raise AdsError(
            f"The ad that starts here has no {missing}, which every {kind.noun} has. It may be cut off, or split "
            f"by a blank line. Dump whole ads, with {kind.tool} -long.",
            int(dump.first_lines[broken[0]]),
        )
    if not chosen.any() and (types := sorted(set(dump.strings("MyType")) - {"Summary"})):
        raise AdsError(f"It holds no {kind.noun} ads, only {', '.join(types)[:100]!r}. Dump it with {kind.tool} -long.")
    return chosen


def _schedds(dump: Dump) -> Column:
    """Each job's schedd: that of the banner above it, or else the start of its GlobalJobId."""
    names = dump.column("GlobalJobId").map(
        lambda text: text.rsplit("#", 2)[0] + '"' if "#" in text and text[0] == '"' else ABSENT, object
    )
    if dump.banners:
        lines, schedds = zip(*dump.banners, strict=True)
        above = np.searchsorted(lines, dump.first_lines) - 1
        names = np.where(above >= 0, np.array([quote(name) for name in schedds], object)[above], names)
    return Column.of(SCHEDD_COLUMN, names.tolist())
