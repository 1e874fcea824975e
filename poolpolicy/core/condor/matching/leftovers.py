"""Clauses of a slot's START that read what is left of the slot, ready to be evaluated again on less."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.clauses import REQUIREMENTS, Clause, clauses_of
from poolpolicy.core.condor.matching.closure import ROOT
from poolpolicy.core.condor.matching.pairwise import is_self_contained
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.side import Side

_ad = lru_cache(maxsize=4096)(bindings.make_ad)
_expression = lru_cache(maxsize=256)(bindings.make_expression)


@dataclass(frozen=True, eq=False)
class LeftoverClause:
    """Plain lists, so that it can be stored. Each ad holds only what the clause reads; a job's is "" if unreadable."""

    text: str
    amounts: list[str]
    slots: list[int]
    slot_ads: list[str]
    job_ads: list[str]
    # For each job, an index into `job_ads`.
    job_classes: list[int]

    def refuses(self, slot_ad: str, left: Mapping[str, float], job_class: int) -> bool:
        changed = "".join(f";{name}={left[name]:.0f}" for name in self.amounts if f";'{name}'=" in slot_ad)
        job_ad = self.job_ads[job_class]
        value = bindings.evaluate(
            _expression(self.text), _ad(f"{slot_ad[:-1]}{changed}]"), _ad(job_ad) if job_ad else None
        )
        return bindings.truth_of(value) not in (bindings.Truth.TRUE, bindings.Truth.UNKNOWN)


def leftover_clauses(jobs: Side, slots: Side, among: Mask, amounts: frozenset[str]) -> list[LeftoverClause]:
    if not len(jobs.rows) or not among.any():
        return []
    leading = _leading_to(amounts, slots)
    found = (
        _prepare(clause, jobs, slots, rows[among[rows]], amounts)
        for clause, rows in clauses_of(slots).items()
        if "start" in clause.via and not clause.trouble and reads_of(clause.text).own & leading
    )
    return [clause for clause in found if clause.slots]


def _leading_to(amounts: frozenset[str], slots: Side) -> frozenset[str]:
    """The amounts, and the attributes that read one on any slot."""
    closures = slots.grouped_by(frozenset([REQUIREMENTS])).closures
    edges = {(name, reads.own) for c in closures for name, reads in c.graph.items() if reads and name != ROOT}
    while more := {name for name, read in edges if read & amounts} - amounts:
        amounts |= more
    return amounts


def _prepare(clause: Clause, jobs: Side, slots: Side, rows: Rows, amounts: frozenset[str]) -> LeftoverClause:
    own = slots.group(reads_of(clause.text), rows, frozenset(clause.via))
    # What may crash or hang the bindings is evaluated only in the match itself, in a process apart.
    wanted = own.per_class(lambda c: bool(amounts.intersection(c.found)) and not (c.trouble or c.hidden or c.hazard))
    closures = [own.closures[index] for index in set(own.closure_of[wanted].tolist())]
    other = jobs.grouped_by(jobs.known(frozenset().union(*(closure.foreign for closure in closures))))
    plain = other.per_class(lambda closure: is_self_contained(closure, slots)).tolist()
    chosen = np.flatnonzero(wanted[own.classes])
    return LeftoverClause(
        text=bindings.pin_clock(clause.text, slots.now),
        amounts=sorted(amounts.intersection(name for closure in closures for name in closure.found)),
        slots=rows[chosen].tolist(),
        slot_ads=own.ad_texts(own.classes[chosen]),
        job_ads=[text if is_plain else "" for text, is_plain in zip(other.ad_texts(), plain, strict=True)],
        job_classes=other.classes.tolist(),
    )
