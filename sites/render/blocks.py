"""The lines that blocks add to a node's file and to the negotiator's."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.own_settings import END_SECTION, built_on
from sites.policy.places import Place, slot_is_at
from sites.render.start import rule_section, start_section
from sites.rules.block import Blocked, ban_rule, block_rule, drain_rule, is_banned, is_machine

SLOT_CONSTRAINT, JOB_CONSTRAINT = "NEGOTIATOR_SLOT_CONSTRAINT", "NEGOTIATOR_JOB_CONSTRAINT"
BLOCKED_MACRO, BANNED_MACRO = "POOLPOLICY_BLOCKED", "POOLPOLICY_BANNED"
# A section of blocks starts with one of these comments.
SLOTS_COMMENT = "# Blocked slots get no new match."
BANS_COMMENT = "# Banned users get no new match."


def block_section(blocks: Sequence[Blocked]) -> str:
    if not (rules := list(filter(None, [block_rule(blocks), drain_rule(blocks), ban_rule(blocks)]))):
        return ""
    # It is laid over stored text of any age, so it brings all that it needs.
    return "\n".join(["", *map(rule_section, rules), END_SECTION, start_section(rules, "POOLPOLICY_BLOCK"), ""])


def negotiator_section(blocks: Sequence[Blocked]) -> str:
    places = (f"({b.is_on} && {is_covered(b)})" for b in blocks if not b.user)
    parts = (
        (SLOTS_COMMENT, BLOCKED_MACRO, SLOT_CONSTRAINT, " || ".join(places)),
        (BANS_COMMENT, BANNED_MACRO, JOB_CONSTRAINT, is_banned(blocks, scope="")),
    )
    return "\n".join(_constraint(*part) for part in parts if part[-1])


def constrained_knobs(blocks: Sequence[Blocked]) -> list[str]:
    return sorted({JOB_CONSTRAINT if block.user else SLOT_CONSTRAINT for block in blocks})


def _constraint(comment: str, macro: str, knob: str, tests: str) -> str:
    setting = built_on(knob, "true", lambda own: f"{own} && !$({macro})", "NEGOTIATOR")
    return "\n".join([f"{comment} Claims that exist continue.", END_SECTION, f"{macro} = ({tests})", setting])


def is_covered(block: Blocked) -> str:
    """Returns a test of a slot."""
    if block.machine:
        return is_machine(block)
    place = Place((block.site_name, *block.former_names), (), block.twins, block.hosts, block.except_hosts)
    key, unstamped = f"MY.{stamps.SITE_KEY}", slot_is_at(place, block.site_attributes)
    return f"ifThenElse(isString({key}), {key} =?= {quote(block.site_key)}, {unstamped})"
