"""Blocks as expressions: a rule for a site's nodes, and a constraint for the negotiator. Each expires by itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from poolpolicy.condor.literals import quote
from sites import stamps
from sites.rules import Rule
from sites.site_file import advertise, rule_attributes, start_with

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
    """As sites/membership.py decides it."""
    test = f"{_fits(block.hosts)} =?= true" if block.hosts else "false"
    if block.except_hosts:
        test += f" && {_fits(block.except_hosts)} =!= true"
    names = [(stamps.SITE_KEY, block.site_key), *((name, block.site_name) for name in block.site_attributes)]
    for attribute, value in reversed(names):
        test = f"ifThenElse(isString(MY.{attribute}), MY.{attribute} =?= {quote(value)}, {test})"
    return test


def _fits(globs: Sequence[str]) -> str:
    pattern = "|".join(map(_glob_as_regexp, globs))
    return f'regexp({quote(f"^({pattern})$")}, MY.Machine, "i")'


def _glob_as_regexp(glob: str) -> str:
    def translate(match: re.Match[str]) -> str:
        if len(part := match[0]) > 1:
            return "[^" + part[2:] if part[1] == "!" else part
        # Brackets and not backslashes, which old and new ClassAds read differently.
        return {"*": ".*", "?": "."}.get(part, f"[{part}]")

    return re.sub(r"\[!?[\w.-]+\]|[*?.\[\]]", translate, glob)
