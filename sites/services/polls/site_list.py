"""One line for each site, managed or not."""

from collections import Counter
from dataclasses import dataclass

from poolpolicy.core.publishing.revisions import latest_of
from sites.models import Site
from sites.models.group import all_groups
from sites.models.published_policies import as_published, published_of
from sites.nodes.rollout import Rollout, rollout
from sites.nodes.slots import Slots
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
    return rollout(slots, site.name, published_of(site.key))


def managed_lines(sites: list[Site], slots: Slots) -> list[SiteLine]:
    groups = all_groups()
    newest = latest_of(site.key for site in sites)
    lines = []
    for site in sites:
        revision = as_published(newest[site.key]) if site.key in newest else None
        pending = revision is None or revision.policy != site.policy(groups) or bool(why_outdated(newest[site.key]))
        released = revision is not None and revision.policy.released
        lines.append(
            SiteLine(site.name, *_load(slots, site.name), site, pending, released, rollout(slots, site.name, revision))
        )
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
    busy = slots.claimed[rows] & (slots.ads.strings("Activity")[rows] != "Suspended")
    return len(rows), int(slots.amount("Cpus")[rows[busy]].sum())
