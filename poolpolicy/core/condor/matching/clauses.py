"""Both sides' Requirements as clauses, and the slots on which each clause refuses each job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.evaluation import relate
from poolpolicy.core.condor.matching.operands import Strings
from poolpolicy.core.condor.matching.pairwise import Scope
from poolpolicy.core.condor.matching.relation import Relation
from poolpolicy.core.condor.matching.side import Side, members
from poolpolicy.core.condor.matching.stored_sets import NumberOf

REQUIREMENTS = "requirements"
MAX_NODES = 10_000


@dataclass(frozen=True)
class Clause:
    """`via` is the chain of attributes by which Requirements reach it. With `trouble`, it could not be analysed."""

    text: str
    via: tuple[str, ...] = ()
    trouble: str = ""


@dataclass(frozen=True, eq=False)
class Refusal:
    """A clause, and the slots on which it is not true. On the `unknown` ones, we could not find out."""

    clause: Clause
    of_job: bool
    slots: int
    unknown: int


@dataclass(frozen=True, eq=False)
class Matching:
    by_job: list[list[Refusal]]
    for_all: list[Refusal]

    def refusals(self, job: int) -> list[Refusal]:
        """The job matches exactly the slots that are in none of these."""
        return self.by_job[job] + self.for_all

    def as_data(self, number_of: NumberOf) -> dict[str, Any]:
        refusals: dict[Refusal, int] = {}
        clauses: dict[Clause, int] = {}
        lists = [[refusals.setdefault(r, len(refusals)) for r in some] for some in (*self.by_job, self.for_all)]
        fields = [
            (clauses.setdefault(r.clause, len(clauses)), r.of_job, number_of(r.slots), number_of(r.unknown))
            for r in refusals
        ]
        return {"lists": lists, "refusals": fields, "clauses": [astuple(clause) for clause in clauses]}

    @classmethod
    def from_data(cls, data: dict[str, Any], sets: Sequence[int]) -> Matching:
        clauses = [Clause(text, tuple(via), trouble) for text, via, trouble in data["clauses"]]
        refusals = [Refusal(clauses[c], job, sets[slots], sets[unknown]) for c, job, slots, unknown in data["refusals"]]
        *by_job, for_all = (list(map(refusals.__getitem__, some)) for some in data["lists"])
        return cls(by_job, for_all)


def match(jobs: Side, slots: Side) -> Matching:
    return _Matcher(jobs, slots).matching


class _Matcher:
    def __init__(self, jobs: Side, slots: Side) -> None:
        self.slots = slots
        self._strings = slots.memo.setdefault("strings", Strings())
        self.matching = Matching([[] for _ in jobs.rows], [])
        if len(jobs.rows) and len(slots.rows):
            self._add_side(jobs, slots, of_job=True)
            self._add_side(slots, jobs, of_job=False)

    def _add_side(self, own: Side, other: Side, *, of_job: bool) -> None:
        for clause, rows in clauses_of(own).items():
            scope = Scope(own, rows, other, other.rows, frozenset(clause.via))
            if clause.trouble:
                relation = Relation.constant(*scope.shape, Truth.UNKNOWN)
            else:
                relation = relate(syntax.parse(clause.text), scope, self._strings)
            if of_job:
                self._add(clause, True, relation, rows, other.rows)
            else:
                self._add(clause, False, relation.transposed(), other.rows, rows)

    def _add(self, clause: Clause, of_job: bool, relation: Relation, job_rows: Rows, slot_rows: Rows) -> None:
        distinct: dict[bytes, Refusal | None] = {}
        # The slots that lack the clause are a class of their own, after the others.
        classes = np.full(len(self.slots.rows), relation.truths.shape[1])
        classes[slot_rows] = relation.other

        def slots_where(holds: np.ndarray) -> int:
            return bitsets.of(np.append(holds, False).take(classes)) if holds.any() else 0

        def refusal_of(truths: np.ndarray) -> Refusal | None:
            is_refused, has_unknown = truths != Truth.TRUE.value, truths.max() == Truth.UNKNOWN.value
            key = truths.tobytes() if has_unknown else np.packbits(is_refused).tobytes() + b"\xff"
            if key not in distinct:
                refused = slots_where(is_refused)
                unknown = slots_where(truths == Truth.UNKNOWN.value) if has_unknown else 0
                distinct[key] = Refusal(clause, of_job, refused, unknown) if refused else None
            return distinct[key]

        refusals = list(map(refusal_of, relation.by_rows().truths))
        if len(distinct) == 1 and not of_job:
            self.matching.for_all.extend(filter(None, distinct.values()))
            return
        concerned = np.array([refusal is not None for refusal in refusals])[relation.own]
        for job, index in zip(job_rows[concerned].tolist(), relation.own[concerned].tolist(), strict=True):
            self.matching.by_job[job].append(refusals[index])


def clauses_of(side: Side) -> dict[Clause, Rows]:
    """Every clause of the side's Requirements, and the ads that have it."""
    if "clauses" not in side.memo:
        side.memo["clauses"] = _Splitter(side).clauses
        side.lasting_rows.update(map(id, side.memo["clauses"].values()))
    return side.memo["clauses"]


class _Splitter:
    def __init__(self, side: Side) -> None:
        self.side = side
        self.found: defaultdict[Clause, list[Rows]] = defaultdict(list)

    @cached_property
    def clauses(self) -> dict[Clause, Rows]:
        grouping = self.side.grouped_by(frozenset([REQUIREMENTS]))
        troubles = grouping.per_class(lambda closure: closure.trouble, object)[grouping.classes]
        for trouble in set(troubles.tolist()) - {""}:
            self.found[Clause("", (), trouble)].append(np.flatnonzero(troubles == trouble))
        self.split_attribute(REQUIREMENTS, np.flatnonzero(troubles == ""), (), Clause("MY.Requirements"))
        merged = {clause: np.unique(np.concatenate(parts)) for clause, parts in self.found.items()}
        return {clause: self.side.rows if len(rows) == len(self.side.rows) else rows for clause, rows in merged.items()}

    def split_attribute(self, name: str, rows: Rows, via: tuple[str, ...], if_absent: Clause) -> None:
        column = self.side.ads.column(name)
        codes = column.at(rows)
        for part in members(codes):
            if not (text := column.texts[codes[part[0]]]):
                self.found[if_absent].append(rows[part])
            elif len(text) > MAX_NODES and sum(1 for _ in syntax.walk(syntax.parse(text))) > MAX_NODES:
                self.found[Clause("", via, f"{name} has more than {MAX_NODES:,} terms")].append(rows[part])
            else:
                self.split_text(text, rows[part], via)

    def split_text(self, text: str, rows: Rows, via: tuple[str, ...]) -> None:
        for node in syntax.conjuncts(syntax.parse(text)):
            scope, name = syntax.reference(node) or ("target", "")
            if scope != "target" and name in self.side.ads and name not in via:
                self.split_attribute(name, rows, (*via, name), Clause(node.text, via))
            elif node.text != "true":
                self.found[Clause(node.text, via)].append(rows)
