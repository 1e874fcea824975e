"""The slots that a layout makes of a node, by the startd's own arithmetic."""

from dataclasses import dataclass
from fractions import Fraction

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.units import count
from sites.layouts.resources import GPUS, MAX_MEMORY_MB, MAX_RESOURCES, LayoutError, ResourceSlot, parse_resource_slots
from sites.policy.site import LayoutPolicy

# Above the 10 types that a node has by default, so that SlotTypeID tells our slots from the node's own.
# Slots are numbered in the order of their types, and pairs must come first.
PARTITIONABLE_TYPE, STATIC_TYPE, LOW_TYPE, HIGH_TYPE = range(41, 45)
RESOURCE_TYPES = range(45, 45 + MAX_RESOURCES)
OUR_SLOT_TYPES = frozenset(range(PARTITIONABLE_TYPE, RESOURCE_TYPES.stop))
MAIN_TYPES = {
    "partitionable": (PARTITIONABLE_TYPE,),
    "static": (STATIC_TYPE,),
    "suspendable": (LOW_TYPE, HIGH_TYPE),
}
MAX_CPUS = 4096

PAIR_ROLE = "PoolPolicyPairRole"
PARTNER = "PoolPolicyPartner"
# A machine resource that no slot holds. Unlike an attribute, its total keeps the value that the startd began with.
PAIRS = "PoolPolicyPairs"


@dataclass(frozen=True)
class NodeSize:
    """What a node really has. None is unknown."""

    cpus: int
    memory_mb: int
    disk_mb: int | None = None
    gpus: int | None = None


@dataclass(frozen=True)
class PlannedSlot:
    """`resources` holds those of which the slot has any."""

    slot_id: int
    type_id: int
    role: str
    partitionable: bool
    cpus: int
    memory_mb: int
    disk_mb: int | None
    resources: tuple[tuple[str, int], ...] = ()
    partner: int | None = None


def check_layout(layout: LayoutPolicy) -> None:
    """Raises for what is impossible whatever the nodes are."""
    if layout.kind == "keep":
        if parse_resource_slots(layout.resource_slots):
            raise LayoutError(
                "resource_slots",
                "The layout “keep” leaves slots as the node has them. Choose another, or remove the resource slots.",
            )
        return
    for field, value, limit in (("cpus", layout.cpus, MAX_CPUS), ("memory_mb", layout.memory_mb, MAX_MEMORY_MB)):
        if value is not None and not 1 <= value <= limit:
            raise LayoutError(field, f"{value:,} is out of range. Give 1 to {limit:,}, or nothing for the node's own.")
    if layout.disk_mb is not None and layout.disk_mb < 1:
        raise LayoutError("disk_mb", "A node needs at least 1 MB of disk. Give its size, or leave it empty.")
    specs = wanted_resources(layout)
    _check_disk_shares(layout, specs)
    if (percent := sum(spec.memory_percent or 0 for spec in specs if takes_memory(spec))) >= 100:
        raise LayoutError(
            "resource_slots", f"The resource slots take {percent}% of the memory. Leave some for the main slots."
        )
    if layout.kind != "partitionable" and (extra := [spec.name for spec in specs if spec.type == "extra"]):
        raise LayoutError(
            "resource_slots",
            f"Each {extra[0]} of type extra adds a core, so static slots always outnumber them and cannot share them. "
            "Use the partitionable layout, or type=static.",
        )
    cores = 1 if layout.cpus is None else _usable_cores(layout, specs, layout.cpus)
    if layout.memory_mb is not None:
        specs = [spec.on_a_node_with(layout.memory_mb) for spec in specs]
        _main_memory_mb(specs, layout.memory_mb, _main_slots(layout, cores), "the stated")


