"""Evaluating an expression on each pair of classes: always exact, and used where nothing quicker is."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.isolation import run_module
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.closure import Closure
from poolpolicy.core.condor.matching.reads import MAX_HAZARD, Reads, reads_of
from poolpolicy.core.condor.matching.relation import Block, Relation, Truths, stitch
from poolpolicy.core.condor.matching.side import Grouping, Side, members

# Ordinary pairs take microseconds. An expression that uses up this allowance is given up as unknown.
GRACE_SECONDS = 0.5
SECONDS_PER_PAIR = 0.0002
ISOLATED_SECONDS = 3
MAX_PAIRS = 20_000_000


@dataclass(frozen=True, eq=False)
class Scope:
    """An expression of `own` ads, evaluated against `other` ads. `in_progress` are the attributes that lead to it."""

    own: Side
    own_rows: Rows
    other: Side
    other_rows: Rows
    in_progress: frozenset[str] = frozenset()
    # Of this thread's CPU time, so that a busy machine changes no answer.
    deadline: float = float("inf")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.own_rows), len(self.other_rows)

    def part(self, own: Rows, other: Rows) -> Scope:
        return replace(
            self,
            own_rows=self.own_rows if len(own) == len(self.own_rows) else self.own_rows[own],
            other_rows=self.other_rows if len(other) == len(self.other_rows) else self.other_rows[other],
        )

    def group_own(self, reads: Reads, *, whole: bool = False) -> Grouping:
        return self.own.group(reads, self.own_rows, self.in_progress, whole=whole)

    def group_other(self, names: frozenset[str], *, whole: bool = False) -> Grouping:
        if whole or self.other_rows is not self.other.rows:
            return self.other.group(Reads.of_names(names), self.other_rows, whole=whole)
        return self.other.grouped_by(names)


def is_self_contained(closure: Closure, other: Side) -> bool:
    return not (closure.trouble or closure.hidden or closure.hazard or other.known(closure.foreign))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The classes of both sides, each with all that an expression can reach in it."""

    own: Grouping
    other: Grouping
    # Whether it can be evaluated in this process, with no risk of a crash or of an evaluation that never ends.
    is_safe: bool


def pairwise(text: str, scope: Scope) -> Relation:
    def truths(pairs: Pairs) -> Truths:
        if pairs.is_safe:
            return _in_process(text, scope, pairs, scope.own.expression(text), bindings.truth_of, np.uint8)
        return _in_isolation(text, scope, pairs)

    return _by_parts(text, scope, truths)


def pairwise_values(text: str, scope: Scope) -> tuple[Relation, list[Any]]:
    """Returns a relation whose cells are indices into a list of values. Truth.UNKNOWN is the index of FAILED."""
    values: list[Any] = [bindings.FAILED] * len(Truth)
    indices: dict[tuple[type, Any], int] = {}
    # A time comes back from the bindings looking like a plain number.
    expression = scope.own.expression(f"isAbstime({text}) || isReltime({text}) ? {{}} : ({text})")

    def index_of(value: Any) -> int:
        if type(value) not in (bool, int, float, str, type(bindings.UNDEFINED)):
            return Truth.UNKNOWN
        if (index := indices.setdefault((type(value), value), len(values))) == len(values):
            values.append(value)
        return index

    def cells(pairs: Pairs) -> Truths:
        return _in_process(text, scope, pairs, expression if pairs.is_safe else None, index_of, np.int32)

    return _by_parts(text, scope, cells), values


def parts(text: str, scope: Scope) -> Iterator[tuple[Rows, Rows, Pairs | None]]:
    """Yields own and other positions that cover every pair once, with their classes unless an ad is unreadable.

    Odd ads are put in parts of their own, so that they neither slow nor spoil the rest.
    """
    own = scope.group_own(reads_of(text))
    needs: dict[object, int] = {}

    def need(closure: Closure) -> int:
        key = (scope.other.known(closure.foreign), bool(closure.trouble), closure.hidden, closure.hazard)
        return needs.setdefault(key, len(needs))

    everyone = np.arange(scope.shape[1])
    for places in members(own.per_class(need, int)[own.classes]):
        closure = own.closures[own.closure_of[own.classes[places[0]]]]
        if closure.trouble:
            yield places, everyone, None
            continue
        other = scope.group_other(scope.other.known(closure.foreign))
        oddity = other.per_class(lambda c: 2 if c.trouble else not is_self_contained(c, scope.own), int)[other.classes]
        for others in members(oddity):
            yield places, others, None if oddity[others[0]] == 2 else _pairs(text, scope.part(places, others))


