"""The lines that blocks add to a node's file and to the negotiator's."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.own_settings import END_SECTION, built_on
from sites.policy.places import Place, slot_is_at
from sites.render.start import rule_section, start_section
from sites.rules.block import Blocked, block_rule, is_machine

SLOT_CONSTRAINT = "NEGOTIATOR_SLOT_CONSTRAINT"


def block_section(blocks: Sequence[Blocked]) -> str:
    if not (rule := block_rule(blocks)):
        return ""
    # It is laid over stored text of any age, so it brings all that it needs.
    return f"\n{rule_section(rule)}\n{END_SECTION}\n{start_section([rule], 'POOLPOLICY_BLOCK')}\n"


def negotiator_section(blocks: Sequence[Blocked]) -> str:
    if not blocks:
        return ""
    tests = " || ".join(f"(time() < {b.until} && {is_machine(b) if b.machine else _is_at_site(b)})" for b in blocks)
    return "\n".join(
        [
            "# Blocked slots get no new match. Claims that exist continue.",
            END_SECTION,
            f"POOLPOLICY_BLOCKED = ({tests})",
            built_on(SLOT_CONSTRAINT, "true", lambda own: f"{own} && !$(POOLPOLICY_BLOCKED)", "NEGOTIATOR"),
        ]
    )


def _is_at_site(block: Blocked) -> str:
    place = Place((block.site_name, *block.former_names), (), block.twins, block.hosts, block.except_hosts)
    key, unstamped = f"MY.{stamps.SITE_KEY}", slot_is_at(place, block.site_attributes)
    return f"ifThenElse(isString({key}), {key} =?= {quote(block.site_key)}, {unstamped})"
