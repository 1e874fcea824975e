"""Evaluating an expression on each pair of classes: always exact, and used where nothing quicker is."""

from __future__ import annotations

import json
import os
import time
from dataclasses import dataclass, replace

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


def pairwise(text: str, scope: Scope) -> Relation:
    """Odd ads are put in blocks of their own, so that they neither slow nor spoil the rest."""
    own = scope.group_own(reads_of(text))
    needs: dict[object, int] = {}

    def need(closure: Closure) -> int:
        key = (scope.other.known(closure.foreign), bool(closure.trouble), closure.hidden, closure.hazard)
        return needs.setdefault(key, len(needs))

    blocks: list[Block] = []
    everyone = np.arange(scope.shape[1])
    for places in members(own.per_class(need, int)[own.classes]):
        closure = own.closures[own.closure_of[own.classes[places[0]]]]
        if closure.trouble:
            blocks.append((places, everyone, Relation.constant(len(places), len(everyone), Truth.UNKNOWN)))
            continue
        other = scope.group_other(scope.other.known(closure.foreign))
        oddity = other.per_class(lambda c: 2 if c.trouble else not is_self_contained(c, scope.own), int)[other.classes]
        for others in members(oddity):
            part = scope.part(places, others)
            unreadable = oddity[others[0]] == 2
            relation = Relation.constant(*part.shape, Truth.UNKNOWN) if unreadable else _evaluate(text, part)
            blocks.append((places, others, relation))
    return stitch(*scope.shape, blocks)


def _evaluate(text: str, scope: Scope) -> Relation:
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
    if len(own) * len(other) > MAX_PAIRS or time.thread_time() > scope.deadline:
        return Relation.constant(*scope.shape, Truth.UNKNOWN)
    hazard = sum(max(closure.hazard for closure in side.closures) for side in (own, other))
    goes_round = asked_back and (hazard or any(scope.other.known(c.foreign_through_attributes) for c in own.closures))
    evaluate = _in_isolation if whole or goes_round or hazard > MAX_HAZARD else _in_process
    return Relation(own.classes, other.classes, evaluate(text, scope, _ad_texts(own), _ad_texts(other)))


def _foreign(grouping: Grouping, other: Side) -> frozenset[str]:
    return other.known(frozenset().union(*(closure.foreign for closure in grouping.closures)))


def _ad_texts(grouping: Grouping) -> list[str]:
    troubled = grouping.per_class(lambda closure: bool(closure.trouble))
    return ["unreadable" if bad else text for text, bad in zip(grouping.ad_texts(), troubled.tolist(), strict=True)]


def _in_process(text: str, scope: Scope, own: list[str], other: list[str]) -> Truths:
    expression, evaluate, truth_of = scope.own.expression(text), bindings.evaluate, bindings.truth_of
    truths = np.full((len(own), len(other)), Truth.UNKNOWN, np.uint8)
    others = list(map(bindings.make_ad, other))
    step = 16 if reads_of(text).hazard else 1024
    allowed = time.thread_time() + GRACE_SECONDS
    for row, ad in enumerate(map(bindings.make_ad, own)):
        for start in range(0, len(others), step):
            batch = others[start : start + step]
            truths[row, start : start + step] = [truth_of(evaluate(expression, ad, target)) for target in batch]
            allowed += SECONDS_PER_PAIR * len(batch)
            if time.thread_time() > min(allowed, scope.deadline):
                return truths
    return truths


def _in_isolation(text: str, scope: Scope, own: list[str], other: list[str]) -> Truths:
    seconds = min(ISOLATED_SECONDS + 20e-6 * len(own) * len(other), max(1, scope.deadline - time.thread_time()))
    task = {"expression": bindings.pin_clock(text, scope.own.now), "own": own, "other": other, "seconds": seconds}
    process = run_module(
        "poolpolicy.core.condor.matching.isolated", stdin=json.dumps(task), environment=os.environ, timeout=10 * seconds
    )
    truths = np.full(len(own) * len(other), Truth.UNKNOWN, np.uint8)
    truths[: len(process.stdout)] = np.frombuffer(process.stdout.encode(), np.uint8) - ord("0")
    return truths.reshape(len(own), len(other))
