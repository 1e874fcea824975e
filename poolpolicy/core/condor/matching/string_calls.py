"""Calls that hold a string of one ad against a list or a pattern of the other, for all pairs at once.

Each argument is evaluated alone. Values outside the plain ground of a call are left to the bindings.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.classads.syntax import Kind, Node
from poolpolicy.core.condor.matching.operands import Strings, operand_of
from poolpolicy.core.condor.matching.pairwise import Scope, pairwise
from poolpolicy.core.condor.matching.relation import MAX_CELLS, Relation, Truths, with_exceptions
from poolpolicy.core.condor.matching.text_index import TextIndex

CALLS = ("stringlistmember", "stringlistimember", "stringlistsintersect", "member", "regexp")
_MAX_SUBJECT = 255
# Patterns that Python reads as PCRE does. No group repeats, and two repeats at most keep a search quick.
_CLASS = r"\[\^?(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|[\w.])+-?\]"
_ATOM = rf"(?:[\w .@/:,=-]|\\[dwsDWS.-]|{_CLASS})"
_SIMPLE_PATTERN = re.compile(rf"(?:{_ATOM}(?:[*+?]|\{{[0-9]{{1,2}}\}})?|[()|^$])*", re.ASCII)
_MAX_REPEATS, _MAX_CHOICES = 2, 4
_PATTERNS_FOR_AN_INDEX = 8

# Gives what a value stands for, or None if it is outside the ground.
Reader = Callable[[Any], Any]


def is_string_call(node: Node) -> bool:
    if node.kind is not Kind.CALL or node.value not in CALLS:
        return False
    return len(node.children) == 2 or (len(node.children) == 3 and node.value != "member" and bool(_option(node)))


def relate_call(node: Node, scope: Scope, strings: Strings) -> Relation:
    left, right = operands = [operand_of(child.text, scope, strings) for child in node.children[:2]]
    readers, table = _ways_of(node)
    if left.on_other == right.on_other and min(len(left.values), len(right.values)) > 1:
        return pairwise(node.text, scope)
    is_plain, distinct, classes = [np.ones(size, bool) for size in scope.shape], [], []
    for operand, read in zip(operands, readers, strict=True):
        places: dict[Any, int] = {None: 0}
        classes.append(
            np.array([places.setdefault(read(value), len(places)) for value in operand.values])[operand.classes]
        )
        distinct.append(list(places)[1:])
        is_plain[operand.on_other] &= classes[-1] > 0
        is_plain[0] &= True if operand.holds is None else operand.holds
    if len(distinct[0]) * len(distinct[1]) > MAX_CELLS:
        return pairwise(node.text, scope)
    truths = np.zeros((len(distinct[0]) + 1, len(distinct[1]) + 1), np.uint8)
    table(*distinct, truths[1:, 1:])
    if left.on_other == right.on_other:
        found = truths[classes[0], classes[1]].astype(np.intp)
        quick = Relation(found, np.zeros(scope.shape[not left.on_other], np.intp), np.array([[0], [1]], np.uint8))
    else:
        quick = Relation(classes[0], classes[1], truths)
    quick = quick.transposed() if left.on_other else quick
    return with_exceptions(quick, is_plain[0], is_plain[1], lambda *part: pairwise(node.text, scope.part(*part)))


def _option(node: Node) -> str:
    """Returns the delimiters or the flags, if they are of a plain kind."""
    text = string_of(node.children[2].text)
    return text if re.fullmatch("[iI]" if node.value == "regexp" else "[,;: |]+", text) else ""


def _ways_of(node: Node) -> tuple[Sequence[Reader], Callable[..., None]]:
    option = _option(node) if len(node.children) == 3 else ""
    if node.value == "regexp":
        flags = re.ASCII | (re.IGNORECASE if option else 0)
        return (lambda value: _pattern(value, flags), _subject), _searched
    separator = re.compile(f"[{option or ', '}]")
    fold: Callable[[str], str] = str.lower if node.value in ("stringlistimember", "member") else str

    def one(value: Any) -> frozenset[str] | None:
        is_plain = _is_text(value) and value == value.strip() != "" and not separator.search(value)
        return frozenset([fold(value)]) if is_plain else None

    def many(value: Any) -> frozenset[str] | None:
        if node.value == "member":
            return frozenset(map(fold, value)) if type(value) is list and all(map(_is_text, value)) else None
        # HTCondor has ways of its own with a list that is empty.
        return frozenset(map(str.strip, separator.split(fold(value)))) - {""} or None if _is_text(value) else None

    return (many if node.value == "stringlistsintersect" else one, many), _shared


def _is_text(value: Any) -> bool:
    return type(value) is str and value.isascii() and value.isprintable()


def _subject(value: Any) -> str | None:
    return value if _is_text(value) and len(value) <= _MAX_SUBJECT else None


def _pattern(value: Any, flags: int) -> re.Pattern[str] | None:
    if not _is_text(value) or len(value) > 2000 or not _SIMPLE_PATTERN.fullmatch(value):
        return None
    if value.count("*") + value.count("+") > _MAX_REPEATS or value.count("?") + value.count("(") > _MAX_CHOICES:
        return None
    try:
        return re.compile(value, flags)
    except re.error:
        return None


def _shared(left: Sequence[frozenset[str]], right: Sequence[frozenset[str]], truths: Truths) -> None:
    places = defaultdict[str, tuple[list[int], list[int]]](lambda: ([], []))
    for side, lists in enumerate((left, right)):
        for place, items in enumerate(lists):
            for item in items:
                places[item][side].append(place)
    for rows, columns in places.values():
        if rows and columns:
            truths[np.ix_(rows, columns)] = 1


def _searched(patterns: Sequence[re.Pattern[str]], subjects: Sequence[str], truths: Truths) -> None:
    """Among many patterns, each is tried only on the subjects that hold a text which any match of it must hold."""
    index = TextIndex(subjects) if len(patterns) >= _PATTERNS_FOR_AN_INDEX else None
    for row, pattern in enumerate(patterns):
        if index and len(needed := _needed_text(pattern.pattern)) > 1:
            columns = index.candidates(needed)
            truths[row, columns] = [bool(pattern.search(subjects[column])) for column in columns]
        else:
            truths[row] = np.fromiter(map(bool, map(pattern.search, subjects)), bool, len(subjects))


def _needed_text(pattern: str) -> str:
    """Returns the longest run of plain characters that stands outside every group and choice."""
    outside = re.sub(r"\[.*?\]|\\.", ".", pattern)
    while (shorter := re.sub(r"\([^()]*\)", ".", outside)) != outside:
        outside = shorter
    runs = [""] if "|" in outside else re.split(r".[*?]|.\{[0-9]+\}|[.+^$]", outside)
    return max(runs, key=len)
