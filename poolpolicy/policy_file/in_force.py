"""What is published, as a policy file."""

from dataclasses import replace
from functools import partial
from itertools import chain, count
from statistics import mode
from typing import Any

from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.policy_file.exporting import as_yaml, current_state
from poolpolicy.policy_file.sections import FORMAT, GROUPS, POOL, QOS, SITES, TIERS, VIEWS
from sites.models import Group, Tier
from sites.models.published_policies import published_pool_policy
from sites.models.shared import Sharing
from sites.policy.effects import Fields, pool_fields, qos_fields, site_fields, tier_fields, user_lists
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import GROUP_PREFIX, Who, with_lists

HEADING = "# PoolPolicy's published policy. In a list of users, null is everyone and [] is nobody.\n"


def export_published() -> str:
    """After a rollback, a site may have other members of a group, or another form of a tier, than are published.

    Such a list then has its names written out, and such a site gets a tier of its own.
    """
    with policy_lock():
        drafts, sharing, pool = current_state(), Sharing(), published_pool_policy()
        groups, tiers = (
            {each: fields for each in model.objects.all() if (fields := sharing.last_sent(each))}
            for model in (Group, Tier)
        )
        policies = [user.policy for user in sharing.in_force.values() if isinstance(user.policy, SitePolicy)]
        described = {key: user.site.as_data() for key, user in sharing.in_force.items() if user.site}
    members = {str(group): fields["members"] for group, fields in groups.items()}

    def exact(users: Who, grants: bool) -> Who:
        names = {entry for entry in users.entries if not entry.startswith(GROUP_PREFIX)}
        is_exact = members.keys() >= set(users.groups) and names.union(*map(members.__getitem__, users.groups)) == set(
            users.members
        )
        return users if is_exact else replace(users, entries=users.members)

    named, sites = {fields["name"]: fields for fields in tiers.values()}, {}

    def under_a_free_name(key: str, tier: TierPolicy) -> TierPolicy:
        names = chain([tier.name, f"{tier.name[:40]} ({key})"], (f"{tier.name[:40]} ({key} {n})" for n in count(2)))
        name = next(name for name in names if named.setdefault(name, tier_fields(tier)) == tier_fields(tier))
        return replace(tier, name=name)

    for policy in (with_lists(policy, exact) for policy in policies):
        sites[policy.name] = described[policy.key] | site_fields(
            policy.with_tiers(partial(under_a_free_name, policy.key))
        )
    # The home domains go out with each list that has a name without one, so the commonest stand for them all.
    lists = [
        users
        for each in (*map(user_lists, policies), user_lists(pool))
        for users in each.values()
        if users.home_domains is not None
    ]
    homes = {"home_domains": list(mode(users.home_domains or () for users in lists))} if lists else {}
    document = {
        "format": FORMAT,
        POOL.key: pool_fields(pool) | homes,
        GROUPS.key: {name: drafts[GROUPS.key][name] | {"members": names} for name, names in members.items()},
        TIERS.key: _section(named, TIERS.fields),
        SITES.key: _section(sites, SITES.fields),
        QOS.key: _section({qos.name: qos_fields(qos) for qos in with_lists(pool, exact).classes}, QOS.fields),
        VIEWS.key: drafts[VIEWS.key],
    }
    return HEADING + as_yaml(document)


def _section(objects: dict[str, Fields], fields: list[str]) -> dict[str, Any]:
    return {name: {field: objects[name][field] for field in fields} for name in sorted(objects)}
