"""Reads ads in the form that `condor_status -long` and `condor_q -long` print."""

import re
from collections.abc import Iterable

from poolpolicy.condor.line_table import AdsError, Line, tabulate
from poolpolicy.condor.syntax import to_new_syntax
from poolpolicy.condor.table import AdTable

__all__ = ["AdsError", "read_long"]

_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.]*)\s*=\s*([^\s=\0][^\0]*)", re.ASCII)


def read_long(lines: Iterable[str]) -> AdTable:
    """Blank lines and `-- Schedd:` banners separate ads. Values are converted to new syntax, but not parsed."""
    return tabulate(lines, _split)


def _split(line: str) -> tuple[str, str] | Line:
    line = line.strip(" \t\r\n\ufeff")
    if match := _ASSIGNMENT.fullmatch(line):
        return match[1], to_new_syntax(match[2])
    if not line or line.startswith(("-- ", "***")):
        return Line.END_OF_AD
    if line.startswith("#"):
        return Line.SKIPPED
    raise AdsError(f"{line[:60]!r} is not of the form Name = value.")
