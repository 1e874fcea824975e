"""The ClassAd expressions that all the forms for pilots share."""

from collections.abc import Sequence

from sites.policy import stamps
from sites.policy.job_attributes import on_the_job_alone
from sites.policy.site import SitePolicy, TierPolicy
from sites.render.node_file import stamps_of
from sites.render.preference import RANK_BONUS
from sites.render.start import rule_attributes
from sites.rules.kinds import access_rules, job_rules
from sites.rules.tier import qualifies

# Longer than a pilot lives, and shorter than the 115 days that GlideinWMS gives a job.
LONG_RETIREMENT_DAYS = 30
_LONGEST_CHAIN = 32


def advertised(policy: SitePolicy, revision: int) -> dict[str, str]:
    """What a pilot of the site adds to its slot ads."""
    attributes = stamps_of(policy, revision)
    for rule in access_rules(policy):
        attributes |= rule_attributes(rule)
    if policy.tier.mode == "preferred":
        attributes[stamps.PREFERRED] = qualifies(policy.tier)
    return attributes


def named_rules(policy: SitePolicy) -> str:
    """Returns the site's rules by attribute, or none if it refuses no job."""
    return " && ".join(f"MY.{rule.attribute}" for rule in access_rules(policy))


def rank_bonus(tier: TierPolicy) -> str:
    """Returns what is added to RANK, or "" if the tier prefers no job."""
    if tier.mode != "preferred":
        return ""
    earns_it = f"MY.{stamps.PREFERRED} =?= true"
    if tier.reserves:
        # RANK evicts a job once its retirement time ends, and a pilot's retirement time is not ours to set.
        is_running = 'MY.State =?= "Claimed" && MY.Activity =!= "Idle"'
        earns_it += f" && !({is_running} && (MY.RetirementTimeRemaining ?: 0) < {LONG_RETIREMENT_DAYS * 24 * 3600})"
    return f"ifThenElse({earns_it}, {RANK_BONUS}, 0)"


def job_constraint(policy: SitePolicy) -> str:
    """Returns the site's rules as a query of the queue, where the job is the only ad."""
    return on_the_job_alone(all_of([rule.expression for rule in job_rules(policy)]))


def all_of(tests: Sequence[str]) -> str:
    if len(tests) > _LONGEST_CHAIN:
        # The bindings refuse to evaluate a chain of about 400.
        half = len(tests) // 2
        tests = [all_of(tests[:half]), all_of(tests[half:])]
    return " && ".join(f"({test})" for test in tests) or "true"
