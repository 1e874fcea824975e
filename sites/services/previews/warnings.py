"""The warnings and obstacles that go beside a draft's preview, on its page and in the API."""

from dataclasses import dataclass

from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import PullToken, Target
from sites.models import Group, Pool, Qos, Site, Tier, Window
from sites.models.group import WithUserLists, all_groups
from sites.models.published_policies import published_of
from sites.models.shared import Shared, Sharing
from sites.nodes.cautions import node_cautions, preview_cautions, site_cautions, tier_cautions
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import groups_in
from sites.qos.table import qos_cautions
from sites.render.pilots import limits
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import may_reserve
from sites.services.polls.readings import start_reading
from sites.services.previews.obstacles import Preflight, preflight_of_pool, preflight_of_sites
from sites.services.previews.outdated_files import pilots_cautions
from sites.services.previews.proposals import Proposal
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


def advice_on(draft: Site | Shared, proposal: Proposal) -> Advice:
    """Never waits for a daemon. It has a worker read the config that is missing, for the next preview."""
    if isinstance(draft, Site):
        warnings = _of_site(draft, proposal.sites[0][1])
    else:
        warnings = (
            tier_cautions(draft.policy(all_groups()), may_reserve=may_reserve()) if isinstance(draft, Tier) else []
        )
    hints = draft.names_like_groups(all_groups()) if isinstance(draft, WithUserLists) else []
    return _checked(proposal.faults + hints + warnings, proposal)


def advice_on_drafts(proposal: Proposal) -> Advice:
    groups = all_groups()
    warnings = [
        f"{site}: {text}"
        for site, policy in proposal.sites
        for text in site.names_like_groups(groups) + _of_site(site, policy)
    ]
    warnings += [f"The pool: {text}" for text in _of_pool(Pool.load(), proposal.pool)] if proposal.pool else []
    return _checked(warnings, proposal)


def advice_on_rollback(proposal: Proposal) -> Advice:
    known = all_groups().members
    warnings = [
        f"Group {name} has been deleted or renamed since. The members that it had then come back."
        for name in sorted({name for policy in proposal.policies.values() for name in groups_in(policy)} - set(known))
    ]
    warnings += [text for _, policy in proposal.sites for text in site_cautions(policy, may_reserve=may_reserve())]
    return _checked(list(dict.fromkeys(warnings)), proposal)


def advice_on_window(proposal: Proposal, tier: TierPolicy, window: Window) -> Advice:
    site, slots = window.site, current_slots()
    warnings = tier_cautions(tier, may_reserve=may_reserve())
    rows = slots.of_site(site.name)
    rows = rows[slots.pilot[rows] & ~slots.dynamic[rows]]
    if pilots := len(set(slots.node[rows].tolist())):
        warnings.append(
            f"Pilots keep the file that they started with, so the {pilots:,} here now will not follow this."
        )
    forms: dict[str, list[str]] = {}
    for form in limits.FORMS:
        for sentence in limits.of_preference(form, tier):
            forms.setdefault(sentence, []).append(form)
    warnings += [f"Not carried by the pilots' forms {', '.join(names)}: {text}" for text, names in forms.items()]
    if slots.fixed_nodes(site.name) and not is_delivered(channel=site.key, file="condor"):
        warnings.append("This site has no target, so its nodes will not get the file.")
    if window.tier and window.tier.has_edits:
        warnings.append(f"Tier {window.tier} has unpublished edits. The window takes them when the tier is published.")
    return _checked(proposal.faults + warnings, proposal)


def advice_on_pool(pool: Pool, policy: PoolPolicy) -> Advice:
    return _checked(_of_pool(pool, policy), Proposal([], policy))


def new_obstacles(proposal: Proposal) -> list[str]:
    return [str(obstacle) for each in _preflights(proposal) for obstacle in each.new]


def is_delivered(**which: str) -> bool:
    return Target.objects.filter(**which).exists() or PullToken.objects.filter(**which).exists()


def _of_site(site: Site, policy: SitePolicy) -> list[str]:
    slots, published = current_slots(), published_of(policy.key)
    is_untargeted = slots.fixed_nodes(policy.name) and not is_delivered(channel=site.key, file="condor")
    return [
        *rollback_cautions(site, policy),
        *_left_behind(site, policy),
        *site_cautions(policy, may_reserve=may_reserve()),
        *node_cautions(policy, slots),
        *preview_cautions(published.policy if published else None, slots),
        *["This site has no target, so its nodes will not get the file."] * bool(is_untargeted),
    ]


def _left_behind(site: Site, policy: SitePolicy) -> list[str]:
    if not policy.windows:
        return []
    used: list[Shared] = [*site.tiers, *Group.objects.filter(name__in=groups_in(policy))]
    sharing = Sharing()
    return [
        f"The edits of {each.title} do not reach this site's windows until {each.title} itself is published."
        for each in used
        if each.has_edits and any(window.site_id == site.pk for window in sharing.windows_using(each))
    ]


def _of_pool(pool: Pool, policy: PoolPolicy) -> list[str]:
    needed = {
        "schedd": policy.classes or policy.early_preemption or policy.stamps_in_history,
        "negotiator": policy.early_preemption,
    }
    untargeted = [
        f"The pool has no {file} target, so that file is sent nowhere."
        for file, is_needed in needed.items()
        if is_needed and not is_delivered(channel=POOL, file=file)
    ]
    groups = all_groups()
    hints = [text for qos in Qos.objects.all() for text in qos.names_like_groups(groups)]
    return rollback_cautions(pool, policy) + hints + qos_cautions(policy) + untargeted


def _preflights(proposal: Proposal) -> list[Preflight]:
    of_sites = preflight_of_sites([policy for _, policy in proposal.sites]) if proposal.sites else {}
    return [*of_sites.values(), *([preflight_of_pool(proposal.pool)] if proposal.pool else [])]


def _checked(warnings: list[str], proposal: Proposal) -> Advice:
    start_reading(list(proposal.policies))
    preflights = _preflights(proposal)
    warnings = warnings + (pilots_cautions() if proposal.sites else [])
    unread = [sentence for each in preflights for sentence in each.warnings]
    if (more := len(unread) - _MAX_SITES_NAMED) > 0:
        unread[_MAX_SITES_NAMED:] = [f"{more:,} more sites have nodes whose config is not known."]
    return Advice(
        warnings + unread,
        [str(obstacle) for each in preflights for obstacle in each.obstacles],
        [str(obstacle) for each in preflights for obstacle in each.new],
    )
