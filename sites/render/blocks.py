"""Blocks as expressions: a rule for a site's nodes, and a constraint for the negotiator. Each expires by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.places import Place, slot_is_at
from sites.render.node_file import advertise, rule_attributes, start_with
from sites.rules.kinds import Rule

BLOCK_RULE = Rule("Block", "true", "blocked by a coordinator")


@dataclass(frozen=True)
class Blocked:
    """One machine, or else the slots that belong to a site, until an epoch time."""

    until: int
    machine: str = ""
    site_key: str = ""
    site_name: str = ""
    hosts: Sequence[str] = ()
    site_attributes: Sequence[str] = ()
    # Other sites' patterns that win over `hosts`.
    except_hosts: Sequence[str] = ()
    former_names: Sequence[str] = ()
    # Other sites' names that differ from `site_name` only in letter case.
    twins: Sequence[str] = ()


def block_rule(blocks: Sequence[Blocked]) -> Rule | None:
    """For the file of the site that the blocks concern."""
    if not blocks:
        return None
    tests = [f"time() < {block.until}" + (f" && {_is_machine(block)}" if block.machine else "") for block in blocks]
    return Rule(BLOCK_RULE.name, f"!({' || '.join(f'({test})' for test in tests)})", BLOCK_RULE.refusal)


def block_section(blocks: Sequence[Blocked]) -> str:
    if not (rule := block_rule(blocks)):
        return ""
    return f"\n# Rule: {rule.refusal}.\n{advertise(rule_attributes(rule))}\nSTART = {start_with('$(START)', [rule])}\n"


def negotiator_section(blocks: Sequence[Blocked]) -> str:
    if not blocks:
        return ""
    tests = (f"(time() < {b.until} && {_is_machine(b) if b.machine else _is_at_site(b)})" for b in blocks)
    return (
        "# Blocked slots get no new match. Claims that exist continue.\n"
        f"NEGOTIATOR_SLOT_CONSTRAINT = ($(NEGOTIATOR_SLOT_CONSTRAINT:true)) && !({' || '.join(tests)})"
    )


def _is_machine(block: Blocked) -> str:
    return f"(MY.Machine == {quote(block.machine)}) =?= true"


def _is_at_site(block: Blocked) -> str:
    place = Place((block.site_name, *block.former_names), (), block.twins, block.hosts, block.except_hosts)
    key, unstamped = f"MY.{stamps.SITE_KEY}", slot_is_at(place, block.site_attributes)
    return f"ifThenElse(isString({key}), {key} =?= {quote(block.site_key)}, {unstamped})"
