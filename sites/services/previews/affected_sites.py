"""The sites that a draft would change, and their policies with it."""

from poolpolicy.core.publishing.drafts import Draft, digest_of
from sites.models import Group, Site, Tier
from sites.models.group import all_groups
from sites.models.published_policies import all_published, published_pool_policy
from sites.policy.codec import content_digest
from sites.policy.site import SitePolicy
from sites.policy.who import groups_in

Affected = list[tuple[Site, SitePolicy]]


def affected_by(draft: Draft) -> Affected:
    """Returns the policies that publishing a site, tier or group would change. The draft may be unsaved."""
    groups = all_groups()
    if isinstance(draft, Site):
        return [(draft, draft.policy(groups))]
    sites = list(Site.objects.select_related("tier"))
    if isinstance(draft, Tier):
        sites = [site for site in sites if site.tier_id == draft.pk]
        for site in sites:
            site.tier = draft
    elif isinstance(draft, Group):
        groups = groups.with_group(draft)
        sites = [site for site in sites if draft.name in site.group_names() | site.tier.group_names()]
    published = all_published(site.key for site in sites)
    live = [site for site in sites if site.key in published and not published[site.key].policy.released]
    policies = [(site, site.policy(groups)) for site in live]
    return [(site, policy) for site, policy in policies if policy != published[site.key].policy]


def digest_of_all(affected: Affected) -> str:
    return digest_of([content_digest(policy) for _, policy in affected])


def left_behind(shared: Draft) -> list[str]:
    """Returns what else has a tier or group in its published policy, and is not published with it."""
    if not isinstance(shared, Tier | Group):
        return []

    def uses(site: SitePolicy) -> bool:
        return site.tier.name == shared.name if isinstance(shared, Tier) else shared.name in groups_in(site)

    sites, groups = list(Site.objects.select_related("tier")), all_groups()
    published = all_published(site.key for site in sites)
    notes = [
        f"Site {site} is published with this {shared.noun}, and its draft no longer uses it. Publish that site too."
        for site in sites
        if site.key in published and uses(published[site.key].policy) and not uses(site.policy(groups))
    ]
    if isinstance(shared, Group):
        classes = [qos.name for qos in published_pool_policy().classes if shared.name in qos.users.groups]
        notes += [f"QoS class {name} uses this group, and changes only when the pool is published." for name in classes]
    return notes
