"""The warnings and obstacles that go beside a draft's preview, on its page and in the API."""

from dataclasses import dataclass

from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import PullToken, Target
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.models.published_policies import published_of
from sites.nodes.cautions import node_cautions, preview_cautions, site_cautions, tier_cautions
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.qos.table import qos_cautions
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import may_reserve
from sites.services.polls.readings import start_reading
from sites.services.previews.affected_sites import Affected, left_behind
from sites.services.previews.obstacles import Preflight, preflight_of_pool, preflight_of_sites
from sites.services.previews.outdated_files import pilots_cautions
from sites.services.publishing.unseen_changes import rollback_cautions

_MAX_SITES_NAMED = 5


@dataclass(frozen=True)
class Advice:
    """Each is a list of sentences. The `new_obstacles` are among the `obstacles`, and stop a publish."""

    warnings: list[str]
    obstacles: list[str]
    new_obstacles: list[str]

    @property
    def old_obstacles(self) -> list[str]:
        return [obstacle for obstacle in self.obstacles if obstacle not in self.new_obstacles]


def advice_on(draft: Site | Tier | Group, affected: Affected) -> Advice:
    """Never waits for a daemon. It has a worker read the config that is missing, for the next preview."""
    start_reading([site.key for site, _ in affected])
    if isinstance(draft, Site):
        warnings = _of_site(draft, affected[0][1])
    else:
        warnings = (
            tier_cautions(draft.policy(all_groups()), may_reserve=may_reserve()) if isinstance(draft, Tier) else []
        )
        warnings += left_behind(draft)
    return _advice(warnings + pilots_cautions(), list(preflight_of_sites([policy for _, policy in affected]).values()))


def advice_on_pool(pool: Pool, policy: PoolPolicy) -> Advice:
    start_reading([POOL])
    needed = {"schedd": policy.classes or policy.early_preemption, "negotiator": policy.early_preemption}
    untargeted = [
        f"The pool has no {file} target, so that file is sent nowhere."
        for file, is_needed in needed.items()
        if is_needed and not is_delivered(channel=POOL, file=file)
    ]
    return _advice(rollback_cautions(pool, policy) + qos_cautions(policy) + untargeted, [preflight_of_pool(policy)])


def is_delivered(**which: str) -> bool:
    return Target.objects.filter(**which).exists() or PullToken.objects.filter(**which).exists()


def _of_site(site: Site, policy: SitePolicy) -> list[str]:
    slots, published = current_slots(), published_of(policy.key)
    is_untargeted = slots.fixed_nodes(policy.name) and not is_delivered(channel=site.key, file="condor")
    return [
        *rollback_cautions(site, policy),
        *site_cautions(policy, may_reserve=may_reserve()),
        *node_cautions(policy, slots),
        *preview_cautions(published.policy if published else None, slots),
        *["This site has no target, so its nodes will not get the file."] * bool(is_untargeted),
    ]


def _advice(warnings: list[str], preflights: list[Preflight]) -> Advice:
    unread = [sentence for each in preflights for sentence in each.warnings]
    if (more := len(unread) - _MAX_SITES_NAMED) > 0:
        unread[_MAX_SITES_NAMED:] = [f"{more:,} more sites have nodes whose config is not known."]
    return Advice(
        warnings + unread,
        [str(obstacle) for each in preflights for obstacle in each.obstacles],
        [str(obstacle) for each in preflights for obstacle in each.new],
    )
