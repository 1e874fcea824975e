"""Expressions rewritten to mean the same, in a form whose parts each read one ad."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from poolpolicy.core.condor.ads.table import ABSENT, Column, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.classads.syntax import Kind, Node
from poolpolicy.core.condor.matching.closure import CLOCK
from poolpolicy.core.condor.matching.pairwise import Scope
from poolpolicy.core.condor.matching.reads import Reads, reads_of
from poolpolicy.core.condor.matching.side import Side, members

MAX_LENGTH = 2000
MAX_FORMS = 30
MAX_CONDITIONALS = 3
_CONSTANT = re.compile(rf"({STRING}|(?<![\w.])(?:0|[1-9][0-9]{{0,14}})(?:\.[0-9]+)?(?![\w.]))")
# In these, a name or the text of an expression means something else than elsewhere.
_HAS_SCOPES = re.compile(r"[\['\]]|unparse|eval|countmatches|/[/*]", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _Forms:
    """An attribute's values, with the constants in which they differ moved to attributes of their own in `side`."""

    side: Side
    texts: list[str]
    # By row, the index of its text. The text is "" for a value that reads no other ad, or whose form is rare.
    of_row: Rows


def is_rewritable(text: str) -> bool:
    return len(text) <= MAX_LENGTH and not _HAS_SCOPES.search(re.sub(STRING, "", text)) and _is_plain(reads_of(text))


def _is_plain(reads: Reads) -> bool:
    return not (reads.error or reads.hidden or reads.evals or reads.in_context)


def with_references(node: Node, text_for: Callable[[tuple[str, str]], str | None]) -> str:
    """Returns the node's text with each reference replaced for which `text_for` its scope and name gives a text."""
    replaced, pending = {}, [node]
    while pending:
        part = pending.pop()
        if part.kind in (Kind.NAME, Kind.SELECT) and (reference := syntax.reference(part)):
            if (text := text_for(reference)) is not None:
                replaced[part] = text
        else:
            pending += part.children
    return with_parts(node, replaced)


def with_parts(node: Node, replaced: Mapping[Node, str]) -> str:
    pieces, at = [], node.start
    for part in sorted(replaced, key=lambda part: part.start):
        pieces += [node.source[at : part.start], replaced[part]]
        at = part.stop
    return "".join([*pieces, node.source[at : node.stop]])


def mixed_conditional(node: Node, scope: Scope) -> Node | None:
    """Returns the outermost conditional within the node that reads both ads, unless there are many."""

    def reads_both(part: Node) -> bool:
        uses = [use for use, _ in reads_of(part.text).uses if use[1] != CLOCK]
        return len({where == "my" or (not where and name in scope.own.ads) for where, name in uses}) == 2

    found = [part for part in syntax.walk(node) if is_conditional(part) and reads_both(part)]
    return found[0] if 0 < len(found) <= MAX_CONDITIONALS else None


def is_conditional(node: Node) -> bool:
    return node.kind is Kind.TERNARY or (
        node.kind is Kind.CALL and node.value == "ifthenelse" and len(node.children) == 3
    )


def inlined(node: Node, scope: Scope) -> list[tuple[Rows, Rows, str, Scope]]:
    """Where an attribute that the node names reads the other ad, puts its value in place of its name.

    Returns own and other positions that cover every pair once, each with its text and scope. The text is "" where
    nothing could be put in. The list is empty if that is so everywhere.
    """
    for (where, name), _ in reads_of(node.text).uses:
        is_own = where == "my" or (not where and name in scope.own.ads)
        holder, opposite = (scope.own, scope.other) if is_own else (scope.other, scope.own)
        crosses = any(_crosses(reads, holder, opposite) for reads in holder.reads_in(name))
        if crosses and name.isidentifier() and name not in scope.in_progress:
            parts = list(_parts(node, name, is_own, scope))
            if any(text for _, _, text, _ in parts):
                return parts
    return []


def _crosses(reads: Reads, holder: Side, opposite: Side) -> bool:
    return any(
        name in opposite.ads and (where == "target" or (not where and name not in holder.ads))
        for (where, name), _ in reads.uses
    )


