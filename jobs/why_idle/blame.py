"""Which clauses really block a job: those that stand alone, or in the smallest company, between it and some slot."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from jobs.matching.causes import Cause, cause_of, is_own_limit, rule_of, tested_request
from jobs.matching.shapes import Shapes
from jobs.matching.supply import STANDARD_RESOURCES, Supply
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Clause, Refusal
from poolpolicy.core.condor.matching.reads import reads_of

# What a user can most easily act on comes first. A node's own START comes before a rule of ours, which shows that the
# site is meant for others. A job's own clause is mostly a choice, so it comes last.
_ORDER = {
    name: place
    for place, name in enumerate([*STANDARD_RESOURCES, Cause.LIFETIME, Cause.POLICY, None, Cause.REQUIREMENTS])
}


@dataclass(slots=True)
class Blocker:
    """One cause or clause, and the positions that it holds on."""

    # None for a rule of ours. A custom resource ranks with the cores.
    kind: Cause | None
    clause: Clause
    of_job: bool
    slots: int
    # The resource that the slots are short of, if that is what blocks.
    resource: str = ""


@dataclass(frozen=True)
class Gap:
    """Slots that exactly these blockers keep the job from."""

    blockers: list[Blocker]
    slots: int


def blockers_of(refusals: Iterable[Refusal], shape: int, shapes: Shapes, supply: Supply, among: int) -> list[Blocker]:
    """Returns what blocks a shape. Where both sides test one resource, such as memory, that is one blocker."""
    found: dict[object, Blocker] = {}

    def add(key: object, kind: Cause | None, refusal: Refusal, slots: int, resource: str = "") -> None:
        if key in found:
            found[key].slots |= slots
        elif slots:
            found[key] = Blocker(kind, refusal.clause, refusal.of_job, slots, resource)

    for refusal in refusals:
        if not (slots := refusal.slots & among & ~refusal.unknown if refusal.unknown else refusal.slots & among):
            continue
        cause = cause_of(refusal.clause, refusal.of_job)
        if cause is None:
            for resource in STANDARD_RESOURCES:
                short = bitsets.of(supply.amount(resource) < shapes.request(resource)[shape]) & refusal.slots & among
                add(resource, Cause(resource), refusal, short, resource)
                slots &= ~short
            cause = Cause.POLICY
        if cause not in (Cause.POLICY, Cause.REQUIREMENTS):
            add(cause, cause, refusal, slots, "" if cause == Cause.LIFETIME else cause)
        elif resource := _custom_resource(refusal.clause, refusal.of_job, supply.resources):
            add(resource, Cause.CPUS, refusal, slots, resource)
        elif not refusal.of_job and (rule := rule_of(refusal.clause)):
            add(rule, None, refusal, slots)
        else:
            add((refusal.clause.text, refusal.of_job), cause, refusal, slots)
    return sorted(found.values(), key=lambda blocker: (_ORDER[_ranks_as(blocker)], blocker.slots.bit_count()))


def _ranks_as(blocker: Blocker) -> Cause | None:
    return Cause.REQUIREMENTS if blocker.kind == Cause.POLICY and is_choice_of_site(blocker.clause) else blocker.kind


@lru_cache(maxsize=4096)
def is_choice_of_site(clause: Clause) -> bool:
    """Whether a clause of START holds the job's list of sites against the slot's own name for its site."""
    names = frozenset() if clause.trouble else reads_of(clause.text).names("", "my", "target")
    return sum(bool(re.search("site|resourcename|entry_name", name)) for name in names) > 1


@lru_cache(maxsize=4096)
def _custom_resource(clause: Clause, of_job: bool, resources: tuple[str, ...]) -> str:
    if clause.trouble:
        return ""
    if of_job:
        return tested_request(clause.text)
    named = reads_of(clause.text).own.intersection(resources) if is_own_limit(clause, of_job) else frozenset()
    return min(named) if len(named) == 1 else ""


def smallest_gaps(blockers: list[Blocker], among: int, limit: int = 3) -> list[Gap]:
    """Some of the smallest sets of blockers. All of `among` must be blocked."""
    nearest = _least_blocked(blockers, among)
    gaps: list[Gap] = []
    for blocker in blockers:
        if len(gaps) < limit and (slots := nearest & blocker.slots):
            example = 1 << bitsets.first(slots)
            company = [other for other in blockers if other.slots & example]
            for other in company:
                slots &= other.slots
            gaps.append(Gap(company, slots))
            nearest ^= slots
    return gaps


def _least_blocked(blockers: list[Blocker], among: int) -> int:
    # Each slot's count of blockers, as binary digits: one set of slots for each digit.
    digits: list[int] = []
    for blocker in blockers:
        carry = blocker.slots & among
        for place, digit in enumerate(digits):
            digits[place], carry = digit ^ carry, digit & carry
        if carry:
            digits.append(carry)
    for digit in reversed(digits):
        among = bitsets.without(among, digit) or among
    return among
