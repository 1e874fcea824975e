"""A site's policy as named rules, each an expression and a sentence. Every rule is true or false, never undefined."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote
from sites.layouts import pairs
from sites.layouts.plan import RESOURCE_TYPES, wanted_resources
from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy, UserList
from sites.policy.submit_names import HIGH_PRIORITY


@dataclass(frozen=True)
class Rule:
    name: str
    expression: str
    refusal: str

    @property
    def attribute(self) -> str:
        return f"PoolPolicy{self.name}Rule"


def site_rules(policy: SitePolicy, earlier: Sequence[SitePolicy] = ()) -> list[Rule]:
    """`earlier` is the site's earlier policies, oldest first: a node runs their slots until it restarts."""
    layouts = layouts_in_use(policy, earlier)
    return [*access_rules(policy), *filter(None, [resource_rule(layouts)]), *pair_rules(layouts)]


def access_rules(policy: SitePolicy) -> list[Rule]:
    """The rules that do not depend on the site's layout."""
    return [rule for rule in (tier_rule(policy), allowed_rule(policy), denied_rule(policy), gpu_rule(policy)) if rule]


def layouts_in_use(policy: SitePolicy, earlier: Sequence[SitePolicy]) -> list[LayoutPolicy]:
    return [each.layout for each in (*earlier, policy)]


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
        f"(MY.TotalSlotGPUs ?: 0) == 0 || {job_attributes.is_positive('RequestGPUs')}",
        "GPU slots here take only GPU jobs",
    )


def resource_rule(layouts: Sequence[LayoutPolicy]) -> Rule | None:
    names = {spec.name.lower(): spec.name for layout in layouts for spec in wanted_resources(layout) if spec.own_slots}
    if not names:
        return None
    # A dynamic slot may carry its parent's type with a minus sign.
    type_id = "max({MY.SlotTypeID, -MY.SlotTypeID})"
    is_resource_slot = f"({type_id} >= {RESOURCE_TYPES[0]} && {type_id} <= {RESOURCE_TYPES[-1]})"
    requests = [
        f"((MY.TotalSlot{name} > 0) =?= true && {job_attributes.is_positive(f'Request{name}')})"
        for _, name in sorted(names.items())
    ]
    return Rule(
        "Resource",
        " || ".join([f"{is_resource_slot} =!= true", *requests]),
        "resource slots take only jobs that request their resource",
    )


def pair_rules(layouts: Sequence[LayoutPolicy]) -> list[Rule]:
    if not (layout := pairs.paired_layout(layouts)):
        return []
    is_urgent, who = job_attributes.is_true(HIGH_PRIORITY), f"jobs with +{HIGH_PRIORITY} = true"
    if layout.high_priority_users is not None:
        is_urgent += f" && ({user_is_in(layout.high_priority_users)})"
        who += f" from {layout.high_priority_users}"
    return [
        Rule(
            "Pair",
            f"ifThenElse({is_urgent}, !({pairs.IS_LOW}), !({pairs.IS_HIGH}))",
            f"high-priority slots take only {who}, and low-priority slots only other jobs",
        ),
        Rule("Partner", f"!({pairs.YIELDS}) || ({pairs.JUST_CLAIMED})", "partner slot busy"),
    ]


def qualifies(tier: TierPolicy) -> str:
    tests = []
    if tier.job_values:
        tests.append(job_attributes.is_one_of(tier.job_attribute, tier.job_values))
    elif tier.job_attribute:
        tests.append(job_attributes.is_true(tier.job_attribute))
    if tier.users is not None:
        tests.append(user_is_in(tier.users))
    if len(tests) == 2:
        return f"{tests[0]} && ({tests[1]})"
    return tests[0] if tests else "false"


def user_is_in(users: UserList, scope: str = "TARGET.") -> str:
    def among(attribute: str, names: Sequence[str]) -> str:
        # Unlike regexp() and member(), this takes neither notprod2 nor Prod for prod.
        return f'stringListMember({scope}{attribute}, {quote(",".join(names))}, ",") =?= true'

    tests = []
    if users.of_any_domain:
        tests.append(among("Owner", users.of_any_domain))
    if users.of_home_domains and users.home_domains:
        homes = quote(",".join(users.home_domains))
        is_home = f'stringListIMember(splitUserName({scope}User)[1], {homes}, ",") =?= true'
        tests.append(f"({among('Owner', users.of_home_domains)} && {is_home})")
    if users.with_domain:
        tests.append(among("User", users.with_domain))
    return " || ".join(tests) or "false"