def _parts(node: Node, name: str, is_own: bool, scope: Scope) -> Iterator[tuple[Rows, Rows, str, Scope]]:
    forms = _forms_of(scope.own if is_own else scope.other, name)
    rows, everyone = (scope.own_rows, scope.other_rows)[not is_own], np.arange(scope.shape[is_own])
    scopes = ("my", "") if is_own else ("target",) if name in scope.own.ads else ("target", "")
    for places in members(forms.of_row[rows]):
        own, other = (places, everyone) if is_own else (everyone, places)
        part, form = scope.part(own, other), forms.texts[forms.of_row[rows[places[0]]]]
        holder, opposite = forms.side, scope.other if is_own else scope.own
        if form and _leads_nowhere(form, name, holder, rows[places], opposite):
            form = form if is_own else _turned(form, holder, rows[places])
        else:
            form = ""
        if form:
            text = with_references(node, {(where, name): f"({form})" for where in scopes}.get)
            yield own, other, text, replace(part, own=holder) if is_own else replace(part, other=holder)
        else:
            yield own, other, "", part


def _leads_nowhere(form: str, name: str, holder: Side, rows: Rows, opposite: Side) -> bool:
    """Whether all that a value names is worked out within one ad, so that no cycle can give it another meaning."""
    closures = holder.group(reads_of(form), rows).closures
    if any(each.trouble or each.hidden or name in each.graph or each.foreign_through_attributes for each in closures):
        return False
    foreign = opposite.known(frozenset().union(*(each.foreign for each in closures)))
    return not any(each.trouble or each.hidden or each.foreign for each in opposite.grouped_by(foreign).closures)


def _turned(form: str, holder: Side, rows: Rows) -> str:
    """Returns the form as the other ad would write it, or "" if that differs from row to row."""
    has = {name: holder.ads.column(name).at(rows) != 0 for name in reads_of(form).names("") - {CLOCK}}
    if any(some.any() and not some.all() for some in has.values()):
        return ""

    def turned(reference: tuple[str, str]) -> str | None:
        where, name = reference
        if not where and name == CLOCK:
            return None
        return f"TARGET.{name}" if where == "my" or (not where and has[name].all()) else f"MY.{name}"

    return with_references(syntax.parse(form), turned)


def _forms_of(side: Side, name: str) -> _Forms:
    if (key := ("forms", name)) in side.memo:
        return side.memo[key]
    column, alike = side.ads.column(name), defaultdict[tuple[str, ...], dict[int, list[str]]](dict)
    for code, text in enumerate(column.texts):
        if len(pieces := _CONSTANT.split(text)) < 100:
            alike[tuple(pieces[::2])][code] = pieces[1::2]
    texts, form_of = [""], np.zeros(len(column.texts), np.intp)
    constants = defaultdict[str, list[str]](lambda: [ABSENT] * len(column.texts))
    for frame, values in sorted(alike.items(), key=lambda item: -len(item[1]))[:MAX_FORMS]:
        fillings = []
        for place, some in enumerate(zip(*values.values(), strict=True)):
            is_shared = len(set(some)) == 1
            fillings.append(some[0] if is_shared else f"MY._{name}_{place}")
            for code, value in () if is_shared else zip(values, some, strict=True):
                constants[f"_{name}_{place}"][code] = value
        form = "".join(piece for pair in zip(frame, [*fillings, ""], strict=True) for piece in pair)
        example = column.texts[next(iter(values))]
        if form and is_rewritable(example) and reads_of(example).uses and is_rewritable(form):
            form_of[list(values)] = len(texts)
            texts.append(form)
    added = [(each, Column.of(each, values)) for each, values in constants.items()]
    if any(each in side.ads for each, _ in added):
        form_of[:] = 0
    columns = [Column(each, values.texts, values.codes[column.codes]) for each, values in added]
    side.memo[key] = _Forms(side.with_columns(columns), texts, form_of[column.codes])
    return side.memo[key]
