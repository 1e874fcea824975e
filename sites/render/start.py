"""The part of a node's file that adds rules to its START."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from sites.layouts.plan import OUR_SLOT_TYPES
from sites.policy import stamps
from sites.policy.own_settings import DEFAULT_SLOT_TYPE, OWN_SLOT_TYPES, advertise, built_on, own
from sites.rules.rule import Rule

# Only the collector's copy of a slot ad has LastHeardFrom, so the negotiator always applies the rules.
# A job starts only on a slot that is Idle, so none starts under this.
IS_EXEMPT = (
    'MY.LastHeardFrom =?= undefined && (MY.State =?= "Claimed" && (MY.Activity =?= "Busy" || '
    'MY.Activity =?= "Suspended" || MY.Activity =?= "Retiring") || '
    "TARGET.Owner =?= undefined && TARGET.User =?= undefined)"
)


def rule_attributes(rule: Rule) -> dict[str, str]:
    return {rule.attribute: rule.expression, rule.attribute + stamps.SENTENCE_SUFFIX: quote(rule.refusal)}


def start_with(own_start: str, rules: Sequence[Rule]) -> str:
    return f"({own_start}) && {_all_of(rules)}" if rules else f"({own_start})"


def on_a_node(rule: Rule) -> str:
    """Returns the rule's expression as a node's file has it."""
    return f"MY.{stamps.EXEMPT} || ({rule.expression})"


def rule_section(rule: Rule) -> str:
    return f"# Rule: {rule.refusal}.\n" + advertise(rule_attributes(rule) | {rule.attribute: on_a_node(rule)})


def start_section(rules: Sequence[Rule], macro: str = "POOLPOLICY_RULES") -> str:
    if not rules:
        return "# No rule refuses a job here: the node's own START stands."

    def with_rules(own_start: str) -> str:
        return f"{own_start} && $({macro})"

    def of_type(number: int) -> str:
        return f"SLOT_TYPE_{number}_START = {with_rules(own(f'SLOT_TYPE_{number}_START', '$(START)'))}"

    return "\n".join(
        [
            "# Rules only admit jobs. Where the node's own PREEMPT or IS_OWNER reads START, they are true.",
            advertise({stamps.EXEMPT: IS_EXEMPT}),
            "# A job must pass the node's own START, and every rule.",
            f"{macro} = {_all_of(rules)}",
            built_on("START", "true", with_rules),
            "# A slot type's START replaces the plain one. With the rules here too, a later START cannot drop them.",
            *map(of_type, (DEFAULT_SLOT_TYPE, *OWN_SLOT_TYPES)),
            "if defined POOLPOLICY_CORES",
            *(f"  {of_type(number)}" for number in sorted(OUR_SLOT_TYPES)),
            "endif",
        ]
    )


def _all_of(rules: Sequence[Rule]) -> str:
    return " && ".join(f"MY.{rule.attribute}" for rule in rules)
