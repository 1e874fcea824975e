"""What a layout would drop from a node's own slots, or what would stop the node from starting with it."""

import re
from collections.abc import Iterator

from poolpolicy.core.condor.classads import syntax
from sites.layouts import plan
from sites.layouts.config import AS_LENT
from sites.layouts.resources import GPUS
from sites.nodes.preflight.conflicts import Conflict, overridden
from sites.nodes.preflight.own_config import OwnConfig
from sites.policy import stamps
from sites.policy.own_settings import OWN_SLOT_TYPES
from sites.policy.site import LayoutPolicy, SitePolicy

_RUNS_A_LAYOUT = "POOLPOLICY_CORES"
_INVENTORY, _GPU_LIST = "MACHINE_RESOURCE_INVENTORY_GPUS", "MACHINE_RESOURCE_GPUS"
_RESOURCE_NAMES = "MACHINE_RESOURCE_NAMES"
_PER_SLOT = {"startd_attrs", "user", "execute", "job_hook_keyword", "cpu_affinity"}
_NAMES_GPUS = re.compile(r"\bGPUs\s*=", re.IGNORECASE)


def node_conflicts(config: OwnConfig, policy: SitePolicy) -> Iterator[Conflict]:
    layout = policy.layout
    if layout.kind != "keep":
        yield from _dropped(config)
        yield from _overriding(config, layout)
    elif layout.hide_gpus:
        yield from _types_with_gpus(config)
    if hides_gpus(layout):
        is_running = "POOLPOLICY_HIDES_GPUS" in config
        for knob in (_INVENTORY, _GPU_LIST):
            if not config.is_off(knob) and (is_running or f"STARTD.{knob}" in config):
                yield overridden(
                    config, knob, "its GPUs stay on offer", daemon="STARTD", at_restart=True, is_drift=is_running
                )


def hides_gpus(layout: LayoutPolicy) -> bool:
    if layout.kind == "keep":
        return layout.hide_gpus
    return all(spec.name != GPUS for spec in plan.wanted_resources(layout))


def _dropped(config: OwnConfig) -> Iterator[Conflict]:
    for knob in config.named(r"SLOT_TYPE_\d+_(?!PARTITIONABLE$|NAME_PREFIX$)\w+"):
        _, _, number, plain = knob.split("_", 3)
        is_our_copy = (
            plain == "START" and config.is_built_on(knob) and _clauses(config, knob) == _clauses(config, plain)
        )
        if int(number) not in plan.OUR_SLOT_TYPES and not is_our_copy:
            harm = f"{knob} holds only for the node's own slot type, so a layout's slots would be without it."
            yield Conflict(
                "per type", knob, harm, f"Set plain {plain} instead, or use the layout Keep.", at_restart=True
            )
    advertised = set().union(*map(config.words, config.named(r"(SLOT\d+_)?STARTD_ATTRS")))
    by_name: dict[str, str] = {}
    for knob in config.named(r"SLOT\d+_\w+"):
        if (plain := knob.split("_", 1)[1]).lower() in _PER_SLOT | advertised:
            by_name.setdefault(plain, knob)
    for knob in by_name.values():
        harm = f"{knob} goes by a slot's number, and a layout numbers its slots anew, so it would hold for other slots."
        yield Conflict("per slot", knob, harm, "Set it for the whole node, or use the layout Keep.", at_restart=True)
    for knob in ("START", "RANK", "PREEMPT", "SUSPEND"):
        if {"slotid", "slottypeid"} & config.before_ours(knob).reads(knob):
            harm = f"{knob} reads a slot's number or type, and a layout's slots have others."
            yield Conflict("per slot", knob, harm, "Write it without them, or use the layout Keep.", at_restart=True)


def _clauses(config: OwnConfig, knob: str) -> set[str]:
    """Returns the clauses of a START, without our rules."""
    clauses = syntax.conjuncts(tree) if (tree := config.tree(knob)) else []
    return {each.text for each in clauses if not stamps.is_rule((syntax.reference(each) or ("", ""))[1])}


def _overriding(config: OwnConfig, layout: LayoutPolicy) -> Iterator[Conflict]:
    is_running, specs = _RUNS_A_LAYOUT in config, plan.wanted_resources(layout)

    def conflict(knob: str, effect: str) -> Iterator[Conflict]:
        if is_running or f"STARTD.{knob}" in config:
            yield overridden(config, knob, effect, daemon="STARTD", at_restart=True, is_drift=is_running)

    adds_cores = layout.kind == "suspendable" or plan.extra_cpus(specs) or any(spec.own_slots for spec in specs)
    states_more = layout.cpus and not config.number("NUM_CPUS") >= layout.cpus - layout.reserved_cpus
    if AS_LENT not in config["NUM_CPUS"] and (adds_cores or states_more):
        yield from conflict("NUM_CPUS", "the node would start with fewer slots or cores than the layout has")
    adds_memory = any(spec.type == "staticextra" for spec in specs)
    if AS_LENT not in config["MEMORY"] and (adds_memory or layout.memory_mb not in (None, config.number("MEMORY"))):
        yield from conflict("MEMORY", "its slots would not get the layout's memory")
    for knob in config.named(r"NUM_SLOTS_TYPE_\d+"):
        if int(knob.rpartition("_")[2]) not in plan.OUR_SLOT_TYPES and not config.is_off(knob):
            yield from conflict(knob, "the node would keep its own slots, or fail to start")
    resources = {spec.name.lower() for spec in specs} | (
        {plan.PAIRS.lower()} if layout.kind == "suspendable" else set()
    )
    # Our file adds a layout's resources to an earlier list, so only those of the layout that it runs can be missing.
    present = {name for name in resources if f"MACHINE_RESOURCE_{name}" in config or not is_running}
    if config[_RESOURCE_NAMES] and not present <= config.words(_RESOURCE_NAMES):
        yield from conflict(_RESOURCE_NAMES, "the startd would not know the layout's resources, and fail to start")
    if not config.number("MAX_SLOT_TYPES") >= max(plan.OUR_SLOT_TYPES):
        yield from conflict("MAX_SLOT_TYPES", "the node would not make the layout's slots")


def _types_with_gpus(config: OwnConfig) -> Iterator[Conflict]:
    is_running = "POOLPOLICY_HIDES_GPUS" in config and _RUNS_A_LAYOUT not in config
    stops = "the startd would fail at its next start"
    for knob in config.named(r"SLOT_TYPE_\d+"):
        value, number = config[knob].strip(), int(knob.rpartition("_")[2])
        if number in plan.OUR_SLOT_TYPES:
            continue
        if "\n" in value or (number not in OWN_SLOT_TYPES and _NAMES_GPUS.search(value)):
            harm = f"Our file cannot take the GPUs out of {knob}, so {stops}."
            fix = "Write that slot type on one line, under a number up to 10, or choose a layout other than Keep."
            yield Conflict("slot type", knob, harm, fix, at_restart=True)
        elif _NAMES_GPUS.search(value) and not value.endswith("GPUs=0") and (is_running or f"STARTD.{knob}" in config):
            yield overridden(config, knob, stops, daemon="STARTD", at_restart=True, is_drift=is_running)
