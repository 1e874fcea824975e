"""Pilots that a site has had lately, standing in for those that it can start again."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from jobs.matching.renewal import TIME_TO_LIVE
from poolpolicy.core.condor.ads.table import AdTable, Column, Mask, Rows
from poolpolicy.core.condor.classads.literals import quote
from sites.nodes.membership import NO_SITE
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.site import SitePolicy

LAST_SEEN = "PoolPolicyLastSeen"
MAX_SHAPES_OF_SITE = 20


def pilot_rows(slots: Slots) -> Rows:
    """Slots that a provisioner started, by the look of them."""
    return np.flatnonzero((slots.pilot | slots.ads.has("GLIDEIN_Site")) & ~slots.dynamic & (slots.site != NO_SITE))


def like_next_pilots(slots: Slots) -> Mask:
    """A new pilot gets the newest policy, so those of a shape with an older one say nothing of whom it will take."""
    rows = pilot_rows(slots)
    rows = rows[np.argsort(slots.revision[rows], kind="stable")]
    shapes = _shapes(slots, rows)
    newest = dict(zip(shapes, slots.revision[rows].tolist(), strict=True))
    chosen = np.zeros(len(slots), bool)
    chosen[rows] = slots.revision[rows] == [newest[shape] for shape in shapes]
    return chosen


def remember(slots: Slots, remembered: Slots, now: int, seconds: float) -> AdTable:
    """The newest pilot of each shape: those in the pool now, and those seen within `seconds`."""
    rows = pilot_rows(slots)
    rows = rows[np.lexsort([slots.amount("DaemonStartTime")[rows], slots.revision[rows]])]
    present = dict(zip(_shapes(slots, rows), rows.tolist(), strict=True))
    earlier = np.flatnonzero((now - remembered.amount(LAST_SEEN) <= seconds) & ~_reshaped(remembered, slots))
    absent = {
        shape: row
        for shape, row in zip(_shapes(remembered, earlier), earlier.tolist(), strict=True)
        if shape not in present
    }
    fresh = slots.ads.take(np.array(list(present.values()), np.intp))
    fresh = fresh.with_values(np.arange(len(fresh)), {LAST_SEEN: str(now)})
    both = AdTable.concatenate([fresh, remembered.ads.take(np.array(list(absent.values()), np.intp))])
    kept: dict[object, list[int]] = {}
    for row, shape in enumerate([*present, *absent]):
        kept.setdefault(shape[0], []).append(row)
    return both.take(np.array([row for rows in kept.values() for row in rows[:MAX_SHAPES_OF_SITE]], np.intp))


def away(remembered: Slots, published: Mapping[str, tuple[SitePolicy, int]], now: int) -> AdTable:
    """For each shape of which no pilot has its site's published policy, a pilot as it would start now."""
    revision = np.array([published[name][1] if name in published else 0 for name in remembered.site.tolist()])
    absent = remembered.amount(LAST_SEEN) < now
    rows = np.flatnonzero(absent | (remembered.pilot & (remembered.revision < revision)))
    ads, site = remembered.ads.take(rows), remembered.site[rows]
    for name in published.keys() & set(site.tolist()):
        ads = under_policy(ads, np.flatnonzero(site == name), *published[name])
    # Its clock runs on while it is away, as those of GLIDEIN_ToDie and DaemonStartTime do.
    left = ads.numbers(TIME_TO_LIVE) - (now - ads.numbers(LAST_SEEN))
    names = (quote(f"slot1@next-pilot-{row}@{name}") for row, name in enumerate(site.tolist()))
    # An expression over the pilot's age needs no such help.
    lives = zip(left.tolist(), ads.column(TIME_TO_LIVE).map(str, object).tolist(), strict=True)
    columns = [
        Column.of(TIME_TO_LIVE, (text if np.isnan(value) else f"{value:.0f}" for value, text in lives)),
        Column.of("Name", names),
    ]
    return ads.with_columns(columns).with_values(np.arange(len(ads)), {"State": quote(stamps.AWAY)})


def _reshaped(remembered: Slots, slots: Slots) -> Mask:
    """A node with no end of life that is still in the pool has the slots that it shows now, and no others."""
    nodes = set(slots.node.tolist())
    return ~remembered.pilot & np.fromiter(map(nodes.__contains__, remembered.node.tolist()), bool, len(remembered))


def _shapes(slots: Slots, rows: Rows) -> list[tuple[object, ...]]:
    columns = [
        slots.site,
        slots.amount("TotalSlotCpus"),
        slots.amount("TotalSlotMemory") // 1024,
        slots.amount("TotalSlotGPUs"),
        slots.partitionable,
        slots.node_class,
        *(slots.ads.strings(name) for name in ("GLIDEIN_Entry_Name", "OpSysAndVer", "Arch")),
    ]
    return list(zip(*(column[rows].tolist() for column in columns), strict=True))
