"""Slot ads as they would be under another policy."""

from poolpolicy.condor import syntax
from poolpolicy.condor.table import ABSENT, AdTable, Rows
from sites import stamps
from sites.layout.pairs import PAIR_STAMPS
from sites.policy import SitePolicy
from sites.rules import site_rules
from sites.site_file import rule_attributes, stamps_of, start_with


def under_policy(ads: AdTable, rows: Rows, policy: SitePolicy, revision: int) -> AdTable:
    rules = site_rules(policy)
    # True rather than absent, since a START that we cannot take apart may still name an old rule.
    values = {ads.columns[key].name: "true" for key in ads.columns if stamps.is_rule(key)}
    values |= stamps_of(policy, revision)
    for rule in rules:
        values |= rule_attributes(rule)
    if policy.layout.kind == "suspendable":
        values |= PAIR_STAMPS
    start = ads.column("Start").rewritten(rows, lambda text: start_with(own_start(text), rules))
    return ads.with_values(rows, values).with_columns([start])


def own_start(start: str) -> str:
    """A slot's START without our rules."""
    if start == ABSENT:
        return "true"
    try:
        clauses = syntax.conjuncts(syntax.parse(start))
    except syntax.ExpressionError:
        return start
    own = [clause.text for clause in clauses if not stamps.is_rule((syntax.reference(clause) or ("", ""))[1])]
    return start if len(own) == len(clauses) else " && ".join(f"({text})" for text in own) or "true"
