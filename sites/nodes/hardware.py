"""What a site's nodes really have, and whether their slots are those of a layout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from sites.layouts.changes import needs_restart
from sites.layouts.plan import OUR_SLOT_TYPES, NodeSize, PlannedSlot, plan
from sites.layouts.resources import LayoutError, parse_resource_slots
from sites.nodes.classes import policies_of_nodes
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.published import Published
from sites.policy.site import LayoutPolicy, SitePolicy

_EXAMPLE = NodeSize(cpus=8, memory_mb=16384)


@dataclass(frozen=True)
class Drawing:
    """The slots of one size of node, or why it cannot have them. With no `nodes`, the size is stated or an example."""

    size: NodeSize
    nodes: tuple[str, ...]
    slots: tuple[PlannedSlot, ...] = ()
    error: LayoutError | None = None
    node_class: str = ""

    @property
    def problem(self) -> str:
        return f"On {self.nodes[0]}: {self.error}" if self.nodes else str(self.error)


def shows_all_gpus(layout: LayoutPolicy) -> bool:
    if layout.kind == "keep":
        return not layout.hide_gpus
    return any(
        spec.name.lower() == "gpus" and spec.number is None for spec in parse_resource_slots(layout.resource_slots)
    )


def gpus_seen(slots: Slots, row: int) -> int:
    detected = slots.ads.strings("DetectedGPUs")[row].replace(",", " ").split()
    return max(len(detected), int(slots.amount("TotalGPUs")[row]))


def node_size(slots: Slots, row: int, gpus: int | None) -> NodeSize:
    def first(*attributes: str) -> int:
        return next((int(value) for name in attributes if (value := slots.amount(name)[row]) > 0), 0)

    # The totals are what the node's own config lends, unless it started with a layout of ours.
    kinds = ("Detected", "Total") if slots.amount("SlotTypeID")[row] in OUR_SLOT_TYPES else ("Total", "Detected")
    return NodeSize(
        first(stamps.CPUS, *(f"{kind}Cpus" for kind in kinds)),
        first(stamps.MEMORY, *(f"{kind}Memory" for kind in kinds)),
        first("TotalDisk") // 1024 or None,
        gpus,
    )


def held_back(layouts: Mapping[str, LayoutPolicy], slots: Slots, site: str) -> list[tuple[str, str]]:
    """The field and the problem, where a node's own slot types lend less than its one of `layouts` would take.

    Our file can read a node's NUM_CPUS and MEMORY, but not what its slot types add up to.
    """
    problems = {}
    for node, rows in slots.fixed_nodes(site).items():
        if (layout := layouts.get(node)) is None or slots.amount("SlotTypeID")[rows[0]] in OUR_SLOT_TYPES:
            continue
        size = node_size(slots, rows[0], None)
        cpus, memory_mb = (int(slots.amount(name)[rows].sum()) for name in ("TotalSlotCpus", "TotalSlotMemory"))
        if not layout.cpus and 0 < cpus < size.cpus - layout.reserved_cpus:
            problems["cpus"] = _takes_more(node, f"{cpus:,} of {size.cpus:,} cores", "NUM_CPUS")
        # Slot types that mean to share out all of the memory lose a little to rounding.
        if not layout.memory_mb and 0 < memory_mb < 0.9 * size.memory_mb:
            problems["memory_mb"] = _takes_more(node, f"{memory_mb:,} of {size.memory_mb:,} MB", "MEMORY")
    return list(problems.items())


def _takes_more(node: str, lent: str, setting: str) -> str:
    return (
        f"On {node}: its own slot types lend {lent}, and this layout would take the rest. "
        f"State the size here, or set {setting} in the node's own config."
    )


def node_sizes(slots: Slots, site: str, remembered_gpus: Mapping[str, int]) -> dict[str, NodeSize]:
    """Returns each node's size, by name. Pilots are left out, since their provisioner decides their slots."""
    sizes = {}
    for node, rows in slots.fixed_nodes(site).items():
        seen = gpus_seen(slots, rows[0])
        if not slots.ads.has(stamps.SITE_KEY)[rows[0]]:
            gpus: int | None = seen
        else:
            gpus = max(remembered_gpus[node], seen) if node in remembered_gpus else None
        sizes[node] = node_size(slots, rows[0], gpus)
    return sizes


