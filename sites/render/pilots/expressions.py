"""The ClassAd expressions that all the forms for pilots share."""

from collections.abc import Sequence

from sites.policy import stamps
from sites.policy.classes import class_expression
from sites.policy.clock import per_tier
from sites.policy.job_attributes import on_the_job_alone
from sites.policy.site import SitePolicy, TierPolicy
from sites.render.node_file import stamps_of
from sites.render.preference import RANK_BONUS, preference_stamps
from sites.render.start import rule_attributes
from sites.rules.kinds import access_rules, job_rules
from sites.rules.rule import Rule

# Longer than a pilot lives, and shorter than the 115 days that GlideinWMS gives a job.
LONG_RETIREMENT_DAYS = 30
_LONGEST_CHAIN = 32


def advertised(policy: SitePolicy, revision: int) -> dict[str, str]:
    """What a pilot of the site adds to its slot ads."""
    attributes = stamps_of(policy, revision)
    for rule in access_rules(policy):
        attributes |= rule_attributes(rule)
    return attributes | preference_stamps(policy)


def named_rules(policy: SitePolicy) -> str:
    """Returns the site's rules by attribute, or none if it refuses no job."""
    return " && ".join(f"MY.{rule.attribute}" for rule in access_rules(policy))


def rank_bonus(policy: SitePolicy) -> str:
    """Returns what is added to RANK, or "" if the site prefers no job."""
    if not preference_stamps(policy):
        return ""

    def earns_it(tier: TierPolicy) -> str:
        if not tier.reserves:
            return f"MY.{stamps.PREFERRED} =?= true"
        # RANK evicts a job once its retirement time ends, and a pilot's retirement time is not ours to set.
        is_running = 'MY.State =?= "Claimed" && MY.Activity =!= "Idle"'
        ends_soon = f"(MY.RetirementTimeRemaining ?: 0) < {LONG_RETIREMENT_DAYS * 24 * 3600}"
        return f"MY.{stamps.PREFERRED} =?= true && !({is_running} && {ends_soon})"

    return f"ifThenElse({per_tier(policy, earns_it)}, {RANK_BONUS}, 0)"


def job_constraint(policy: SitePolicy) -> str:
    """Returns the site's rules as a query of the queue, where the job is the only ad. Any one class may take it."""
    tests = list(
        dict.fromkeys(all_of([rule.expression for rule in job_rules(each)]) for each in policy.by_class.values())
    )
    if "true" in tests:
        return "true"
    return on_the_job_alone(tests[0] if len(tests) == 1 else f"({' || '.join(tests)})")


def without_stamps(rule: Rule, policy: SitePolicy) -> str:
    """Returns the rule's expression for a slot that does not advertise its class."""
    return rule.expression.replace(f"MY.{stamps.CLASS}", class_expression(policy))


def all_of(tests: Sequence[str]) -> str:
    if len(tests) > _LONGEST_CHAIN:
        # The bindings refuse to evaluate a chain of about 400.
        half = len(tests) // 2
        tests = [all_of(tests[:half]), all_of(tests[half:])]
    return " && ".join(f"({test})" for test in tests) or "true"
