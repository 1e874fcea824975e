"""The impact of drafts on the newest analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from jobs.preview.impact import Change, Impact, impact_of
from jobs.services import results
from sites.models import Inventory
from sites.models.published_policies import all_published
from sites.nodes.hardware import node_sizes
from sites.nodes.membership import Directory
from sites.services.polls.current_slots import directory
from sites.services.previews.affected_sites import Affected


def impact_on_queue(affected: Affected) -> Impact | None:
    if not affected:
        return None
    latest, known = results.latest(), directory()
    # A draft that is being typed may have another name or other hosts than the stored one.
    typed = {site.pk: site for site, _ in affected}
    published = all_published(site.key for site, _ in affected)
    before = {site.pk: published[site.key].policy for site, _ in affected if site.key in published}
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
        )
        for site, policy in affected
    ]
    analysis = latest.analysis
    return impact_of(changes, slots, analysis.queue, latest.pool.jobs, latest.matches, analysis.outcome_of)


def _changed(known: Directory, names: Mapping[int, str], hosts: Mapping[int, Sequence[str]]) -> Directory:
    sites = (replace(s, name=names.get(s.id, s.name), hosts=tuple(hosts.get(s.id, s.hosts))) for s in known.sites)
    return replace(known, sites=tuple(sites))
