"""The truth of an expression for all pairs: its logic is taken apart, so that each leaf reads as little as it can."""

import time
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.syntax import Kind, Node
from poolpolicy.core.condor.matching import bindings, comparison
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.operands import OPERATORS, Strings, own_values
from poolpolicy.core.condor.matching.pairwise import Scope, is_self_contained, pairwise
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.relation import AND, IF, NOT, OR, Relation, combine
from poolpolicy.core.condor.matching.side import Side

MAX_CONSTRAINT_LENGTH = 4000
CONSTRAINT_SECONDS = 2


def relate(node: Node, scope: Scope, strings: Strings) -> Relation:
    node = syntax.unwrap(node)
    if time.thread_time() > scope.deadline:
        return Relation.constant(*scope.shape, Truth.UNKNOWN)
    operands = (relate(child, scope, strings) for child in node.children)
    if node.kind in (Kind.AND, Kind.OR):
        table, decided = (AND, Truth.FALSE) if node.kind is Kind.AND else (OR, Truth.TRUE)
        result = next(operands)
        while not (result.truths == decided).all() and (operand := next(operands, None)):
            result = combine(table, result, operand)
        return result
    if node.kind is Kind.UNARY and node.value == "!":
        return combine(NOT, *operands)
    if node.kind is Kind.TERNARY or (node.kind is Kind.CALL and node.value == "ifthenelse" and len(node.children) == 3):
        return combine(IF, *operands)
    if node.kind is Kind.BINARY and node.value in OPERATORS:
        return comparison.compare(node, scope, strings)
    return pairwise(node.text, scope)


def check_constraint(text: str) -> None:
    """Raises ExpressionError for a typed constraint that is invalid or too long."""
    if len(text) > MAX_CONSTRAINT_LENGTH:
        raise syntax.TooComplex(f"It has {len(text):,} characters; the limit is {MAX_CONSTRAINT_LENGTH:,}")
    syntax.parse(text := syntax.to_new_syntax(text))
    if bindings.make_expression(text) is None:
        raise syntax.ExpressionError("HTCondor cannot parse it")


def select(side: Side, constraint: str) -> Mask:
    """The ads of which a constraint is true, as condor_q and condor_status judge it."""
    check_constraint(constraint)
    constraint = syntax.to_new_syntax(constraint)
    if not len(side.rows):
        return np.zeros(0, bool)
    nobody = Side(AdTable.from_ads([{}]), side.now)
    scope = Scope(side, side.rows, nobody, nobody.rows, deadline=time.thread_time() + CONSTRAINT_SECONDS)
    unreadable = (own := scope.group_own(reads_of(constraint))).per_class(lambda c: bool(c.trouble))[own.classes]
    relation = relate(syntax.parse(constraint), scope, Strings())
    truths = relation.truths[relation.own, relation.other[0]]
    if (truths[~unreadable] == Truth.UNKNOWN).any():
        raise syntax.TooComplex(f"It could not be evaluated within {CONSTRAINT_SECONDS} s. Make it simpler")
    return truths == Truth.TRUE


def values_of(side: Side, attribute: str, rows: Rows | None = None) -> list[Any]:
    """Each ad's value of an attribute, evaluated with no other ad."""
    text = f"MY.'{attribute}'"
    nobody = Side(AdTable.from_ads([{}]), side.now)
    own = side.group(reads_of(text), side.rows if rows is None else rows)
    values = own_values(text, own, own.per_class(lambda closure: is_self_contained(closure, nobody)))
    return [values[index] for index in own.classes.tolist()]


def numbers_of(side: Side, attribute: str) -> Numbers:
    """Each ad's value of an attribute, or NaN where that is no finite number."""
    numbers = side.ads.numbers(attribute).copy()
    computed = np.flatnonzero(np.isnan(numbers) & side.ads.has(attribute))
    if len(computed):
        values = values_of(side, attribute, computed)
        numbers[computed] = [value if type(value) in (bool, int, float) else np.nan for value in values]
    return np.where(np.isfinite(numbers), numbers, np.nan)
