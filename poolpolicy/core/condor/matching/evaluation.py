"""The truth of an expression for all pairs: its logic is taken apart, so that each leaf reads as little as it can."""

import itertools
import math
import time
from typing import Any

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.syntax import Kind, Node
from poolpolicy.core.condor.matching import bindings, comparison, rewriting
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.operands import OPERATORS, Strings, own_values
from poolpolicy.core.condor.matching.pairwise import Scope, is_self_contained, pairwise
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.relation import AND, IF, NOT, OR, PICK, Relation, combine, stitch
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.condor.matching.string_calls import is_string_call, relate_call

MAX_CONSTRAINT_LENGTH = 4000
CONSTRAINT_SECONDS = 2
# Up to here, asking the bindings about each pair is quicker than rewriting.
FEW_PAIRS = 2000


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
    if rewriting.is_conditional(node):
        return combine(IF, *operands)
    if math.prod(scope.shape) > FEW_PAIRS and rewriting.is_rewritable(node.text):
        if parts := rewriting.inlined(node, scope):
            blocks = [
                (own, other, relate(syntax.parse(text), part, strings) if text else _leaf(node, part, strings))
                for own, other, text, part in parts
            ]
            return stitch(*scope.shape, blocks)
        if conditional := rewriting.mixed_conditional(node, scope):
            return _by_cases(node, conditional, scope, strings)
    return _leaf(node, scope, strings)


def _by_cases(node: Node, conditional: Node, scope: Scope, strings: Strings) -> Relation:
    """Evaluates the node once for each thing that the conditional within it can be."""
    test, yes, no = conditional.children
    condition = relate(test, scope, strings)
    cases = [
        relate(syntax.parse(rewriting.with_parts(node, {conditional: f"({value})"})), scope, strings)
        if (condition.truths == truth).any()
        else Relation.constant(*scope.shape, Truth.UNKNOWN)
        for truth, value in enumerate((no.text, yes.text, "undefined", "error"))
    ]
    return combine(PICK, condition, *cases)


def _leaf(node: Node, scope: Scope, strings: Strings) -> Relation:
    if is_string_call(node):
        return relate_call(node, scope, strings)
    if node.kind is not Kind.BINARY or node.value not in OPERATORS:
        return pairwise(node.text, scope)
    for call, other in itertools.permutations(map(syntax.unwrap, node.children)):
        if is_string_call(call) and other.kind is Kind.LITERAL:
            # Such a call gives nothing but a truth, as in `stringListMember(...) =?= true`.
            cases = (rewriting.with_parts(node, {call: value}) for value in ("false", "true", "undefined", "error"))
            truths = [
                bindings.truth_of(bindings.alone(bindings.make_expression(text), scope.own.empty_ad)) for text in cases
            ]
            return combine(np.array([*truths, Truth.UNKNOWN], np.uint8), relate_call(call, scope, strings))
    return comparison.compare(node, scope, strings)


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
    """Each ad's value of an attribute, or NaN where that is no finite number. It is shared, so read-only."""
    if (key := ("numbers", attribute.lower())) not in side.memo:
        numbers = side.ads.numbers(attribute).copy()
        computed = np.flatnonzero(np.isnan(numbers) & side.ads.has(attribute))
        if len(computed):
            values = values_of(side, attribute, computed)
            numbers[computed] = [value if type(value) in (bool, int, float) else np.nan for value in values]
        side.memo[key] = np.where(np.isfinite(numbers), numbers, np.nan)
        side.memo[key].flags.writeable = False
    return side.memo[key]
