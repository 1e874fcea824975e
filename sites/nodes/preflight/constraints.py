"""The negotiators' own constraints as rules on slots, so that why-idle names them and capacity counts them."""

import re
from collections.abc import Sequence

import numpy as np

from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import STRING
from sites.nodes.preflight.own_config import OwnConfig
from sites.nodes.slots import Slots
from sites.render.blocks import JOB_CONSTRAINT, SLOT_CONSTRAINT
from sites.render.start import rule_attributes, start_with
from sites.rules.rule import Rule

RULE_PREFIX = "Negotiator"
_CONSTRAINTS = {SLOT_CONSTRAINT: ("MY", "slot"), JOB_CONSTRAINT: ("TARGET", "job")}
_UNSCOPED = "true|false|undefined|error|is|isnt|currenttime"
_NAME = re.compile(rf"({STRING})|(?<![\w.])(?:MY\s*\.\s*)?(?!(?:{_UNSCOPED})\b)([A-Za-z_]\w*+)(?!\s*\()", re.IGNORECASE)
_MAX_QUOTED = 200


def negotiator_rules(configs: Sequence[OwnConfig | None]) -> list[Rule]:
    """A match needs only one negotiator that takes both ads. One whose config is unknown may take any."""
    each = [_rules_of(config) if config else [] for config in configs]
    if not all(each) or len(each) < 2:
        return each[0] if len(each) == 1 else []
    either = " || ".join(" && ".join(f"({rule.expression})" for rule in rules) for rules in each)
    return [Rule(RULE_PREFIX, either, "each negotiator's own slot or job constraint leaves this match out")]


def with_rules(slots: Slots, rules: Sequence[Rule]) -> Slots:
    if not rules:
        return slots
    rows = np.arange(len(slots))
    ads = slots.ads.with_values(rows, {name: text for rule in rules for name, text in rule_attributes(rule).items()})
    start = ads.column("Start").rewritten(rows, lambda text: text and start_with(text, rules))
    return Slots(ads.with_columns([start]), slots.directory, site=slots.site)


def _rules_of(config: OwnConfig) -> list[Rule]:
    rules = []
    for knob, (scope, noun) in _CONSTRAINTS.items():
        clauses = [clause.text for clause in syntax.conjuncts(tree)] if (tree := config.tree(knob)) else []
        # Our own blocks are explained as blocks.
        own = [text for text in clauses if text.lower() != "true" and not text.startswith("!((time() < ")]
        if text := own[0] if len(own) == 1 else " && ".join(f"({text})" for text in own):
            scoped = _NAME.sub(lambda found: found[1] or f"{scope}.{found[2]}", text)  # noqa: B023
            refusal = f"the negotiator's constraint leaves the {noun} out ({knob} is `{text[:_MAX_QUOTED]}`)"
            rules.append(Rule(f"{RULE_PREFIX}{noun.title()}", scoped, refusal))
    return rules
