"""The impact of drafts on the newest analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from jobs.preview.impact import Change, Impact, Jobs, impact_of
from jobs.services import results
from sites.models import Inventory, Site
from sites.models.published_policies import all_published, published_of
from sites.nodes.drift import own_start_of
from sites.nodes.hardware import node_sizes
from sites.nodes.membership import Directory
from sites.nodes.preflight.rounding import with_own_rounding
from sites.nodes.slots import Slots
from sites.policy.site import SitePolicy
from sites.services.polls.current_slots import directory
from sites.services.polls.readings import all_readings
from sites.services.polls.shown_blocks import with_blocks
from sites.services.previews.proposals import Affected

MAX_OWN_STARTS = 5


@dataclass(frozen=True)
class OwnStart:
    start: str
    nodes: list[str]
    refused: Jobs


@dataclass(frozen=True)
class OwnStarts:
    starts: list[OwnStart]
    nodes: int


def own_starts(site: Site) -> OwnStarts:
    """Returns the commonest of the nodes' own STARTs, each with the idle jobs that only it keeps off those nodes."""
    latest, published = results.latest(), published_of(site.key)
    slots, alike = latest.slots(directory()), dict[str, list[str]]()
    for node, rows in slots.fixed_nodes(site.name).items():
        if start := own_start_of(slots, rows):
            alike.setdefault(start, []).append(node)
    policy = replace(published.policy, name=site.name) if published else SitePolicy(site.key, site.name)
    change = Change(policy, policy, {}, np.zeros(len(slots), bool), without_own_start=True)
    found = []
    for start, nodes in sorted(alike.items(), key=lambda item: -len(item[1]))[:MAX_OWN_STARTS]:
        these = Slots(slots.ads, slots.directory, site=np.where(np.isin(slots.node, nodes), slots.site, ""))
        impact = impact_of([change], these, latest.analysis, latest.matches, latest.negotiation)
        found.append(OwnStart(start, nodes, impact.gained))
    return OwnStarts(found, sum(map(len, alike.values())))


def impact_on_queue(
    affected: Affected, *, without_own_start: bool = False, at: datetime | None = None
) -> Impact | None:
    """With `at`, each site has the tiers and blocks of that time, both before and after."""
    if not affected:
        return None
    latest, known = results.latest(), directory()
    # A draft that is being typed may have another name or other hosts than the stored one.
    typed = {site.pk: site for site, _ in affected}
    published = all_published(site.key for site, _ in affected)
    before = {site.pk: published[site.key].policy for site, _ in affected if site.key in published}
    if at:
        time = at.timestamp()
        before, affected = (
            {pk: policy.at(time) for pk, policy in before.items()},
            [(s, p.at(time)) for s, p in affected],
        )
    names = {pk: site.name for pk, site in typed.items()}
    slots = latest.slots(_changed(known, names, {pk: site.hosts for pk, site in typed.items()}))
    covered = latest.slots(_changed(known, names, {pk: policy.hosts for pk, policy in before.items()})).site
    gpus = dict(Inventory.objects.filter(site__in=typed).values_list("site", "gpus"))
    changes = [
        Change(
            before.get(site.pk),
            policy,
            node_sizes(slots, site.name, gpus.get(site.pk, {})),
            joining=(slots.site == site.name) & (covered != site.name),
            without_own_start=without_own_start,
        )
        for site, policy in affected
    ]
    return impact_of(
        changes,
        with_own_rounding(with_blocks(slots, latest.pool, at), all_readings()),
        latest.analysis,
        latest.matches,
        latest.negotiation,
    )


def _changed(known: Directory, names: Mapping[int, str], hosts: Mapping[int, Sequence[str]]) -> Directory:
    sites = (replace(s, name=names.get(s.id, s.name), hosts=tuple(hosts.get(s.id, s.hosts))) for s in known.sites)
    return replace(known, sites=tuple(sites))
