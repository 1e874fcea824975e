"""A blocked machine or paused site takes no new job. The rule reads the clock, so it ends by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote
from sites.rules.rule import Rule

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
    """Returns the rule by which a site's nodes apply these blocks."""
    if not blocks:
        return None
    tests = [f"time() < {block.until}" + (f" && {is_machine(block)}" if block.machine else "") for block in blocks]
    return Rule(BLOCK_RULE.name, f"!({' || '.join(f'({test})' for test in tests)})", BLOCK_RULE.refusal)


def is_machine(block: Blocked) -> str:
    return f"(MY.Machine == {quote(block.machine)}) =?= true"
