"""Every kind of rule, and what they make of a site's policy together."""

from collections.abc import Sequence

from poolpolicy.core.units import listed
from sites.policy.classes import is_in
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.allowed import AllowedUsers
from sites.rules.custom import CustomClause
from sites.rules.denied import DeniedUsers
from sites.rules.gpu import GpuJobsOnly
from sites.rules.pairs import Pairs
from sites.rules.resource_slots import ResourceSlots
from sites.rules.rule import Rule, RuleKind
from sites.rules.sizes import JobSizes
from sites.rules.tier import TierRule

# In the order of the node's file.
KINDS = (TierRule(), AllowedUsers(), DeniedUsers(), GpuJobsOnly(), JobSizes(), CustomClause(), ResourceSlots(), Pairs())
ACCESS_KINDS = tuple(kind for kind in KINDS if not kind.guards_layout)


def site_rules(policy: SitePolicy, earlier: Sequence[SitePolicy] = ()) -> list[Rule]:
    """Returns every rule. `earlier` is the site's earlier policies, whose slots a node runs until it restarts."""
    return _rules(KINDS, policy, earlier)


def access_rules(policy: SitePolicy) -> list[Rule]:
    """Returns the rules that do not depend on the site's layout, which are those that pilots get."""
    return _rules(ACCESS_KINDS, policy, ())


def job_rules(policy: SitePolicy) -> list[Rule]:
    """Returns the rules of one class that read the job alone, which a provisioner can apply before there is a slot."""
    return [rule for kind in ACCESS_KINDS if kind.frontend_tests(policy, {}) for rule in kind.rules(policy, ())]


def layouts_in_use(policy: SitePolicy, earlier: Sequence[SitePolicy], node_class: str = "") -> list[LayoutPolicy]:
    """Returns all that a node of the class may run, those of the class itself last. It may come from any other."""
    policies = [each.by_class for each in (*earlier, policy)]
    others = [each.layout for classes in policies for name, each in classes.items() if name != node_class]
    return others + [classes[node_class].layout for classes in policies if node_class in classes]


def _rules(kinds: Sequence[RuleKind], policy: SitePolicy, earlier: Sequence[SitePolicy]) -> list[Rule]:
    """Classes that have the same rule share it, so a class adds to a slot's ad only what it overrides."""
    layouts = {name: layouts_in_use(policy, earlier, name) for name in policy.by_class}
    holders: dict[Rule, list[str]] = {}
    for kind in kinds:
        for name, variant in policy.by_class.items():
            for rule in kind.rules(variant, layouts[name]):
                holders.setdefault(rule, []).append(name)
    return [_only_in(names, rule, policy) for rule, names in holders.items()]


def _only_in(names: list[str], rule: Rule, policy: SitePolicy) -> Rule:
    if not (others := [name for name in policy.by_class if name not in names]):
        return rule
    number = "" if "" in names else list(policy.by_class).index(names[0]) + 1
    where = f"outside class {listed(others)}" if "" in names else f"in class {listed(names)}"
    expression = f"({is_in(others, policy)}) || ({rule.expression})"
    return Rule(f"{rule.name}{number}", expression, f"{rule.refusal} ({where})", tuple(names))
