"""Remembering each node's GPUs while it shows them all, and checking a layout against the polled nodes."""

from dataclasses import replace

import numpy as np
from django.core.exceptions import ValidationError

from poolpolicy.core.condor.ads.table import AdTable
from sites.models import Inventory, Site
from sites.models.published_policies import all_published, published_of
from sites.nodes.census import one_ad_of_each_node
from sites.nodes.classes import layout_classes_of
from sites.nodes.entries import stand_ins
from sites.nodes.hardware import (
    Drawing,
    drawings,
    gpus_seen,
    has_layout,
    held_back,
    layouts_of_nodes,
    node_sizes,
    shows_all_gpus,
)
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME, layout_choices
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.services.polls.current_slots import current_slots

MAX_NODES_REMEMBERED = 20_000


def remember_gpus(slots: Slots) -> None:
    sites = list(Site.objects.all())
    published = all_published(site.key for site in sites)
    stored = dict(Inventory.objects.values_list("site", "gpus"))
    for site in sites:
        seen, revision = {}, published.get(site.key)
        layouts = layouts_of_nodes(revision.policy, slots, site.name) if revision else {}
        for node, rows in slots.fixed_nodes(site.name).items():
            shows_all = not slots.ads.has(stamps.SITE_KEY)[rows[0]] or (
                revision is not None
                and shows_all_gpus(layouts[node])
                and slots.amount("DaemonStartTime")[rows[0]] >= revision.hid_gpus_until(node)
                and has_layout(layouts[node], slots, rows)
            )
            if shows_all:
                seen[node] = gpus_seen(slots, rows[0])
        known = stored.get(site.pk, {})
        if not seen.items() <= known.items():
            gpus = known | seen if len(known) < MAX_NODES_REMEMBERED else seen
            Inventory.objects.update_or_create(site=site, defaults={"gpus": gpus})


def nodes_and_entries(site: Site) -> AdTable:
    """Returns an ad for each of the site's nodes, and one for each factory entry of which the pool shows no pilot."""
    name = Site.objects.values_list("name", flat=True).get(pk=site.pk)
    nodes = one_ad_of_each_node(current_slots(), name)
    shown = set(nodes.strings(ENTRY_NAME).tolist())
    kinds = {entry.kind.name: (name, entry.kind) for entry in site.entries.all() if entry.kind.name not in shown}
    return AdTable.concatenate([nodes, stand_ins(list(kinds.values()), 0)])


def drawings_for(site: Site, policy: SitePolicy) -> list[Drawing]:
    """Returns each class's layout as it would be on each size of its polled nodes, those with errors first."""
    if all(layout.kind == "keep" for layout in policy.layouts):
        return []
    name, remembered = Site.objects.values_list("name", "inventory__gpus").get(pk=site.pk)
    sizes = node_sizes(slots := current_slots(), name, remembered or {})
    first_rows = np.array([rows[0] for rows in slots.fixed_nodes(name).values()], np.intp)
    classes = dict(zip(sizes, layout_classes_of(policy, slots.ads.take(first_rows)), strict=True))
    found = [
        replace(drawing, node_class=each)
        for each in (*(choice.name for choice, _ in layout_choices(policy)), "")
        for drawing in drawings(
            policy.by_class[each].layout, {n: size for n, size in sizes.items() if classes[n] == each}
        )
    ]
    return sorted(found, key=lambda drawing: not drawing.error)


def refuse_impossible(site: Site, policy: SitePolicy) -> None:
    for field, problem in impossibilities(site, policy):
        raise ValidationError({field: problem})


def impossibilities(site: Site, policy: SitePolicy) -> list[tuple[str, str]]:
    """The field at fault and the problem, for each size of polled node that cannot have its layout."""
    if not (drawn := drawings_for(site, policy)):
        return []
    found = [
        ("classes" if each.node_class else each.error.field, each.problem)
        for each in drawn
        if each.error and each.nodes
    ]
    name, slots = Site.objects.values_list("name", flat=True).get(pk=site.pk), current_slots()
    before = layouts_of_nodes(published.policy, slots, name) if (published := published_of(site.key)) else {}
    # Asked only as a node's class gets a layout, so that a node that joins later holds up no other change.
    new = {
        node: layout
        for node, layout in layouts_of_nodes(policy, slots, name).items()
        if layout.kind != "keep" and before.get(node, LayoutPolicy()).kind == "keep"
    }
    return found + held_back(new, slots, name)
