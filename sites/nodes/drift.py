"""What a slot's ad shows of how its START, RANK and rules differ from the published ones."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Rows
from poolpolicy.core.condor.classads import syntax
from sites.nodes.classes import classes_of, tests_of
from sites.nodes.projection import own_start
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.classes import class_expression
from sites.policy.published import Published
from sites.render.preference import preference_stamps
from sites.render.start import IS_EXEMPT, on_a_node
from sites.rules.kinds import access_rules, site_rules


def drift_of(slots: Slots, rows: Rows, published: Published) -> list[tuple[str, Mask]]:
    """Returns each way of drifting as a sentence, with the slots among `rows` that show it."""
    ads, policy, is_fixed = slots.ads.take(rows), published.policy, ~slots.pilot[rows]
    rules, drift = site_rules(policy), []
    # A startd that is shutting down or draining takes no job, whatever START it advertises.
    has_start = ads.has("Start") & (ads.numbers("Requirements") != 0)
    classes, for_pilots = classes_of(tests_of(policy), ads), access_rules(policy)
    for rule in rules:
        # A pilot gets no layout, and its rules may be wrapped in a test of its site.
        applies = (is_fixed | (rule in for_pilots)) & (np.isin(classes, rule.classes) if rule.classes else True)
        lacks = ~requires(ads, "Start", rule.attribute)
        drift.append((f"Its START lacks the rule “{rule.refusal}”.", applies & has_start & lacks))
        # A layout's rules also depend on the layouts before it, and a file without digests had other forms.
        is_ours = ads.has(rule.attribute)
        if rule in for_pilots and published.rendered_after is not None:
            is_ours = _is_one_of(ads, rule.attribute, rule.expression, on_a_node(rule))
        drift.append((f"Its {rule.attribute} is not ours.", is_fixed & ~is_ours))
    if rules:
        is_changed = ads.has(stamps.EXEMPT) & ~_is_one_of(ads, stamps.EXEMPT, IS_EXEMPT)
        drift.append((f"Its {stamps.EXEMPT} is not ours.", is_changed))
        drift.append(
            (
                "Its Requirements bypass START.",
                has_start & ads.has("Requirements") & ~_holds(ads, "Requirements", _requires_start),
            )
        )
    if policy.classes:
        drift.append(
            (f"Its {stamps.CLASS} is not ours.", is_fixed & ~_is_one_of(ads, stamps.CLASS, class_expression(policy)))
        )
    if preferring := [name for name, each in policy.by_class.items() if preference_stamps(each)]:
        mentions = _holds(
            ads, "Rank", lambda rank: ("my", stamps.PREFERRED.lower()) in map(syntax.reference, syntax.walk(rank))
        )
        drift.append(("Its RANK lacks our preference.", ~mentions & np.isin(classes, preferring)))
    return [(cause, np.isin(np.arange(len(slots)), rows[mask])) for cause, mask in drift if mask.any()]


def requires(ads: AdTable, attribute: str, name: str) -> Mask:
    """Returns the ads whose attribute is true only if the attribute `name` is."""
    return _holds(ads, attribute, lambda tree: _has_conjunct(tree, name.lower()))


def own_start_of(slots: Slots, rows: Rows) -> str:
    """Returns the first START among a node's slots that is more than our rules, without those."""
    owns = (_own_start(slots.ads.text("Start", row)) for row in rows.tolist())
    return next((own for own in owns if own.strip("() ").lower() != "true"), "")


_own_start = lru_cache(maxsize=1024)(own_start)


def _requires_start(requirements: syntax.Node) -> bool:
    # Older startds advertise START's own text there.
    names = [reference[1] for clause in syntax.conjuncts(requirements) if (reference := syntax.reference(clause))]
    return "start" in names or any(map(stamps.is_rule, names))


def _has_conjunct(tree: syntax.Node, name: str) -> bool:
    return any(syntax.reference(clause) in (("my", name), ("", name)) for clause in syntax.conjuncts(tree))


def _is_one_of(ads: AdTable, attribute: str, *expressions: str) -> Mask:
    return _holds(ads, attribute, lambda tree: _shape_of(tree.text) in map(_shape_of, expressions))


def _holds(ads: AdTable, attribute: str, test: Callable[[syntax.Node], bool]) -> Mask:
    def holds(text: str) -> bool:
        try:
            return test(syntax.parse(text))
        except syntax.ExpressionError:
            return False

    return ads.column(attribute).map(holds, bool)


@lru_cache(maxsize=1024)
def _shape_of(text: str) -> tuple[object, ...]:
    """Returns the same value for two spellings of one expression, since daemons change the spacing."""
    return tuple((node.kind, node.value, len(node.children)) for node in syntax.walk(syntax.parse(text)))
