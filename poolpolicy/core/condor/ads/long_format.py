"""Reads ads in the form that `condor_status -long` and `condor_q -long` print."""

import re
from collections.abc import Collection, Iterable

from poolpolicy.core.condor.ads.dump_parts import IDENTITY, Dump, checked, notice
from poolpolicy.core.condor.ads.line_table import AdsError, Line, LineReader, chunks
from poolpolicy.core.condor.classads.syntax import to_new_syntax

PADDING = " \t\r\n\xa0"
# Most lines that are not met twice give a number or a name.
_PLAIN_ASSIGNMENT = re.compile(r'([A-Za-z_]\w*) = ([1-9][0-9]*(?:\.[0-9]+)?|"[^"\\]*")', re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.]*)\s*=\s*([^\s=].*)", re.ASCII | re.DOTALL)


def read_long(lines: Iterable[str], unchecked: Collection[str] = ()) -> Dump:
    """Blank lines and the tools' notices separate ads. Values are converted to new syntax."""
    schedd_of: dict[str, str] = {}

    def split(raw: str) -> tuple[str, str] | Line:
        if match := _PLAIN_ASSIGNMENT.fullmatch(raw):
            return match[1], match[2]
        line = raw.strip(PADDING)
        if match := _ASSIGNMENT.fullmatch(line):
            return checked(match[1], to_new_syntax(match[2]), unchecked)
        if line.startswith("#"):
            return Line.SKIPPED
        if line and (schedd := notice(line)) != "":
            if schedd is None:
                raise AdsError(f"{line[:60]!r} is not of the form Name = value, which -long prints.")
            schedd_of[raw] = schedd
        return Line.END_OF_AD

    reader = LineReader(split, once=IDENTITY)
    banners: list[tuple[int, str]] = []
    for chunk in chunks(lines):
        first = reader.lines_read + 1
        reader.feed(chunk)
        if schedd_of and not schedd_of.keys().isdisjoint(chunk):
            banners += [(number, schedd_of[line]) for number, line in enumerate(chunk, first) if line in schedd_of]
    return Dump(reader.table(), reader.first_lines(), banners)