def _by_parts(text: str, scope: Scope, evaluate: Callable[[Pairs], Truths]) -> Relation:
    blocks: list[Block] = []
    for own, other, pairs in parts(text, scope):
        if not pairs or len(pairs.own) * len(pairs.other) > MAX_PAIRS or time.thread_time() > scope.deadline:
            blocks.append((own, other, Relation.constant(len(own), len(other), Truth.UNKNOWN)))
        else:
            blocks.append((own, other, Relation(pairs.own.classes, pairs.other.classes, evaluate(pairs))))
    return stitch(*scope.shape, blocks)


def _pairs(text: str, scope: Scope) -> Pairs:
    asked_back: frozenset[str] = frozenset()
    whole = False
    # Each side may lead into the other, so go round until neither needs more.
    while True:
        own = scope.group_own(reads_of(text).merged(Reads.of_names(asked_back)), whole=whole)
        whole |= any(closure.hidden for closure in own.closures)
        other = scope.group_other(_foreign(own, scope.other), whole=whole)
        more = _foreign(other, scope.own) - asked_back
        hides = not whole and any(closure.hidden for closure in other.closures)
        if not more and not hides:
            break
        asked_back, whole = asked_back | more, whole or hides
    hazard = sum(max(closure.hazard for closure in side.closures) for side in (own, other))
    goes_round = asked_back and (hazard or any(scope.other.known(c.foreign_through_attributes) for c in own.closures))
    return Pairs(own, other, not (whole or goes_round or hazard > MAX_HAZARD))


def _foreign(grouping: Grouping, other: Side) -> frozenset[str]:
    return other.known(frozenset().union(*(closure.foreign for closure in grouping.closures)))


def _ad_texts(grouping: Grouping) -> list[str]:
    troubled = grouping.per_class(lambda closure: bool(closure.trouble))
    return ["unreadable" if bad else text for text, bad in zip(grouping.ad_texts(), troubled.tolist(), strict=True)]


def _in_process(
    text: str,
    scope: Scope,
    pairs: Pairs,
    expression: bindings.Expression | None,
    code_of: Callable[[Any], int],
    dtype: type,
) -> Truths:
    evaluate, own = bindings.evaluate, _ad_texts(pairs.own)
    truths: Truths = np.full((len(pairs.own), len(pairs.other)), Truth.UNKNOWN, dtype)
    others = list(map(bindings.make_ad, _ad_texts(pairs.other))) if expression is not None else []
    step = 16 if reads_of(text).hazard else 1024
    allowed = time.thread_time() + GRACE_SECONDS
    for row, ad in enumerate(map(bindings.make_ad, own)):
        for start in range(0, len(others), step):
            batch = others[start : start + step]
            truths[row, start : start + step] = [code_of(evaluate(expression, ad, target)) for target in batch]
            allowed += SECONDS_PER_PAIR * len(batch)
            if time.thread_time() > min(allowed, scope.deadline):
                return truths
    return truths


def _in_isolation(text: str, scope: Scope, pairs: Pairs) -> Truths:
    own, other = _ad_texts(pairs.own), _ad_texts(pairs.other)
    seconds = min(ISOLATED_SECONDS + 20e-6 * len(own) * len(other), max(1, scope.deadline - time.thread_time()))
    task = {"expression": bindings.pin_clock(text, scope.own.now), "own": own, "other": other, "seconds": seconds}
    process = run_module(
        "poolpolicy.core.condor.matching.isolated", stdin=json.dumps(task), environment=os.environ, timeout=10 * seconds
    )
    truths = np.full(len(own) * len(other), Truth.UNKNOWN, np.uint8)
    truths[: len(process.stdout)] = np.frombuffer(process.stdout.encode(), np.uint8) - ord("0")
    return truths.reshape(len(own), len(other))
