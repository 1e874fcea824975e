"""Values of a job's attribute that a slot would accept, found by evaluating every clause that reads it."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from jobs.matching.shapes import Shapes
from poolpolicy.core.condor.ads.table import ABSENT, Column
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.clauses import Clause, clauses_of
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.prepared import Pair, PreparedClauses
from sites.policy.job_attributes import read_as_written

_UNITS = {"memory": " MB", "disk": " KB"}
_MAX_NUMBER = 2**40
_MAX_CANDIDATES = 30
_MAX_ATTRIBUTES = 3
_LITERAL = re.compile(rf"{STRING}|(?<![\w.])[0-9]{{1,12}}\b")
# Who a job belongs to, and what HTCondor itself writes into it.
_NOT_THE_USERS_TO_SET = re.compile(
    r"owner|(os)?user|acc(ounting|t)group\w*|(x509|authtoken|job(universe|status|start|current|run)|num|last)\w*|niceuser"
    r"|(cluster|proc|globaljob)id|qdate|imagesize|\w*usage|cmd|arg(ument)?s|env\w*|iwd|scheduler|currenttime|my|target|_\w*|poolpolicy\w*"
)


@dataclass(frozen=True)
class Setting:
    name: str
    value: str

    def __str__(self) -> str:
        """Returns the line of a submit file."""
        if not self.name.lower().startswith("request") or not self.value.isdigit():
            return f"+{self.name} = {self.value}"
        resource = self.name.lower().removeprefix("request")
        # It may be the least that a clause accepts, so it is not rounded.
        return f"request_{resource} = {self.value}{_UNITS.get(resource, '')}"


class WhatIf:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._clauses: dict[str, PreparedClauses] = {}

    def largest(self, name: str, shape: int, position: int, most: float) -> int | None:
        """Returns the largest value up to `most` that would do, if any is found."""
        pairs = self._pairs(name, shape, position)
        return _largest(pairs, name, int(min(most, _MAX_NUMBER))) if pairs else None

    def accepts(self, setting: Setting, shape: int, position: int) -> bool:
        name = setting.name.lower()
        return _passes(self._pairs(name, shape, position) or (), name, setting.value)

    def to_go_with(self, name: str, value: int, shape: int, position: int) -> Setting | None:
        """Returns another request that has to shrink with this one, since some clause ties the two together."""
        tied = {written for pair in self._pairs(name, shape, position) or () for _, _, written in references(pair.text)}
        for written in sorted(each for each in tied if each.lower().startswith("request") and each.lower() != name):
            present = self._shapes.side.ads.numbers(written)[shape]
            pairs = tuple(pair.with_job({name: value}) for pair in self._pairs(written.lower(), shape, position) or ())
            if (
                present > 0
                and (most := _largest(pairs, written.lower(), int(min(present, _MAX_NUMBER))))
                and most < present
            ):
                return Setting(written, str(most))
        return None

    def setting(self, clause: Clause, of_job: bool, shape: int, position: int) -> Setting | None:
        """Returns a change of one attribute that satisfies the clause, and breaks no other."""
        slots, jobs = self._shapes.supply.ads, self._shapes.ads
        names = [
            written
            for scope, name, written in references(clause.text)
            if not _NOT_THE_USERS_TO_SET.fullmatch(name)
            and name.isidentifier()
            and (scope == ("my" if of_job else "target") or (not scope and not slots.text(name, position)))
        ]
        for written in sorted(names, key=lambda each: not jobs.text(each, shape))[:_MAX_ATTRIBUTES]:
            if pairs := self._pairs(name := written.lower(), shape, position):
                is_ordered = bool(re.search("[<>]", clause.text))
                present = numbers_of(self._shapes.side, name)[shape]
                # A request that only a slot can work out is no new one, and is taken to be too large.
                present = (
                    math.inf
                    if name.startswith("request") and math.isnan(present) and jobs.text(name, shape)
                    else present
                )
                value = _value(pairs, name, present, is_ordered)
                if value and not (value.isdigit() and jobs.text(name, shape).startswith('"') and not is_ordered):
                    return Setting(written, value)
        return None

    def _pairs(self, name: str, shape: int, position: int) -> tuple[Pair, ...] | None:
        shapes = self._shapes
        if name not in self._clauses:
            # With one value for all, jobs that differ only in this attribute share their answers.
            jobs = shapes.side.with_columns([Column(name, [ABSENT, "0"], np.ones(len(shapes), np.int32))])
            if not any(name in clause.via for clause in clauses_of(shapes.side)):
                jobs.memo["clauses"] = clauses_of(shapes.side)
            self._clauses[name] = PreparedClauses(
                jobs, shapes.supply.side, lambda c, _: name in shapes.reach.of(c.text)
            )
        return self._clauses[name].pairs(shape, position)


@lru_cache(maxsize=4096)
def references(text: str) -> tuple[tuple[str, str, str], ...]:
    """Returns the scope, lower-case name and spelling of each attribute that an expression names."""
    found: dict[str, tuple[str, str, str]] = {}
    of_target = read_as_written(text)
    for node in syntax.walk(syntax.parse(text)):
        if (reference := syntax.reference(node)) and (name := reference[1]) not in ("my", "target"):
            found.setdefault(name, ("target" if name in of_target else reference[0], name, syntax.unwrap(node).value))
    return tuple(found.values())


def _passes(pairs: tuple[Pair, ...], name: str, value: object) -> bool:
    return all(pair.truth(job={name: value}) == Truth.TRUE for pair in pairs)


@lru_cache(maxsize=4096)
def _largest(pairs: tuple[Pair, ...], name: str, most: int) -> int | None:
    if most >= 1 and _passes(pairs, name, most):
        return most
    # A clause may set a least value too, so the search starts from one that is known to pass.
    passing = [
        int(value) for value in _passing_literals(pairs, name, True) if value.isdigit() and 0 < int(value) < most
    ]
    if not passing:
        return None
    return bisect_left(range(most), True, lo=max(passing) + 1, key=lambda value: not _passes(pairs, name, value)) - 1


def _value(pairs: tuple[Pair, ...], name: str, present: float, is_ordered: bool) -> str:
    is_new_request = name.startswith("request") and not present > 0
    most = _largest(pairs, name, _MAX_NUMBER) if is_ordered and not is_new_request else None
    if most and most < _MAX_NUMBER and not most >= present:
        return str(most)
    passing = _passing_literals(pairs, name, is_ordered or name.startswith("request"))
    numbers = [value for value in passing if value.isdigit()]
    if numbers and math.isfinite(present) and passing[0].isdigit():
        return min(numbers, key=lambda value: abs(int(value) - present))
    return passing[0] if passing else ""


@lru_cache(maxsize=4096)
def _passing_literals(pairs: tuple[Pair, ...], name: str, wants_number: bool) -> list[str]:
    """Tries the values that the clauses and the slot name, and the numbers next above them."""
    texts = " ".join(f"{pair.text} {pair.slot.partition(';')[2]}" for pair in pairs)
    literals = list(dict.fromkeys(_LITERAL.findall(texts)))[:_MAX_CANDIDATES]
    above = [str(int(literal) + 1) for literal in literals if literal.isdigit()]
    first = ["1"] if wants_number else ["true", "false"]
    return [value for value in dict.fromkeys(first + literals + above) if _passes(pairs, name, value)]
