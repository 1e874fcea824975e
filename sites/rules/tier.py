"""A restricted tier runs only the jobs that qualify. A preferred tier refuses no job, and ranks them instead."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.policy.who import EVERYONE
from sites.rules.rule import Answer, JobAttributes, Rule, RuleKind, Standing


class TierRule(RuleKind):
    form_fields = ("tier",)

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if policy.tier.mode == "restricted":
            yield Rule("Tier", qualifies(policy.tier), f"restricted to {policy.tier.who_qualifies}")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        before, after = old.tier, new.tier
        if _in_words(before) != _in_words(after):
            yield f"The tier changes from {_in_words(before)} to {_in_words(after)}."
        elif (before.job_attribute, before.job_values) != (after.job_attribute, after.job_values):
            yield f"The tier's attribute changes to {after.job_attribute or 'none'}, with {_values(after)}."
        if before.evict != after.evict:
            effect = "" if after.mode == "preferred" else f" That has no effect while the tier is {after.mode}."
            yield f"Eviction of running jobs for a qualifying one is turned {'on' if after.evict else 'off'}.{effect}"
        # Another tier's list is described above, unless it reads the same and so may differ only in its members.
        if before.name == after.name or str(before.users) == str(after.users):
            yield from after.users.changes_from(before.users, "Qualifying users")

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        tier, is_listed = policy.tier, policy.tier.users.holds(user)
        marked = replace(tier, users=EVERYONE).who_qualifies if tier.job_attribute else "jobs"
        if tier.mode == "preferred":
            why = f"This user's {marked} are preferred." if is_listed else f"It prefers {tier.who_qualifies}."
            yield Standing(Answer.YES, why)
        elif tier.mode == "restricted" and not is_listed:
            yield Standing(Answer.NO, f"The site is restricted to {tier.who_qualifies}.")
        elif tier.mode == "restricted" and tier.job_attribute:
            yield Standing(Answer.SOME_JOBS, f"Only {marked}.")
        elif tier.mode == "restricted":
            yield Standing(Answer.YES, "The user qualifies for its restricted tier.")

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        tier = policy.tier
        if tier.mode != "restricted":
            return []
        tests = [] if tier.users.is_everyone else [tier.users.as_python()]
        if tier.job_attribute:
            declared = (tier.job_attribute, "string" if tier.job_values else "bool")
            value = f'job.get("{attributes.setdefault(tier.job_attribute.lower(), declared)[0]}")'
            tests.insert(0, f"{value} in {json.dumps(tier.job_values)}" if tier.job_values else f"{value} is True")
        return tests or ["False"]


def qualifies(tier: TierPolicy) -> str:
    """Returns the test of whether a job qualifies for a preferred or restricted tier."""
    name, users = tier.job_attribute, "" if tier.users.is_everyone else tier.users.as_classad()
    if not name:
        return users or "false"
    is_marked = job_attributes.is_one_of(name, tier.job_values) if tier.job_values else job_attributes.is_true(name)
    return f"{is_marked} && ({users})" if users else is_marked


def _in_words(tier: TierPolicy) -> str:
    if tier.mode == "open":
        return tier.name if tier.name == "open" else f"{tier.name} (runs every job)"
    verb = "only" if tier.mode == "restricted" else "evicts for" if tier.evict else "prefers"
    return f"{tier.name} ({verb} {tier.who_qualifies})"


def _values(tier: TierPolicy) -> str:
    return f"the values {', '.join(tier.job_values)}" if tier.job_values else "no values"
