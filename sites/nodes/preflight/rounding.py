"""The nodes' own rounding of requests, put in their slot ads under the names of its settings."""

import re

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Readings
from sites.nodes.slots import Slots, groups_of

ROUNDING_PREFIX = "MODIFY_REQUEST_EXPR_REQUEST"
MUST_ROUND = "MUST_MODIFY_REQUEST_EXPRS"
_DEFAULT = re.compile(
    r"quantize\((RequestCpus,\{1|RequestMemory,\{128|RequestDisk(-ifthenelse\(.*)?,\{(Target.DiskQuantum\?:)?1024)\}\)",
    re.IGNORECASE,
)


def with_own_rounding(slots: Slots, readings: Readings) -> Slots:
    """A pilot whose config was not read is taken to round as another of its entry does."""
    own = {config: _rounding_of(config) for reading in readings.known.values() if (config := reading.config)}
    if not any(own.values()):
        return slots
    entries = slots.ads.strings("GLIDEIN_Entry_Name")
    kin = np.where(slots.pilot, np.where(entries != "", entries, slots.site), slots.node)
    alike: dict[OwnConfig, list[Rows]] = {}
    for rows in groups_of(kin).values():
        kind = DaemonKind.PILOT if slots.pilot[rows[0]] else DaemonKind.NODE
        config = next(filter(None, (readings.config(kind, node) for node in slots.node[rows])), None)
        if config and own[config]:
            alike.setdefault(config, []).append(rows)
    ads = slots.ads
    for config, parts in alike.items():
        ads = ads.with_values(np.concatenate(parts), own[config])
    return Slots(ads, slots.directory, site=slots.site)


def _rounding_of(config: OwnConfig) -> dict[str, str]:
    trees = {name: config.tree(name) for name in config.named(rf"{ROUNDING_PREFIX}\w+")}
    texts = {
        name: tree.text for name, tree in trees.items() if tree and not _DEFAULT.fullmatch("".join(tree.text.split()))
    }
    return texts | ({} if config.is_off(MUST_ROUND) else {MUST_ROUND: "true"})
