"""The impact of drafts on the newest analysis."""

from dataclasses import replace

from jobs import results
from jobs.impact import Change, Impact, impact_of
from sites.affected import Affected
from sites.current import directory
from sites.hardware import node_sizes
from sites.membership import KnownSite
from sites.models import Inventory
from sites.published import all_published


def impact_on_queue(affected: Affected) -> Impact | None:
    if not affected:
        return None
    latest, known = results.latest(), directory()
    # A draft that is being typed may have another name or other hosts than the stored one.
    typed = {site.pk: KnownSite(site.pk, site.key, site.name, tuple(site.hosts)) for site, _ in affected}
    slots = latest.slots(replace(known, sites=tuple(typed.get(site.id, site) for site in known.sites)))
    published = all_published(site.key for site, _ in affected)
    gpus = dict(Inventory.objects.filter(site__in=typed).values_list("site", "gpus"))
    changes = [
        Change(
            published[site.key].policy if site.key in published else None,
            policy,
            node_sizes(slots, site.name, gpus.get(site.pk, {})),
        )
        for site, policy in affected
    ]
    analysis = latest.analysis
    return impact_of(changes, slots, analysis.queue, latest.pool.jobs, latest.judge, analysis.outcome_of)
