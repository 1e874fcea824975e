"""What a layout would claim or hide of a node's hardware, to judge by its slots."""

from collections.abc import Iterator

from poolpolicy.core.units import count, size
from sites.nodes.hardware import node_size
from sites.nodes.preflight.conflicts import Conflict
from sites.nodes.preflight.layout import hides_gpus
from sites.nodes.slots import Slots
from sites.policy.classes import slots_part
from sites.policy.site import LayoutPolicy, SitePolicy

# Sites overcommit on purpose, but not this far.
MAX_TIMES_CORES, MAX_EXTRA_CORES, MAX_TIMES_MEMORY = 4, 16, 4


def hardware_conflicts(layout: LayoutPolicy, slots: Slots, row: int) -> Iterator[Conflict]:
    """`row` is any slot of the node."""
    if layout.kind == "keep":
        return
    lent, fix = node_size(slots, row, None), "Give the nodes' real size, or leave it empty."
    cores = max(lent.cpus, int(slots.amount("DetectedCpus")[row]))
    if layout.cpus and cores and layout.cpus > max(MAX_TIMES_CORES * cores, cores + MAX_EXTRA_CORES):
        harm = f"The layout's cpus sets NUM_CPUS to {layout.cpus:,}, and the node has {count(cores, 'core')}."
        yield Conflict(f"size {layout.cpus}", "NUM_CPUS", harm, fix, at_restart=True)
    memory = max(lent.memory_mb, int(slots.amount("DetectedMemory")[row]))
    if layout.memory_mb and memory and layout.memory_mb > MAX_TIMES_MEMORY * memory:
        harm = f"The layout's memory_mb sets MEMORY to {size(layout.memory_mb)}, and the node has {size(memory)}."
        yield Conflict(f"size {layout.memory_mb}", "MEMORY", harm, fix, at_restart=True)
    if hides_gpus(layout) and (gpus := int(slots.amount("TotalGPUs")[row])):
        harm = f"The layout names no GPUs, so MACHINE_RESOURCE_GPUs = 0 would hide the {count(gpus, 'GPU')} on offer."
        yield Conflict("hidden", "GPUs", harm, "To keep offering them, add a resource named GPUs.", at_restart=True)


def class_conflicts(site: SitePolicy, own: SitePolicy, node_class: str) -> Iterator[Conflict]:
    """`own` is the policy that a node of the class would run."""
    if slots_part(own.layout) != slots_part(site.by_class[node_class].layout):
        harm = (
            f"It is in class {node_class}, but does not know its GPUs while it reads its config, so it would take the "
            "layout of a later class."
        )
        yield Conflict("class", node_class, harm, f"Pick class {node_class} by hosts instead.", at_restart=True)
