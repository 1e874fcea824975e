"""A site's policy as named rules, each an expression and a sentence. Every rule is true or false, never undefined."""

from dataclasses import dataclass

from poolpolicy.condor.literals import quote
from sites.policy import SitePolicy, TierPolicy, UserList


@dataclass(frozen=True)
class Rule:
    name: str
    expression: str
    refusal: str

    @property
    def attribute(self) -> str:
        return f"PoolPolicy{self.name}Rule"


def site_rules(policy: SitePolicy) -> list[Rule]:
    rules = (tier_rule(policy), allowed_rule(policy), denied_rule(policy), gpu_rule(policy))
    return [rule for rule in rules if rule]


def tier_rule(policy: SitePolicy) -> Rule | None:
    if policy.tier.mode != "restricted":
        return None
    return Rule("Tier", qualifies(policy.tier), f"restricted to {policy.tier.who_qualifies}")


def allowed_rule(policy: SitePolicy) -> Rule | None:
    if policy.allowed_users is None:
        return None
    return Rule("Allowed", user_is_in(policy.allowed_users), f"allows only {policy.allowed_users}")


def denied_rule(policy: SitePolicy) -> Rule | None:
    if not policy.denied_users.members:
        return None
    return Rule("Denied", f"!({user_is_in(policy.denied_users)})", f"denies {policy.denied_users}")


def gpu_rule(policy: SitePolicy) -> Rule | None:
    if not policy.gpu_jobs_only:
        return None
    # MY.GPUs drops to 0 once the GPUs are taken, which would let CPU jobs in.
    return Rule(
        "Gpu",
        "(MY.TotalSlotGPUs ?: 0) == 0 || (TARGET.RequestGPUs > 0) =?= true",
        "GPU slots here take only GPU jobs",
    )


def qualifies(tier: TierPolicy) -> str:
    tests = []
    if tier.job_attribute:
        values = [quote(value) for value in tier.job_values] or ["true"]
        tests.append(" || ".join(f"TARGET.{tier.job_attribute} =?= {value}" for value in values))
    if tier.users is not None:
        tests.append(user_is_in(tier.users))
    if len(tests) == 2:
        return f"({tests[0]}) && ({tests[1]})"
    return tests[0] if tests else "false"


def user_is_in(users: UserList, scope: str = "TARGET.") -> str:
    # Unlike regexp() and member(), this takes neither notprod2 nor Prod for prod.
    lists = {
        "Owner": [name for name in users.members if "@" not in name],
        "User": [name for name in users.members if "@" in name],
    }
    tests = [
        f'stringListMember({scope}{attribute}, {quote(",".join(names))}, ",") =?= true'
        for attribute, names in lists.items()
        if names
    ]
    return " || ".join(tests) or "false"
