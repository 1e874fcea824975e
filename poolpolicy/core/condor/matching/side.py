"""One side of a match: a table of ads, grouped by the values that an expression really reads."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolpolicy.core.condor.ads.table import AdTable, Column, Rows
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.closure import ROOT, Closure
from poolpolicy.core.condor.matching.reads import PLAIN, Reads, reads_of, reads_of_value

_MAX_ATTRIBUTES = 5000
_MAX_EVALS = 20

Graph = dict[str, Reads | None]


def joint(*labelings: NDArray[np.integer[Any]]) -> tuple[Rows, Rows]:
    """Classes of the positions that agree in every labeling, and one position of each class."""
    key, span = np.zeros(len(labelings[0]), np.int64), 1
    if len(key) < 2:
        return key, key
    for labels in labelings:
        if (width := int(labels.max()) + 1) == 1:
            continue
        if span * width > 2**62:
            key = np.unique(key, return_inverse=True)[1]
            span = len(key)
        key, span = key * width + labels, span * width
    if span > 4 * len(key):
        _, first, classes = np.unique(key, return_index=True, return_inverse=True)
        return classes, first
    first = np.full(span, -1)
    first[key[::-1]] = np.arange(len(key) - 1, -1, -1)
    return (np.cumsum(first >= 0) - 1)[key], first[first >= 0]


def members(labels: NDArray[np.integer[Any]]) -> Iterator[Rows]:
    """The positions of each label that occurs, in the order of the labels."""
    if len(labels) and not labels.any():
        yield np.arange(len(labels))
    elif len(labels):
        order = np.argsort(labels, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


@dataclass(frozen=True, eq=False)
class Grouping:
    """Some rows of a side, in classes that an expression cannot tell apart."""

    # A weak reference, since a side keeps its groupings.
    side: Side
    in_progress: frozenset[str]
    classes: Rows
    # For each class: a row of it, and the index of its closure.
    rows: Rows
    closure_of: Rows
    closures: list[Closure]

    def __len__(self) -> int:
        return len(self.rows)

    def per_class(self, test: Any, dtype: type = bool) -> Any:
        return np.fromiter(map(test, self.closures), dtype, len(self.closures))[self.closure_of]

    def ad_texts(self, wanted: Rows | None = None, clock: str = "") -> list[str]:
        """For each class, or each wanted one, the least ad that evaluates as its rows do."""
        wanted = np.arange(len(self)) if wanted is None else wanted
        texts = np.empty(len(wanted), object)
        for places in members(self.closure_of[wanted]):
            closure, rows = self.closures[self.closure_of[wanted[places[0]]]], self.rows[wanted[places]]
            texts[places] = self.side.ad_texts(closure.found, rows, self.in_progress, clock)
        return texts.tolist()


class Side:
    def __init__(self, ads: AdTable, now: int) -> None:
        self.ads = ads
        self.now = now
        self.rows = np.arange(len(ads))
        # For those who evaluate on this side, to keep what the next clause may ask for again.
        self.memo: dict[Any, Any] = {}
        # The ids of row arrays that live as long as this side, and so can be part of a memo's key.
        self.lasting_rows: set[int] = set()
        self._structures: dict[str, tuple[Rows, list[Reads | None]]] = {}

    def with_columns(self, columns: Sequence[Column]) -> Side:
        side, changed = Side(self.ads.with_columns(columns), self.now), {column.name.lower() for column in columns}
        side._structures = {name: known for name, known in self._structures.items() if name not in changed}
        return side

    @cached_property
    def empty_ad(self) -> bindings.Ad | None:
        return bindings.make_ad(f"[CurrentTime={self.now}]")

    def known(self, names: frozenset[str]) -> frozenset[str]:
        return frozenset(name for name in names if name in self.ads.columns)

    def reads_in(self, name: str) -> list[Reads]:
        """Returns the different things that the values of an attribute read."""
        return list(filter(None, self._structure(name)[1])) if name in self.ads.columns else []

    def expression(self, text: str) -> bindings.Expression | None:
        return bindings.make_expression(bindings.pin_clock(text, self.now))

    def ad_texts(
        self, names: list[str], rows: Rows, in_progress: frozenset[str] = frozenset(), clock: str = ""
    ) -> list[str]:
        """With `clock`, the ads read the time from the attribute of that name."""
        # To HTCondor, an attribute that is met again while it is being evaluated is undefined.
        head = "".join([f"[CurrentTime={self.now}", *(f";{_quoted(name)}=undefined" for name in in_progress)])
        parts = [[head] * len(rows)]
        for name in names:
            if name not in in_progress:
                column, prefix = self.ads.columns[name], f";{_quoted(name)}="
                codes = column.at(rows).tolist()
                lines = {
                    code: prefix + bindings.pin_clock(column.texts[code], clock or self.now) for code in set(codes)
                }
                parts.append(list(map((lines | {0: ""}).__getitem__, codes)))
        return list(map("".join, zip(*parts, ["]"] * len(rows), strict=True)))

    def group(
        self, reads: Reads, rows: Rows, in_progress: frozenset[str] = frozenset(), *, whole: bool = False
    ) -> Grouping:
        """`whole` makes every attribute count, for when the other side may read any."""
        labels, closure_of = np.zeros(len(rows), np.intp), np.zeros(len(rows), np.intp)
        closures: list[Closure] = []
        next_label = 1
        work: list[tuple[Graph, Rows, int]] = [({ROOT: reads}, np.arange(len(rows)), 0)] if len(rows) else []
        while work:
            graph, places, evals = work.pop()
            wanted = {name for value in graph.values() if value for name in value.own} - graph.keys()
            if len(graph) + len(wanted) > _MAX_ATTRIBUTES:
                graph, wanted = {ROOT: Reads(error=f"it refers to more than {_MAX_ATTRIBUTES:,} attributes")}, set()
            if wanted:
                graph = graph | {name: PLAIN if name in in_progress else None for name in wanted}
                names = sorted(name for name in wanted - in_progress if name in self.ads.columns)
                codes = [self.ads.columns[name].at(rows[places]) for name in names]
                classes, first = joint(labels[places], *codes)
                labels[places], next_label = classes + next_label, next_label + len(first)
                work += [
                    (graph | found, places[part], evals) for found, part in self._by_structure(names, codes, places)
                ]
            elif any(value and value.evals for value in graph.values()):
                for part in members(labels[places]):
                    row = int(rows[places[part[0]]])
                    work.append((self._follow_evals(graph, row, in_progress, evals), places[part], evals + 1))
            else:
                closure_of[places] = len(closures)
                closures.append(Closure(graph))
        grouping = self._grouping(rows, labels, closure_of, closures, in_progress)
        return self._whole(grouping, rows, whole) if whole or any(c.hidden for c in closures) else grouping

    def grouped_by(self, names: frozenset[str]) -> Grouping:
        """Of all rows."""
        if ("group", names) not in self.memo:
            self.memo["group", names] = self.group(Reads.of_names(names), self.rows)
        return self.memo["group", names]

    def _grouping(
        self, rows: Rows, labels: Rows, closure_of: Rows, closures: list[Closure], in_progress: frozenset[str]
    ) -> Grouping:
        classes, first = joint(labels)
        return Grouping(weakref.proxy(self), in_progress, classes, rows[first], closure_of[first], closures)

    def _whole(self, grouping: Grouping, rows: Rows, everywhere: bool) -> Grouping:
        """Rows that hide what they read each become a class, with all of their attributes."""
        closure_of, labels = grouping.closure_of[grouping.classes], grouping.classes.copy()
        closures = list(grouping.closures)
        for index, closure in enumerate(grouping.closures):
            if (everywhere or closure.hidden) and not closure.trouble:
                places = np.flatnonzero(closure_of == index)
                labels[places] = len(grouping) + places
                present = {name: PLAIN for name, column in self.ads.columns.items() if column.at(rows[places]).any()}
                closures[index] = Closure(present | dict(closure.graph))
        return self._grouping(rows, labels, closure_of, closures, grouping.in_progress)

    def _by_structure(self, names: list[str], codes: list[Any], places: Rows) -> Iterator[tuple[Graph, Rows]]:
        structures = [self._structure(name) for name in names]
        kinds = [kind_of[used] for (kind_of, _), used in zip(structures, codes, strict=True)]
        for part in members(joint(np.zeros(len(places), np.intp), *kinds)[0]):
            found = zip(names, structures, kinds, strict=True)
            yield {name: values[kind[part[0]]] for name, (_, values), kind in found}, part

    def _structure(self, name: str) -> tuple[Rows, list[Reads | None]]:
        """For each of a column's texts, an index into the different things that they read."""
        if name not in self._structures:
            texts, kinds = self.ads.columns[name].texts, dict[Reads | None, int]({None: 0, PLAIN: 1})
            kind_of = np.minimum(np.arange(len(texts)), 1)
            for code, text in enumerate(texts):
                if code and (reads := reads_of_value(text)) is not PLAIN:
                    kind_of[code] = kinds.setdefault(reads, len(kinds))
            self._structures[name] = kind_of, list(kinds)
        return self._structures[name]

    def _follow_evals(self, graph: Graph, row: int, in_progress: frozenset[str], depth: int) -> Graph:
        """Where this ad alone decides what eval() is given, as in a slot pair's rules, nothing is hidden."""
        followed = dict(graph)
        for name, reads in graph.items():
            if reads and reads.evals:
                results = [self._eval_argument(text, graph, row, in_progress, depth) for text in reads.evals]
                followed[name] = replace(reads, evals=())
                for result in results:
                    followed[name] = result.merged(followed[name] or PLAIN)
        return followed

    def _eval_argument(self, text: str, graph: Graph, row: int, in_progress: frozenset[str], depth: int) -> Reads:
        reached: Graph = {ROOT: reads_of(text)}
        while wanted := {name for value in reached.values() if value for name in value.own} - reached.keys():
            reached |= {name: graph[name] for name in wanted}
        closure = Closure(reached)
        if depth >= _MAX_EVALS or closure.trouble or closure.foreign or closure.hazard or closure.hidden:
            return Reads(hidden=True)
        [ad] = self.ad_texts(closure.found, np.array([row]), in_progress)
        value = bindings.evaluate(self.expression(text), bindings.make_ad(ad), self.empty_ad)
        if type(value) is not str:
            return PLAIN if value is bindings.UNDEFINED or value is bindings.ERROR else Reads(hidden=True)
        result = reads_of(value)
        return Reads(hidden=True) if result.error or result.evals else result


def _quoted(name: str) -> str:
    return "'" + name.replace("\\", "\\\\").replace("'", "\\'") + "'"
