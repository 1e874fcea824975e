"""The part of a site's file that cuts a node into slots."""

from sites.layouts import plan
from sites.layouts.resources import GPUS, ResourceSlot
from sites.policy.own_settings import END_MACRO, OWN_SLOT_TYPES, own
from sites.policy.site import LayoutPolicy

AS_LENT = "PoolPolicyAsLent"
RESERVED_MEMORY = own("RESERVED_MEMORY", "0")

HIDE_GPUS = """\
# No GPUs were asked for. An inventory, as from "use feature:GPUs", would override the 0.
POOLPOLICY_HIDES_GPUS = true
MACHINE_RESOURCE_GPUs = 0
MACHINE_RESOURCE_INVENTORY_GPUs ="""

FIND_GPUS = """\
# GPUs come from the node's own inventory or list, else from HTCondor's discovery.
if ! defined MACHINE_RESOURCE_INVENTORY_GPUs
  if ! defined MACHINE_RESOURCE_GPUs
    MACHINE_RESOURCE_INVENTORY_GPUs = $(LIBEXEC)/condor_gpu_discovery -properties $(GPU_DISCOVERY_EXTRA)
  endif
endif"""


def layout_sections(layout: LayoutPolicy) -> list[str]:
    if layout.kind == "keep":
        return [HIDE_GPUS, _own_types_without_gpus_section()] if layout.hide_gpus else []
    specs = [
        spec.on_a_node_with(layout.memory_mb) if layout.memory_mb else spec for spec in plan.wanted_resources(layout)
    ]
    return [
        _size_section(layout, specs),
        _gpu_section(specs),
        _resource_section(layout, specs),
        _own_types_section(),
        _main_section(layout, specs),
        *(_resource_slot_section(layout, type_id, spec) for type_id, spec in plan.resource_types(specs)),
    ]


def lent(setting: str) -> str:
    """An expression for what the node's own NUM_CPUS or MEMORY was, before `_size_section` replaced it."""
    return f"[{AS_LENT} = true; Size = $({setting}) $({END_MACRO})].Size"


def _size_section(layout: LayoutPolicy, specs: list[ResourceSlot]) -> str:
    def cores_of(cpus: str) -> str:
        return (
            str(layout.cpus - layout.reserved_cpus) if layout.cpus else f"max({{1, {cpus} - {layout.reserved_cpus}}})"
        )

    def memory_left_of(memory: str) -> str:
        return (
            f"{layout.memory_mb or memory} - {RESERVED_MEMORY} - {_memory_of(list(filter(plan.takes_memory, specs)))}"
        )

    def main_cpus_of(cores: str) -> str:
        return f"{len(plan.MAIN_TYPES[layout.kind])} * {cores} + {plan.extra_cpus(specs)}"

    with_slots = [spec for spec in specs if spec.own_slots]
    virtual_cpus = sum(spec.count for spec in with_slots)
    room = f"({own('NUM_CPUS', '0')} - {plan.extra_cpus(specs) + virtual_cpus}) / {len(plan.MAIN_TYPES[layout.kind])}"
    own_slots = " + ".join(own(f"NUM_SLOTS_TYPE_{type_id}", "0") for type_id in OWN_SLOT_TYPES)
    resource_memory = _memory_of(with_slots)
    memory = str(layout.memory_mb or lent("MEMORY"))
    if extras := [spec for spec in with_slots if not plan.takes_memory(spec)]:
        added = _memory_of(extras)
        memory += f" + ifThenElse({memory_left_of(lent('MEMORY'))} > 0, {added}, 0)"
    lines = [
        f"# Layout: {layout.kind}. Slots, sizes and resources change at the startd's next restart.",
        "# A size that is not stated is what the node's own config lends. A macro's earlier value can be read only",
        f"# in its own definition, so each of these still gives that value where {AS_LENT} is true.",
        *_replacing("NUM_CPUS", "DETECTED_CPUS_LIMIT", f"{main_cpus_of(cores_of('$(NUM_CPUS)'))} + {virtual_cpus}"),
        *_replacing("MEMORY", "DETECTED_MEMORY", memory),
        "# A later file may set NUM_CPUS or slots of its own. The startd then gets fewer of ours, and still starts.",
        f"POOLPOLICY_CORES = max({{0, min({{{cores_of(lent('NUM_CPUS'))}, {room}}})}})",
        f"POOLPOLICY_HAS_ROOM = ifThenElse($INT(POOLPOLICY_CORES) > 0 && {own_slots} == 0, 1, 0)",
    ]
    if layout.memory_mb:
        lines.append("RESERVED_MEMORY = 0")
    if layout.disk_mb:
        lines.append(f"DISK = {layout.disk_mb * 1024}")
    if with_slots:
        mains = "1" if layout.kind == "partitionable" else main_cpus_of("$INT(POOLPOLICY_CORES)")
        memory_left = f"{own('MEMORY', '0')} - {RESERVED_MEMORY} - {resource_memory}"
        lines += [
            "# A node with too little memory starts without the resource slots. Their cores are virtual.",
            f"POOLPOLICY_FITS = ifThenElse(min({{{memory_left_of(lent('MEMORY'))}, {memory_left}}}) >= {mains}, 1, 0)",
        ]
    return "\n".join(lines)


def _memory_of(specs: list[ResourceSlot]) -> str:
    """Returns an expression for the memory of all their slots."""
    fixed = sum(spec.memory_each_mb * spec.own_slots for spec in specs if not spec.memory_percent)
    shares = [f"{spec.own_slots} * {_share_each(spec)}" for spec in specs if spec.memory_percent]
    return f"({' + '.join([str(fixed), *shares])})" if shares else str(fixed)


