"""An expression made ready to be evaluated for one job and one slot at a time, with some attributes changed."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.clauses import Clause, clauses_of
from poolpolicy.core.condor.matching.pairwise import Scope, parts
from poolpolicy.core.condor.matching.side import Grouping, Side

_CLOCK = "CurrentTime"
_ad = lru_cache(maxsize=4096)(bindings.make_ad)
_expression = lru_cache(maxsize=1024)(bindings.make_expression)


@dataclass(frozen=True)
class Pair:
    """An expression, and all that it reads of a job and of a slot. Pairs that are equal evaluate alike."""

    text: str
    of_job: bool
    job: str
    slot: str
    now: int

    def value(self, *, job: Mapping[str, object] = {}, slot: Mapping[str, object] = {}, now: int = 0) -> Any:
        """`job` and `slot` hold expressions that replace attributes, by lower-case name."""
        ads = [
            _ad(_with(ad, {**changes, _CLOCK: now or self.now})) for ad, changes in ((self.job, job), (self.slot, slot))
        ]
        return bindings.evaluate(_expression(self.text), *(ads if self.of_job else ads[::-1]))

    def truth(self, **changes: Any) -> Truth:
        return bindings.truth_of(self.value(**changes))

    def number(self, **changes: Any) -> float:
        """Returns NaN for any value but a finite number."""
        value = self.value(**changes)
        return value if type(value) in (int, float) and math.isfinite(value) else math.nan

    def with_job(self, changes: Mapping[str, object]) -> Pair:
        return replace(self, job=_with(self.job, changes))

    def slot_has(self, name: str) -> bool:
        return f";'{name}'=" in self.slot


def _with(ad: str, changes: Mapping[str, object]) -> str:
    """Of two lines for one attribute, the later counts."""
    return ad[:-1] + "".join(f";'{name}'={text}" for name, text in changes.items()) + "]"


class Prepared:
    """`rows` are the ads that have the expression, ascending, and `via` the attributes that lead to it."""

    def __init__(
        self, text: str, jobs: Side, slots: Side, rows: Rows, *, of_job: bool, via: tuple[str, ...] = ()
    ) -> None:
        own, other = (jobs, slots) if of_job else (slots, jobs)
        # A grouping holds its side weakly.
        self._sides, self.of_job, self.text = (jobs, slots), of_job, bindings.pin_clock(text, _CLOCK)
        self._parts = [
            (_Ads(rows[places], pairs.own), _Ads(others, pairs.other))[:: 1 if of_job else -1]
            for places, others, pairs in parts(text, Scope(own, rows, other, other.rows, frozenset(via)))
            if pairs and pairs.is_safe
        ]

    def pair(self, job: int, slot: int) -> Pair | None:
        """Returns None if the ad lacks the expression, or if it might crash or hang the bindings."""
        for jobs, slots in self._parts:
            if (job_ad := jobs.of(job)) and (slot_ad := slots.of(slot)):
                return Pair(self.text, self.of_job, job_ad, slot_ad, self._sides[0].now)
        return None

    def job_key(self, job: int) -> tuple[str, ...]:
        """Returns a value that is equal for jobs that the expression cannot tell apart."""
        return tuple(jobs.of(job) for jobs, _ in self._parts)


class PreparedClauses:
    """Some clauses of both sides' Requirements. `is_wanted` is given each, and whether it is a job's."""

    def __init__(self, jobs: Side, slots: Side, is_wanted: Callable[[Clause, bool], bool]) -> None:
        self._jobs, self._slots = jobs, slots
        self._prepared: dict[tuple[Clause, bool], Prepared] = {}
        self.job_labels, self._of_jobs = _labelled(jobs, lambda clause: is_wanted(clause, True))
        self.slot_labels, self._of_slots = _labelled(slots, lambda clause: is_wanted(clause, False))
        self.texts = {some[-1].text for some in (*self._of_jobs, *self._of_slots) if some}

    def between(self, job: int, slot: int) -> list[Prepared]:
        of_job, of_slot = self._of_jobs[self.job_labels.item(job)], self._of_slots[self.slot_labels.item(slot)]
        return [self._prepare(clause, True) for clause in of_job] + [self._prepare(each, False) for each in of_slot]

    def pairs(self, job: int, slot: int) -> tuple[Pair, ...] | None:
        """Returns None if any clause cannot be evaluated here."""
        pairs = [prepared.pair(job, slot) for prepared in self.between(job, slot)]
        return tuple(filter(None, pairs)) if all(pairs) else None

    def _prepare(self, clause: Clause, of_job: bool) -> Prepared:
        if (prepared := self._prepared.get((clause, of_job))) is None:
            rows = clauses_of(self._jobs if of_job else self._slots)[clause]
            prepared = Prepared(clause.text, self._jobs, self._slots, rows, of_job=of_job, via=clause.via)
            self._prepared[clause, of_job] = prepared
        return prepared


def _labelled(side: Side, is_wanted: Callable[[Clause], bool]) -> tuple[Rows, list[tuple[Clause, ...]]]:
    """Returns a label for each ad, and the wanted clauses of the ads with each label."""
    labels, clauses = np.zeros(len(side.rows), np.intp), list[tuple[Clause, ...]]([()])
    for clause, rows in clauses_of(side).items() if len(side.rows) else ():
        if not clause.trouble and is_wanted(clause):
            earlier, places = np.unique(labels[rows], return_inverse=True)
            labels[rows] = len(clauses) + places
            clauses += [(*clauses[label], clause) for label in earlier.tolist()]
    return labels, clauses


class _Ads:
    def __init__(self, rows: Rows, grouping: Grouping) -> None:
        self._rows, self._grouping = rows, grouping
        self._texts: dict[int, str] = {}

    def of(self, row: int) -> str:
        place = self._rows.searchsorted(row)
        if place == len(self._rows) or self._rows.item(place) != row:
            return ""
        if (index := self._grouping.classes.item(place)) not in self._texts:
            is_readable = not self._grouping.closures[self._grouping.closure_of[index]].trouble
            self._texts[index] = self._grouping.ad_texts(np.array([index]), _CLOCK)[0] if is_readable else ""
        return self._texts[index]
