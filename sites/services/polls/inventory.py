"""Remembering each node's GPUs while it shows them all, and checking a layout against the polled nodes."""

from django.core.exceptions import ValidationError

from sites.models import Inventory, Site
from sites.models.published_policies import all_published, published_of
from sites.nodes.hardware import Drawing, drawings, gpus_seen, has_layout, held_back, node_sizes, shows_all_gpus
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.site import LayoutPolicy
from sites.services.polls.current_slots import current_slots

MAX_NODES_REMEMBERED = 20_000


def remember_gpus(slots: Slots) -> None:
    sites = list(Site.objects.all())
    published = all_published(site.key for site in sites)
    stored = dict(Inventory.objects.values_list("site", "gpus"))
    for site in sites:
        seen, revision = {}, published.get(site.key)
        for node, rows in slots.fixed_nodes(site.name).items():
            shows_all = not slots.ads.has(stamps.SITE_KEY)[rows[0]] or (
                revision is not None
                and shows_all_gpus(revision.policy.layout)
                and slots.amount("DaemonStartTime")[rows[0]] >= revision.gpus_shown_at
                and has_layout(revision.policy.layout, slots, rows)
            )
            if shows_all:
                seen[node] = gpus_seen(slots, rows[0])
        known = stored.get(site.pk, {})
        if not seen.items() <= known.items():
            gpus = known | seen if len(known) < MAX_NODES_REMEMBERED else seen
            Inventory.objects.update_or_create(site=site, defaults={"gpus": gpus})


def drawings_for(site: Site, layout: LayoutPolicy) -> list[Drawing]:
    """Returns the layout as it would be on each size of the site's polled nodes."""
    if layout.kind == "keep":
        return []
    name, remembered = Site.objects.values_list("name", "inventory__gpus").get(pk=site.pk)
    return drawings(layout, node_sizes(current_slots(), name, remembered or {}))


def refuse_impossible(site: Site, layout: LayoutPolicy) -> None:
    for field, problem in impossibilities(site, layout):
        raise ValidationError({field: problem})


def impossibilities(site: Site, layout: LayoutPolicy) -> list[tuple[str, str]]:
    """The field at fault and the problem, for each size of polled node that cannot have the layout."""
    found = [(each.error.field, each.problem) for each in drawings_for(site, layout) if each.error and each.nodes]
    published = published_of(site.key)
    # Asked only as the site gets a layout, so that a node that joins later holds up no other change.
    if layout.kind != "keep" and (published is None or published.policy.layout.kind == "keep"):
        found += held_back(layout, current_slots(), Site.objects.values_list("name", flat=True).get(pk=site.pk))
    return found
