"""A blocked machine or paused site takes no new job, and a banned user starts none. Each rule ends by the clock."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolpolicy.core.condor.classads.literals import quote
from sites.policy.clock import UNSTATED_SECONDS, first_stated
from sites.policy.job_attributes import once_for_each_claim
from sites.policy.submit_names import RUNTIMES
from sites.policy.who import Who
from sites.rules.rule import Rule

BLOCK_RULE = Rule("Block", "true", "blocked by a coordinator")
DRAIN_RULE = Rule("Drain", "true", "takes only jobs that will have finished before its downtime")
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
    # For a downtime that had not begun when the file was made: its start, and whether the place drains for it.
    starts: int = 0
    drain: bool = False

    @property
    def is_on(self) -> str:
        return f"time() < {self.until}" + f" && time() >= {self.starts}" * bool(self.starts)

    def refuses_ahead(self, scope: str = "TARGET.") -> str:
        """Returns a test of a job that is true during a downtime, and for a job that would run into it."""
        finishes = f"(time() + {first_stated(RUNTIMES, UNSTATED_SECONDS, scope)} < {self.starts}) =?= true"
        return f"time() < {self.until} && (time() >= {self.starts} || !({finishes}))" if self.drain else self.is_on


def block_rule(blocks: Sequence[Blocked]) -> Rule | None:
    """Returns the rule by which a site's nodes apply these blocks."""
    return _on_nodes(BLOCK_RULE, [(block, block.is_on) for block in blocks if not block.user])


def drain_rule(blocks: Sequence[Blocked]) -> Rule | None:
    return _on_nodes(DRAIN_RULE, [(block, block.refuses_ahead()) for block in blocks if block.drain])


def _on_nodes(rule: Rule, refusing: Sequence[tuple[Blocked, str]]) -> Rule | None:
    if not refusing:
        return None
    tests = (f"({test} && {is_machine(block)})" if block.machine else f"({test})" for block, test in refusing)
    admits = f"!({' || '.join(tests)})"
    # A downtime may start between the startd's two looks at a new claim, which would crash it.
    return replace(
        rule, expression=once_for_each_claim(admits) if any(block.starts for block, _ in refusing) else admits
    )


def blocks_in(text: str) -> list[Blocked]:
    """Reads back the pauses, blocks and bans of a node's file. A ban's user is only good for showing."""
    places, bans = (" ".join(re.findall(rf"(?m)^{rule.attribute} = .*", text)) for rule in (BLOCK_RULE, BAN_RULE))
    of_place = r'\(time\(\) < ([0-9]+)(?: && time\(\) >= ([0-9]+))?(?: && \(MY.Machine == "([^"]*)")?'
    found = [
        Blocked(int(until), machine, starts=int(starts or 0)) for until, starts, machine in re.findall(of_place, places)
    ]
    of_user = r'\(time\(\) < ([0-9]+) && .*?stringListMember\([\w.]+, "([^"]*)"'
    return found + [Blocked(int(until), user=user) for until, user in re.findall(of_user, bans)]


def ban_rule(blocks: Sequence[Blocked]) -> Rule | None:
    return Rule(BAN_RULE.name, f"!({tests})", BAN_RULE.refusal) if (tests := is_banned(blocks)) else None


def is_banned(blocks: Sequence[Blocked], scope: str = "TARGET.") -> str:
    """Returns a test of a job, or "" if nobody is banned."""
    bans = (f"(time() < {block.until} && ({Who.of(block.user).as_classad(scope)}))" for block in blocks if block.user)
    return " || ".join(bans)


def is_machine(block: Blocked) -> str:
    return f"(MY.Machine == {quote(block.machine)}) =?= true"