def layouts_of_nodes(policy: SitePolicy, slots: Slots, site: str) -> dict[str, LayoutPolicy]:
    """Returns the layout that each node of the site takes. Pilots take none."""
    return {node: each.layout for node, each in policies_of_nodes(policy, slots.ads, slots.fixed_nodes(site)).items()}


def gpu_facts(old: Published, new: SitePolicy, slots: Slots, site: str, now: float) -> dict[str, object]:
    """Returns what a new revision records of which nodes may have hidden GPUs until they restart."""
    before, after = (layouts_of_nodes(policy, slots, site) for policy in (old.policy, new))
    may_unhide = any(map(shows_all_gpus, new.layouts)) and not all(map(shows_all_gpus, old.policy.layouts))
    if not may_unhide or not needs_restart(old.policy, new, gains_nodes=False):
        return {"gpus_shown_at": old.gpus_shown_at, "gpus_shown_on": sorted(old.gpus_shown_on)}
    shown = [
        node
        for node in after
        if shows_all_gpus(before[node]) and slots.start_times[node] >= int(old.hid_gpus_until(node))
    ]
    return {"gpus_shown_at": now, "gpus_shown_on": shown}


def drawings(layout: LayoutPolicy, sizes: Mapping[str, NodeSize]) -> list[Drawing]:
    """Returns the layout on each size of node: those with errors first, then the commonest size."""
    if layout.kind == "keep":
        return []
    alike: dict[tuple[object, ...], list[str]] = {}
    for node, size in sizes.items():
        alike.setdefault((size.cpus, size.memory_mb, size.gpus), []).append(node)
    found = []
    for nodes in alike.values():
        nodes.sort(key=lambda node: sizes[node].disk_mb or np.inf)
        found.append(_draw(layout, sizes[nodes[0]], tuple(nodes)))
    stated = NodeSize(layout.cpus or _EXAMPLE.cpus, layout.memory_mb or _EXAMPLE.memory_mb, layout.disk_mb)
    return sorted(found, key=lambda d: (not d.error, -len(d.nodes))) or [_draw(layout, stated, ())]


def has_layout(layout: LayoutPolicy, slots: Slots, rows: Rows) -> bool:
    """Whether a node's slots, other than dynamic ones, are those that the layout gives it."""
    types, gpus = slots.amount("SlotTypeID")[rows], int(slots.amount("TotalSlotGPUs")[rows].sum())
    if layout.kind == "keep":
        return not OUR_SLOT_TYPES.intersection(types.tolist()) and not (layout.hide_gpus and gpus)
    size = node_size(slots, rows[0], gpus_seen(slots, rows[0]) if shows_all_gpus(layout) else None)
    planned = _draw(layout, NodeSize(size.cpus, size.memory_mb, None, size.gpus), ()).slots
    rows = rows[np.argsort(slots.amount("SlotID")[rows])]
    return len(planned) == len(rows) and all(
        _is_as_planned(slots, row, slot) for row, slot in zip(rows, planned, strict=True)
    )


def _is_as_planned(slots: Slots, row: int, planned: PlannedSlot) -> bool:
    def has(resource: str) -> float:
        return slots.amount(f"TotalSlot{resource}")[row]

    listed = set(slots.ads.strings("MachineResources")[row].lower().split())
    resources = {"gpus": 0} | {name.lower(): amount for name, amount in planned.resources}
    return (
        (slots.amount("SlotTypeID")[row], slots.partitionable[row]) == (planned.type_id, planned.partitionable)
        and (has("Cpus"), has("Memory")) == (planned.cpus, planned.memory_mb)
        and all(has(name) == amount and (not amount or name in listed) for name, amount in resources.items())
        and (planned.disk_mb is None or abs(has("Disk") / 1024 - planned.disk_mb) <= 0.01 * planned.disk_mb + 2)
    )


def _draw(layout: LayoutPolicy, size: NodeSize, nodes: tuple[str, ...]) -> Drawing:
    try:
        return Drawing(size, nodes, plan(layout, size))
    except LayoutError as error:
        return Drawing(size, nodes, error=error)
