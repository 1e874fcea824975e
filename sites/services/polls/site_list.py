"""One line for each site, managed or not."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from poolpolicy.core.publishing.revisions import latest_of
from sites.models import Restart, Site
from sites.models.group import all_groups
from sites.models.published_policies import all_published, as_published
from sites.nodes.counted import with_busy_cores
from sites.nodes.rollout import SILENT_SECONDS, Rollout, rollout
from sites.nodes.slots import Slots
from sites.services.polls.readings import all_readings
from sites.services.previews.outdated_files import why_outdated


@dataclass(frozen=True)
class SiteLine:
    name: str
    slots: int
    busy_cores: int
    site: Site | None = None
    pending: bool = False
    released: bool = False
    rollout: Rollout | None = None


def rollout_of(site: Site, slots: Slots) -> Rollout:
    return rollouts_of([site], slots)[site.key]


def rollouts_of(sites: Sequence[Site], slots: Slots) -> dict[str, Rollout]:
    published, readings = all_published(site.key for site in sites), all_readings()
    since = timezone.now() - timedelta(seconds=SILENT_SECONDS)
    expected = Restart.objects.filter(state=Restart.State.FINISHING_JOBS, last_seen__gt=since)
    restarting: defaultdict[int, set[str]] = defaultdict(set)
    for pk, node, started in expected.values_list("site", "node", "started"):
        # A poll is stored a moment before it confirms the restarts that it shows.
        if slots.start_times.get(node, 0) <= started:
            restarting[pk].add(node)
    return {
        site.key: rollout(slots, site.name, published.get(site.key), readings, frozenset(restarting[site.pk]))
        for site in sites
    }


def managed_lines(sites: list[Site], slots: Slots) -> list[SiteLine]:
    groups, rollouts = all_groups(), rollouts_of(sites, slots)
    newest = latest_of(site.key for site in sites)
    lines = []
    for site in sites:
        revision = as_published(newest[site.key]) if site.key in newest else None
        pending = (
            revision is None or revision.policy.undated != site.policy(groups) or bool(why_outdated(newest[site.key]))
        )
        released = revision is not None and revision.policy.released
        lines.append(SiteLine(site.name, *_load(slots, site.name), site, pending, released, rollouts[site.key]))
    return lines


def unmanaged_lines(sites: list[Site], slots: Slots) -> list[SiteLine]:
    managed = {site.name for site in sites}
    return [SiteLine(name, *_load(slots, name)) for name in slots.by_site if name not in managed]


def present_expressions(slots: Slots, site: str) -> dict[str, list[tuple[str, int]]]:
    """The commonest START and RANK that a site's slots advertise, with how many do."""
    rows = slots.of_site(site)
    rows = rows[~slots.dynamic[rows]]
    return {
        attribute.upper(): Counter(slots.ads.text(attribute, row) for row in rows.tolist()).most_common(5)
        for attribute in ("Start", "Rank")
    }


def _load(slots: Slots, name: str) -> tuple[int, int]:
    rows = slots.of_site(name)
    return len(rows), int(slots.amount("Cpus")[rows[with_busy_cores(slots)[rows]]].sum())
