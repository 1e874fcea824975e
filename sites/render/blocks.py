"""The lines that blocks add to a node's file and to the negotiator's."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.places import Place, slot_is_at
from sites.render.node_file import advertise, rule_attributes, start_with
from sites.rules.block import Blocked, block_rule, is_machine


def block_section(blocks: Sequence[Blocked]) -> str:
    if not (rule := block_rule(blocks)):
        return ""
    return f"\n# Rule: {rule.refusal}.\n{advertise(rule_attributes(rule))}\nSTART = {start_with('$(START)', [rule])}\n"


def negotiator_section(blocks: Sequence[Blocked]) -> str:
    if not blocks:
        return ""
    tests = (f"(time() < {b.until} && {is_machine(b) if b.machine else _is_at_site(b)})" for b in blocks)
    return (
        "# Blocked slots get no new match. Claims that exist continue.\n"
        f"NEGOTIATOR_SLOT_CONSTRAINT = ($(NEGOTIATOR_SLOT_CONSTRAINT:true)) && !({' || '.join(tests)})"
    )


def _is_at_site(block: Blocked) -> str:
    place = Place((block.site_name, *block.former_names), (), block.twins, block.hosts, block.except_hosts)
    key, unstamped = f"MY.{stamps.SITE_KEY}", slot_is_at(place, block.site_attributes)
    return f"ifThenElse(isString({key}), {key} =?= {quote(block.site_key)}, {unstamped})"
