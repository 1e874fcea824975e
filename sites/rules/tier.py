"""A restricted tier runs only the jobs that qualify. A preferred tier refuses no job, and ranks them instead."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sites.policy import job_attributes
from sites.policy.clock import is_during
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.job_attributes import once_for_each_claim
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.policy.who import EVERYONE
from sites.rules.rule import Answer, JobAttributes, Rule, RuleKind, Standing


class TierRule(RuleKind):
    form_fields = ("tier",)

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        tier = policy.tier
        if tier.mode == "restricted" and not policy.windows:
            yield Rule("Tier", qualifies(tier), f"restricted to {tier.who_qualifies}")
        elif tier.mode == "restricted":
            # A window may start or end between the startd's two looks at a new claim, which would crash it.
            test = " || ".join(f"({each})" for each in [*map(is_during, policy.windows), qualifies(tier)])
            yield Rule(
                "UsualTier", once_for_each_claim(test), f"restricted to {tier.who_qualifies} outside its windows"
            )
        for window in policy.windows:
            if window.tier.mode == "restricted":
                test = once_for_each_claim(f"!({is_during(window)}) || ({qualifies(window.tier)})")
                yield Rule(
                    f"Window{window.number}Tier", test, f"restricted to {window.tier.who_qualifies} {window.span}"
                )

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        before, after = old.tier, new.tier
        if tier_in_words(before) != tier_in_words(after):
            yield f"The tier changes from {tier_in_words(before)} to {tier_in_words(after)}."
        is_described = tier_in_words(before) != tier_in_words(after) and len(after.job_values) <= 4
        if (before.job_attribute, before.job_values) != (after.job_attribute, after.job_values) and not is_described:
            yield f"The tier's attribute changes to {after.job_attribute or 'none'}, with {_values(after)}."
        if before.evict != after.evict:
            effect = "" if after.mode == "preferred" else f" That has no effect while the tier is {after.mode}."
            yield f"Eviction of running jobs for a qualifying one is turned {'on' if after.evict else 'off'}.{effect}"
        # Another tier's list is described above, unless it is too long, or may differ only in its members.
        is_cut_short = str(after.users) != after.users.in_full
        if before.name == after.name or str(before.users) == str(after.users) or is_cut_short:
            yield from after.users.changes_from(before.users, "Qualifying users")

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        tier, is_listed = policy.tier, policy.tier.users.holds(user)
        marked = replace(tier, users=EVERYONE).who_qualifies if tier.job_attribute else "jobs"
        if tier.mode == "preferred":
            why = f"This user's {marked} are preferred." if is_listed else f"It prefers {tier.who_qualifies}."
            yield Standing(Answer.YES, why)
        elif tier.mode == "restricted" and not is_listed:
            answer = Answer.SOME_JOBS if tier.users.may_hold(user) else Answer.NO
            yield Standing(answer, f"The site is restricted to {tier.who_qualifies}.")
        elif tier.mode == "restricted" and tier.job_attribute:
            yield Standing(Answer.SOME_JOBS, f"Only {marked}.")
        elif tier.mode == "restricted":
            yield Standing(Answer.YES, "The user qualifies for its restricted tier.")

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        tests = usual = _python_tests(policy.tier, attributes)
        for window in reversed(policy.windows):
            if (other := _python_tests(window.tier, attributes)) != usual:
                during, outside = (" and ".join(each) or "True" for each in (other, tests))
                starts, ends = window.on_nodes
                # A frontend gives the expression no modules of its own.
                tests = [f'({during} if {starts} <= __import__("time").time() < {ends} else {outside})']
        return tests


def qualifies(tier: TierPolicy) -> str:
    """Returns the test of whether a job qualifies for a preferred or restricted tier."""
    name, users = tier.job_attribute, "" if tier.users.is_everyone else tier.users.as_classad()
    if not name:
        return users or "false"
    is_marked = job_attributes.is_one_of(name, tier.job_values) if tier.job_values else job_attributes.is_true(name)
    return f"{is_marked} && ({users})" if users else is_marked


def _python_tests(tier: TierPolicy, attributes: JobAttributes) -> list[str]:
    if tier.mode != "restricted":
        return []
    tests = [] if tier.users.is_everyone else [tier.users.as_python()]
    if tier.job_attribute:
        spelt = next((name for name in IDENTITY_ATTRIBUTES if name.lower() == tier.job_attribute.lower()), None)
        declared = (spelt or tier.job_attribute, "string" if tier.job_values else "bool")
        value = f'job.get("{attributes.setdefault(tier.job_attribute.lower(), declared)[0]}")'
        tests.insert(0, _is_one_of(value, tier.job_values) if tier.job_values else f"{value} is True")
    return tests or ["False"]


def _is_one_of(read: str, values: Sequence[str]) -> str:
    exact = f"{read} in {json.dumps([value for value in values if not value.endswith('*')])}"
    prefixes = [f"{read}.startswith({json.dumps(value[:-1])})" for value in values if value.endswith("*")]
    return f"({exact} or isinstance({read}, str) and ({' or '.join(prefixes)}))" if prefixes else exact


def tier_in_words(tier: TierPolicy) -> str:
    if tier.mode == "open":
        return tier.name if tier.name == "open" else f"{tier.name} (runs every job)"
    verb = "only" if tier.mode == "restricted" else "evicts for" if tier.evict else "prefers"
    return f"{tier.name} ({verb} {tier.who_qualifies})"


def _values(tier: TierPolicy) -> str:
    return f"the values {', '.join(tier.job_values)}" if tier.job_values else "no values"
