"""The cautions that go beside a draft's preview, on its page and in the API."""

from sites.models import Group, Site, Tier
from sites.models.group import all_groups
from sites.models.published_policies import published_of, published_pool_policy
from sites.nodes.cautions import hidden_gpu_cautions, node_cautions, preview_cautions, site_cautions, tier_cautions
from sites.nodes.hardware import Drawing
from sites.policy.site import SitePolicy
from sites.services.polls.current_slots import current_slots
from sites.services.polls.inventory import drawings_for
from sites.services.previews.affected_sites import left_behind
from sites.services.previews.outdated_files import pilots_cautions
from sites.services.publishing.unseen_changes import rollback_cautions


def cautions_of(draft: Site | Tier | Group) -> list[str]:
    if isinstance(draft, Group):
        return left_behind(draft) + pilots_cautions()
    if isinstance(draft, Tier):
        return (
            tier_cautions(draft.policy(all_groups()), published_pool_policy()) + left_behind(draft) + pilots_cautions()
        )
    policy = draft.policy(all_groups())
    return cautions_of_site(draft, policy, drawings_for(draft, policy.layout))


def cautions_of_site(site: Site, policy: SitePolicy, drawings: list[Drawing]) -> list[str]:
    slots, published = current_slots(), published_of(policy.key)
    return [
        *rollback_cautions(site, policy),
        *site_cautions(policy, published_pool_policy()),
        *node_cautions(policy, slots),
        *hidden_gpu_cautions(policy.layout, drawings),
        *preview_cautions(published.policy if published else None, slots),
        *pilots_cautions(),
    ]
