"""Laying a site's windows over its policy, each with the published versions of its tier and groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from django.utils import timezone

from poolpolicy.core.pool.status import clock_gap
from sites.models import Group, Site, Tier, Window
from sites.models.group import all_groups
from sites.models.shared import Shared, Sharing
from sites.policy.effects import Fields
from sites.policy.site import SitePolicy, TierPolicy, WindowPolicy


def with_windows(
    policies: Sequence[tuple[Site, SitePolicy]],
    ahead: Mapping[str, Fields] = {},
    windows: Iterable[Window] | None = None,
) -> list[tuple[Site, SitePolicy]]:
    """`windows` stands in for the stored ones that are coming or active.

    `ahead` has the fields of versions that are about to be published, by the key of their group or tier.
    """
    keys = {site.pk for site, _ in policies}
    if not (windows := [each for each in (Window.live() if windows is None else windows) if each.site_id in keys]):
        return [(site, policy.undated) for site, policy in policies]
    sharing, gap, laid = Sharing(), clock_gap(), defaultdict[int, list[WindowPolicy]](list)
    as_published = cache(lambda tier: published_tier(tier, sharing, ahead))
    for each in sorted(windows, key=lambda window: (window.starts, window.node_class)):
        starts, ends = (int(time.timestamp()) for time in (each.starts, each.ends))
        laid[each.site_id].append(WindowPolicy(each.pk, starts, ends, as_published(each.tier), each.node_class, gap))
    return [(site, replace(policy, windows=tuple(laid[site.pk]))) for site, policy in policies]


def published_tier(tier: Tier, sharing: Sharing, ahead: Mapping[str, Fields] = {}) -> TierPolicy:
    """A tier or group that has no version yet is taken as it is drafted."""

    def fields_of(shared: Shared) -> Fields:
        return ahead.get(shared.shared_key) or sharing.last_sent(shared) or shared.draft_fields()

    published = Tier(**fields_of(tier))
    groups = Group.objects.filter(name__in=published.group_names())
    members: dict[str, list[str]] = {name: [] for name in published.group_names()} | {
        group.name: fields_of(group)["members"] for group in groups
    }
    return published.policy(replace(all_groups(), members=members))


def without_ended(policy: SitePolicy) -> SitePolicy:
    """A window stays in a file after its end, where it does nothing."""
    now = timezone.now().timestamp()
    return replace(policy, windows=tuple(window for window in policy.windows if window.ends > now))


def lost_classes(policy: SitePolicy) -> list[str]:
    """Returns a sentence for each window whose class the policy lacks."""
    return [
        f"Site {policy.name} would have no class {window.node_class}, which has a window {window.span}. End or delete "
        "that window first."
        for window in policy.windows
        if window.node_class not in policy.by_class
    ]