def plan(layout: LayoutPolicy, node: NodeSize) -> tuple[PlannedSlot, ...]:
    """Returns the layout's slots in SlotID order, or none under `keep`, where the slots are the node's own."""
    check_layout(layout)
    if layout.kind == "keep":
        return ()
    specs = [spec.on_a_node_with(layout.memory_mb or node.memory_mb) for spec in wanted_resources(layout)]
    cores = _usable_cores(layout, specs, layout.cpus or node.cpus)
    mains = _main_slots(layout, cores)
    _check_node(specs, node)
    memory_mb = _main_memory_mb(specs, layout.memory_mb or node.memory_mb, mains, "the node's")

    own = [(type_id, spec) for type_id, spec in resource_types(specs) for _ in range(spec.own_slots)]
    shares = [disk_share_each(layout, spec) for _, spec in own]
    even_share = Fraction(1 - sum(filter(None, shares))) / (mains + shares.count(None))
    node_disk_mb = layout.disk_mb or node.disk_mb

    def disk_mb(share: Fraction | None) -> int | None:
        return None if node_disk_mb is None else int((share or even_share) * node_disk_mb)

    shared = [(spec.name, node.gpus or 0 if spec.is_detected else spec.count) for spec in specs if not spec.own_slots]
    slots = []
    for index in range(mains):
        type_id = MAIN_TYPES[layout.kind][index // cores]
        # The startd gives what does not divide evenly to the first slots.
        amounts = ((name, total // mains + (index < total % mains)) for name, total in shared)
        slots.append(
            PlannedSlot(
                slot_id=index + 1,
                type_id=type_id,
                role={LOW_TYPE: "low", HIGH_TYPE: "high"}.get(type_id, "main"),
                partitionable=type_id == PARTITIONABLE_TYPE,
                cpus=cores + extra_cpus(specs) if type_id == PARTITIONABLE_TYPE else 1,
                memory_mb=memory_mb,
                disk_mb=disk_mb(None),
                resources=tuple((name, amount) for name, amount in amounts if amount),
                partner=mains - index if layout.kind == "suspendable" else None,
            )
        )
    for (type_id, spec), share in zip(own, shares, strict=True):
        amount = spec.count // spec.own_slots
        slots.append(
            PlannedSlot(
                slot_id=len(slots) + 1,
                type_id=type_id,
                role="resource",
                partitionable=spec.effective_type == "partitionable",
                cpus=amount,
                memory_mb=spec.memory_each_mb,
                disk_mb=disk_mb(share),
                resources=((spec.name, amount),),
            )
        )
    return tuple(slots)


def slot_attributes(layout: LayoutPolicy, slot: PlannedSlot) -> dict[str, str]:
    """What the slot advertises on an empty node, as expression texts. Disk is left out when it is unknown."""
    custom = dict.fromkeys([GPUS, *(spec.name for spec in wanted_resources(layout))], 0) | dict(slot.resources)
    sizes = {"Cpus": slot.cpus, "Memory": slot.memory_mb} | custom
    if slot.disk_mb is not None:
        sizes["Disk"] = slot.disk_mb * 1024
    limits = [f"MY.{name} > 0 && TARGET.Request{name} <= MY.{name}" for name in ("Cpus", "Memory", "Disk")]
    limits += [f"(TARGET.Request{name} is undefined || MY.{name} >= TARGET.Request{name})" for name in custom]
    return {
        "SlotID": str(slot.slot_id),
        "SlotTypeID": str(slot.type_id),
        "SlotType": quote("Partitionable" if slot.partitionable else "Static"),
        **({"PartitionableSlot": "true"} if slot.partitionable else {}),
        **{prefix + name: str(amount) for name, amount in sizes.items() for prefix in ("", "TotalSlot")},
        "MachineResources": quote(" ".join(["Cpus Memory Disk Swap", *custom])),
        "WithinResourceLimits": f"({' && '.join(limits)})",
        **(pair_attributes(slot) if layout.kind == "suspendable" else {}),
    }


def pair_attributes(slot: PlannedSlot) -> dict[str, str]:
    if slot.partner is None:
        return {PAIR_ROLE: quote("none"), PARTNER: "undefined"}
    pairs = (slot.slot_id + slot.partner) // 2
    return {PAIR_ROLE: quote(slot.role), PARTNER: str(slot.partner), f"Total{PAIRS}": str(pairs)}


def wanted_resources(layout: LayoutPolicy) -> list[ResourceSlot]:
    return [spec for spec in parse_resource_slots(layout.resource_slots) if spec.count]


def resource_types(specs: list[ResourceSlot]) -> list[tuple[int, ResourceSlot]]:
    """The resources that have slots of their own, each with its slot type."""
    return list(zip(RESOURCE_TYPES, (spec for spec in specs if spec.own_slots), strict=False))


def extra_cpus(specs: list[ResourceSlot]) -> int:
    return sum(spec.count for spec in specs if spec.type == "extra")


def takes_memory(spec: ResourceSlot) -> bool:
    return bool(spec.own_slots) and spec.type != "staticextra"


def memory_taken_mb(specs: list[ResourceSlot]) -> int:
    return sum(spec.memory_each_mb * spec.own_slots for spec in filter(takes_memory, specs))


def disk_share_each(layout: LayoutPolicy, spec: ResourceSlot) -> Fraction | None:
    """The part of the disk for each of the resource's own slots. None is an even share of what is left."""
    if spec.disk_mb is None:
        return spec.disk_share and spec.disk_share / spec.own_slots
    if layout.disk_mb is None:
        raise LayoutError(
            "disk_mb",
            f"{spec.name} asks for {spec.disk} of disk, and HTCondor takes only a share. "
            "State the node's disk size, or write a share such as disk=10%.",
        )
    return Fraction(spec.disk_mb, layout.disk_mb * spec.own_slots)


def _main_slots(layout: LayoutPolicy, cores: int) -> int:
    return 1 if layout.kind == "partitionable" else cores * len(MAIN_TYPES[layout.kind])


def _usable_cores(layout: LayoutPolicy, specs: list[ResourceSlot], cpus: int) -> int:
    cores = cpus - layout.reserved_cpus
    if cores < 1:
        raise LayoutError(
            "reserved_cpus",
            f"Reserving {layout.reserved_cpus:,} of {count(cpus, 'core')} leaves none for jobs. "
            f"Reserve at most {cpus - 1:,}.",
        )
    for spec in specs:
        if layout.kind != "partitionable" and not spec.own_slots and not spec.is_detected and spec.count % cores:
            sharers = count(cores, "pair" if layout.kind == "suspendable" else "static slot")
            raise LayoutError(
                "resource_slots",
                f"{sharers} cannot share {spec.count:,} {spec.name} evenly. "
                f"Give a multiple of {cores:,}, use type=static, or use the partitionable layout.",
            )
    return cores


def _main_memory_mb(specs: list[ResourceSlot], memory_mb: int, mains: int, whose: str) -> int:
    taken = memory_taken_mb(specs)
    if memory_mb - taken >= mains:
        return (memory_mb - taken) // mains
    if not taken:
        raise LayoutError("memory_mb", f"{mains:,} slots cannot share {whose} {memory_mb:,} MB. Give more memory.")
    left = f"only {memory_mb - taken:,} MB" if memory_mb > taken else "nothing"
    raise LayoutError(
        "resource_slots",
        f"The resource slots take {_memory_sum(specs)} of {whose} {memory_mb:,} MB of memory, which leaves {left} "
        f"for {'the main slot' if mains == 1 else f'{mains:,} main slots'}. Give them less, or use type=staticextra.",
    )


def _memory_sum(specs: list[ResourceSlot]) -> str:
    parts = [f"{taken:,} MB ({spec.name})" for spec in specs if (taken := memory_taken_mb([spec]))]
    return " + ".join(parts) + (f" = {memory_taken_mb(specs):,} MB" if len(parts) > 1 else "")


def _check_disk_shares(layout: LayoutPolicy, specs: list[ResourceSlot]) -> None:
    sized = [spec for spec in specs if spec.own_slots and spec.disk]
    taken = Fraction(sum((disk_share_each(layout, spec) or 0) * spec.own_slots for spec in sized))
    # The startd adds shares up in floating point, so the last sliver cannot be counted on.
    if taken > Fraction(9999, 10000):
        parts = " + ".join(f"{spec.disk} ({spec.name})" for spec in sized)
        total = f"{float(taken):.0%} of the disk"
        if layout.disk_mb:
            total = f"{round(taken * layout.disk_mb):,} MB of the stated {layout.disk_mb:,} MB of disk"
        raise LayoutError(
            "resource_slots",
            f"The resource slots take {parts} = {total}, which leaves nothing for the main slot. Give them less.",
        )


def _check_node(specs: list[ResourceSlot], node: NodeSize) -> None:
    """A stated size may overstate the node, but the resource slots must fit in what it really has."""
    if memory_taken_mb(specs):
        _main_memory_mb(specs, node.memory_mb, 1, "the node's")
    disk_mb = sum(spec.disk_mb or 0 for spec in specs if spec.own_slots)
    if disk_mb and node.disk_mb is not None and disk_mb >= node.disk_mb:
        raise LayoutError(
            "resource_slots",
            f"The resource slots take {disk_mb:,} MB of the node's {node.disk_mb:,} MB of disk, "
            "which leaves nothing for the main slot. Give them less.",
        )
    gpus = next((spec.number or 0 for spec in specs if spec.name == GPUS), 0)
    if node.gpus is not None and node.gpus < gpus:
        raise LayoutError(
            "resource_slots",
            f"This asks for {count(gpus, 'GPU')}, and the node has {node.gpus}. "
            "Ask for fewer, or write GPUs,type=main to use those detected.",
        )
