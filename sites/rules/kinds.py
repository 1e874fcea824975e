"""Every kind of rule, and what they make of a site's policy together."""

from collections.abc import Sequence

from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.allowed import AllowedUsers
from sites.rules.custom import CustomClause
from sites.rules.denied import DeniedUsers
from sites.rules.gpu import GpuJobsOnly
from sites.rules.pairs import Pairs
from sites.rules.resource_slots import ResourceSlots
from sites.rules.rule import Rule
from sites.rules.sizes import JobSizes
from sites.rules.tier import TierRule

# In the order of the node's file.
KINDS = (TierRule(), AllowedUsers(), DeniedUsers(), GpuJobsOnly(), JobSizes(), CustomClause(), ResourceSlots(), Pairs())
ACCESS_KINDS = tuple(kind for kind in KINDS if not kind.guards_layout)


def site_rules(policy: SitePolicy, earlier: Sequence[SitePolicy] = ()) -> list[Rule]:
    """Returns every rule. `earlier` is the site's earlier policies, whose slots a node runs until it restarts."""
    return [rule for kind in KINDS for rule in kind.rules(policy, layouts_in_use(policy, earlier))]


def access_rules(policy: SitePolicy) -> list[Rule]:
    """Returns the rules that do not depend on the site's layout, which are those that pilots get."""
    return [rule for kind in ACCESS_KINDS for rule in kind.rules(policy, ())]


def job_rules(policy: SitePolicy) -> list[Rule]:
    """Returns the rules that read the job alone, which a provisioner can apply before there is a slot."""
    return [rule for kind in ACCESS_KINDS if kind.frontend_tests(policy, {}) for rule in kind.rules(policy, ())]


def layouts_in_use(policy: SitePolicy, earlier: Sequence[SitePolicy]) -> list[LayoutPolicy]:
    return [each.layout for each in (*earlier, policy)]
