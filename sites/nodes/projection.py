"""Slot ads as they would be under another policy."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Column, Rows
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import quote
from sites.layouts.pairs import PAIR_STAMPS, paired_layout
from sites.layouts.plan import OUR_SLOT_TYPES, NodeSize, plan, slot_attributes, wanted_resources
from sites.layouts.resources import GPUS, LayoutError
from sites.nodes.hardware import layouts_of_nodes
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.node_file import stamps_of
from sites.render.start import rule_attributes, start_with
from sites.rules.block import BLOCK_RULE
from sites.rules.kinds import site_rules
from sites.rules.rule import Rule

_NO_GPUS = {"GPUs": "0", "TotalSlotGPUs": "0", "TotalGPUs": "0", "AvailableGPUs": "{}"}
_EMPTY = {"State": '"Unclaimed"', "Activity": '"Idle"', "Requirements": "START && (WithinResourceLimits)"}


def under_policy(ads: AdTable, rows: Rows, policy: SitePolicy, revision: int) -> AdTable:
    """The same slots, with the policy's rules and stamps in place of any others of ours, blocks included."""
    rules = site_rules(policy)
    # True rather than absent, since a START that we cannot take apart may still name an old rule.
    values = {ads.columns[key].name: "true" for key in ads.columns if stamps.is_rule(key)}
    values |= dict.fromkeys([stamps.CLASS] * (stamps.CLASS in ads), '""') | stamps_of(policy, revision)
    for rule in rules:
        values |= rule_attributes(rule)
    if paired_layout(policy.layouts):
        values |= PAIR_STAMPS
    start = ads.column("Start").rewritten(rows, lambda text: start_with(own_start(text), rules))
    return ads.with_values(rows, values).with_columns([start])


def under_blocks(ads: AdTable) -> AdTable:
    """The same slots, of which those that are marked as blocked refuse every job."""
    if not len(rows := np.flatnonzero(ads.has(stamps.BLOCKED))):
        return ads
    start = ads.column("Start").rewritten(rows, lambda text: start_with(text or "true", [BLOCK_RULE]))
    return ads.with_values(rows, {BLOCK_RULE.attribute: "false"}).with_columns([start])


def under_rule(ads: AdTable, rows: Rows, rule: Rule) -> AdTable:
    """The same slots, of which these have the rule on top of any that they have under its name."""
    start = ads.column("Start").rewritten(rows, lambda text: start_with(text or "true", [rule]))
    both = ads.column(rule.attribute).rewritten(rows, lambda text: f"({text or 'true'}) && ({rule.expression})")
    return ads.with_columns([start, both])


def own_start(start: str) -> str:
    """A slot's START without our rules."""
    if start == ABSENT:
        return "true"
    try:
        clauses = syntax.conjuncts(syntax.parse(start))
    except syntax.ExpressionError:
        return start
    own = [clause.text for clause in clauses if not stamps.is_rule((syntax.reference(clause) or ("", ""))[1])]
    return start if len(own) == len(clauses) else " && ".join(f"({text})" for text in own) or "true"


def under_layout(
    slots: Slots, site: str, policy: SitePolicy, sizes: Mapping[str, NodeSize], former: SitePolicy | None = None
) -> AdTable:
    """A site's slots, other than dynamic ones, once its nodes have restarted. Pilots keep theirs.

    The resources of the `former` policy's layouts are gone, unless a node's new one has them too.
    """
    names = [
        spec.name for each in (former.layouts if former else ()) for spec in wanted_resources(each) if spec.name != GPUS
    ]
    layouts = layouts_of_nodes(policy, slots, site)
    gone = {f"{prefix}{name}".lower(): ABSENT for name in names for prefix in ("", "Total", "TotalSlot")}
    rows = slots.of_site(site)
    sources: list[int] = rows[(slots.pilot | slots.away)[rows] & ~slots.dynamic[rows]].tolist()
    changes: list[dict[str, str]] = [{}] * len(sources)
    for node, members in slots.fixed_nodes(site).items():
        layout = layouts[node]
        if planned := _planned(layout, sizes[node], int(slots.amount("SlotTypeID")[members[0]])):
            sources += [members[0]] * len(planned)
            total = {"TotalGPUs": str(sum(int(values["GPUs"]) for values in planned))}
            changes += [
                _without(gone, values) | total | {"Name": quote(f"slot{values['SlotID']}@{node}")} for values in planned
            ]
        else:
            sources += members.tolist()
            is_hidden = layout.kind == "keep" and layout.hide_gpus
            changes += [_NO_GPUS] * len(members) if is_hidden else _unhidden(slots, members, sizes[node].gpus or 0)
    ads = slots.ads.take(np.array(sources, np.intp))
    columns = []
    for name in {name for values in changes for name in values}:
        texts = zip(changes, ads.column(name).map(str, object).tolist(), strict=True)
        columns.append(Column.of(name, (values.get(name, text) for values, text in texts)))
    return ads.with_columns(columns)


def _without(gone: dict[str, str], values: dict[str, str]) -> dict[str, str]:
    kept = {name.lower() for name in values}
    return {name: text for name, text in gone.items() if name not in kept} | values


def _unhidden(slots: Slots, rows: Rows, gpus: int) -> list[dict[str, str]]:
    """Hidden GPUs go back as HTCondor deals them by default: all to a partitionable slot, else one to each in turn."""
    if not gpus or slots.amount("TotalSlotGPUs")[rows].any():
        return [{}] * len(rows)
    takers = rows[slots.partitionable[rows]][:1].tolist() or rows.tolist()
    shares = Counter(takers[number % len(takers)] for number in range(gpus))
    total = {"TotalGPUs": str(gpus)}
    return [total | (_with_gpus(slots, row, shares[row]) if row in shares else {}) for row in rows.tolist()]


def _with_gpus(slots: Slots, row: int, gpus: int) -> dict[str, str]:
    resources = quote(f"{slots.ads.strings('MachineResources')[row]} GPUs")
    return {"GPUs": str(gpus), "TotalSlotGPUs": str(gpus), "MachineResources": resources}


def _planned(layout: LayoutPolicy, size: NodeSize, present_type: int) -> list[dict[str, str]]:
    if layout.kind == "keep":
        if present_type not in OUR_SLOT_TYPES:
            return []
        # A node's own slots cannot be seen while it runs ours, so HTCondor's default stands for them.
        layout = LayoutPolicy("partitionable", resource_slots="GPUs,type=main")
    try:
        planned = plan(layout, size)
    except LayoutError:
        return []
    return [{"PartitionableSlot": ABSENT} | _EMPTY | slot_attributes(layout, slot) for slot in planned]
