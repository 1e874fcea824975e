"""A blocked machine or paused site takes no new job, and a banned user starts none. Each rule ends by the clock."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote
from sites.policy.who import Who
from sites.rules.rule import Rule

BLOCK_RULE = Rule("Block", "true", "blocked by a coordinator")
BAN_RULE = Rule("Ban", "true", "its user is banned by a coordinator")


@dataclass(frozen=True)
class Blocked:
    """One machine, one user, or else the slots that belong to a site, until an epoch time."""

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
    # An entry of a user list, read as in a list that denies.
    user: str = ""


def block_rule(blocks: Sequence[Blocked]) -> Rule | None:
    """Returns the rule by which a site's nodes apply these blocks."""
    if not (blocks := [block for block in blocks if not block.user]):
        return None
    tests = [f"time() < {block.until}" + (f" && {is_machine(block)}" if block.machine else "") for block in blocks]
    return Rule(BLOCK_RULE.name, f"!({' || '.join(f'({test})' for test in tests)})", BLOCK_RULE.refusal)


def ban_rule(blocks: Sequence[Blocked]) -> Rule | None:
    return Rule(BAN_RULE.name, f"!({tests})", BAN_RULE.refusal) if (tests := is_banned(blocks)) else None


def is_banned(blocks: Sequence[Blocked], scope: str = "TARGET.") -> str:
    """Returns a test of a job, or "" if nobody is banned."""
    bans = (f"(time() < {block.until} && ({Who.of(block.user).as_classad(scope)}))" for block in blocks if block.user)
    return " || ".join(bans)


def is_machine(block: Blocked) -> str:
    return f"(MY.Machine == {quote(block.machine)}) =?= true"
