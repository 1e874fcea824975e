"""Turns the bindings' ads into an AdTable, leaving out what is secret."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from poolpolicy.core.condor.ads.line_table import Line, tabulate
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.ads.withholding import is_credential, storable
from poolpolicy.core.condor.classads.syntax import parse

_ASSIGNMENT = re.compile(r"('(?:[^'\\]|\\.)*'|\S+) = \s*(.*)", re.DOTALL)
_LINE_BREAK = re.compile(r"\n *")
_BETWEEN_ATTRIBUTES = "; \n" + " " * 8


def table_of(ads: Iterable[Any]) -> AdTable:
    return tabulate(chain.from_iterable(map(_lines, ads)), _split)


def _lines(ad: Any) -> list[str]:
    # Not printOld(), which fails on bytes that are not UTF-8 and lets a newline in a string forge an attribute.
    # str() escapes both, and indents the attributes of a nested ad further than the ad's own.
    body = str(ad).strip()[1:-1].strip()
    return [*body.replace(_BETWEEN_ATTRIBUTES + " ", "; \n\n").split(_BETWEEN_ATTRIBUTES), ""]


def _split(line: str) -> tuple[str, str] | Line:
    match = _ASSIGNMENT.fullmatch(line)
    if not match:
        return Line.SKIPPED if line else Line.END_OF_AD
    name, text = match.groups()
    if name[0] == "'":
        name = parse(name).value
    if is_credential(name):
        return Line.SKIPPED
    return name, storable(name, _LINE_BREAK.sub(" ", text.replace("; \n\n", ";\n")) if "\n" in text else text)