def _share_each(spec: ResourceSlot) -> str:
    return f"max({{1, int({lent('MEMORY')} - {RESERVED_MEMORY}) * {spec.memory_percent} / 100 / {spec.own_slots}}})"


def _replacing(setting: str, detected: str, value: str) -> list[str]:
    return [
        f"{setting} = ifThenElse({own(setting, '0')} > 0, {own(setting, '0')}, $({detected}))",
        f"{setting} = ifThenElse({AS_LENT} ?: false, $({setting}), {value})",
    ]


def _gpu_section(specs: list[ResourceSlot]) -> str:
    gpus = next((spec for spec in specs if spec.name == GPUS), None)
    if gpus is None:
        return HIDE_GPUS
    if gpus.is_detected:
        return FIND_GPUS
    # HTCondor splits the command at every space, hence ${IFS}.
    first_ids = rf's/^\(DetectedGPUs[[:blank:]]*=[[:blank:]]*"\([^,"]*,\)\{{{gpus.count - 1}\}}[^,"]*\),.*/\1"/'
    inventory = "MACHINE_RESOURCE_INVENTORY_GPUs"
    return "\n".join(
        [
            FIND_GPUS,
            f"# Keep the first {gpus.count} of the inventory. A count in a slot type would stop a node that has fewer.",
            f"if defined {inventory}",
            f"""  {inventory} = /bin/sh -c "$@"|sed${{IFS}}'{first_ids}' sh $({inventory})""",
            "endif",
        ]
    )


def _resource_section(layout: LayoutPolicy, specs: list[ResourceSlot]) -> str:
    amounts = {spec.name: str(spec.count) for spec in specs if spec.name != GPUS}
    lines = ["# Resources."]
    if layout.kind == "suspendable":
        lines.append(f"# No slot holds {plan.PAIRS}: its total tells running slots how many pairs they started as.")
        amounts[plan.PAIRS] = "$INT(POOLPOLICY_CORES)"
    for name, amount in amounts.items():
        lines += [f"MACHINE_RESOURCE_{name} = {amount}", f"MACHINE_RESOURCE_INVENTORY_{name} ="]
    lines += [
        "if defined MACHINE_RESOURCE_NAMES",
        f"  MACHINE_RESOURCE_NAMES = $(MACHINE_RESOURCE_NAMES) {' '.join([GPUS, *amounts])}",
        "endif",
    ]
    return "\n".join(lines)


def _own_types_section() -> str:
    last = max(plan.OUR_SLOT_TYPES)
    lines = ["# The node's own slot types make no slots.", f"MAX_SLOT_TYPES = {last}"]
    return "\n".join(lines + [f"NUM_SLOTS_TYPE_{type_id} = 0" for type_id in range(1, min(plan.OUR_SLOT_TYPES))])


def _own_types_without_gpus_section() -> str:
    lines = ["# A slot type that still asked for a GPU would stop the startd. The last term wins."]
    for name in (f"SLOT_TYPE_{type_id}" for type_id in OWN_SLOT_TYPES):
        lines += [f"if defined {name}", f"  {name} = $({name}), GPUs=0", "endif"]
    return "\n".join(lines)


def _main_section(layout: LayoutPolicy, specs: list[ResourceSlot]) -> str:
    withheld = [f"{spec.name}=0" for spec in specs if spec.own_slots]
    if layout.kind == "suspendable":
        withheld.append(f"{plan.PAIRS}=0")
    lines = ["# The main slots share what the resource slots leave."]
    if layout.kind == "partitionable":
        lines.append(f"POOLPOLICY_MAIN_CPUS = $INT(POOLPOLICY_CORES) + {plan.extra_cpus(specs)}")
    for type_id in plan.MAIN_TYPES[layout.kind]:
        partitionable = type_id == plan.PARTITIONABLE_TYPE
        terms = ["cpus=$INT(POOLPOLICY_MAIN_CPUS)" if partitionable else "cpus=1", "memory=auto", *withheld]
        lines += _slot_type(type_id, terms, partitionable, "1" if partitionable else "$INT(POOLPOLICY_CORES)")
    return "\n".join(lines)


def _resource_slot_section(layout: LayoutPolicy, type_id: int, spec: ResourceSlot) -> str:
    share = plan.disk_share_each(layout, spec)
    terms = [
        f"cpus={spec.count // spec.own_slots}",
        f"memory=$INT(POOLPOLICY_MEMORY_OF_{type_id})" if spec.memory_percent else f"memory={spec.memory_each_mb}",
        f"disk={share.numerator}/{share.denominator}" if share else "disk=auto",
        "swap=auto",
        f"{spec.name}=auto",
        "0%",
    ]
    slots = f"{spec.own_slots} * $INT(POOLPOLICY_FITS)"
    lines = _slot_type(type_id, terms, spec.effective_type == "partitionable", slots)
    lines[:0] = [f"POOLPOLICY_MEMORY_OF_{type_id} = {_share_each(spec)}"] if spec.memory_percent else []
    return "\n".join([f"# Slots for {spec.name}, with none of any other resource.", *lines])


def _slot_type(type_id: int, terms: list[str], partitionable: bool, slots: str) -> list[str]:
    return [
        f"SLOT_TYPE_{type_id} = {', '.join(terms)}",
        f"SLOT_TYPE_{type_id}_PARTITIONABLE = {partitionable}",
        f"NUM_SLOTS_TYPE_{type_id} = {slots} * $INT(POOLPOLICY_HAS_ROOM)",
    ]
