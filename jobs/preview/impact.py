"""What a change of some sites' policy would do to the live queue: the same analysis, on the slots as they would be."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jobs.analysis import Analysis
from jobs.capacity.factories import Factories
from jobs.capacity.fit import Fit
from jobs.capacity.placement import place
from jobs.matching.matches import Matches, match_queue
from jobs.matching.queue import Queue
from jobs.matching.renewal import renewed
from jobs.matching.supply import Supply
from jobs.why_idle.charges import Charges
from jobs.why_idle.negotiation import Negotiation
from poolpolicy.core.condor.ads.table import AdTable, Mask, Rows
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import match
from poolpolicy.core.condor.matching.side import Side
from sites.layouts.changes import needs_restart
from sites.layouts.plan import NodeSize
from sites.nodes.preflight.constraints import negotiator_rules, with_rules
from sites.nodes.projection import under_blocks, under_layout, under_policy
from sites.nodes.slots import Slots
from sites.policy.site import SitePolicy
from sites.render.pilots.expressions import without_stamps
from sites.rules.kinds import access_rules

JOBS_LISTED = 100
_BEFORE, _AFTER = "before", "after"
_PIECE = re.compile(r"_[0-9]+(?=@)")


@dataclass(frozen=True)
class Change:
    """`before` is None for a site that was never published, whose slots are taken as they are."""

    before: SitePolicy | None
    after: SitePolicy
    sizes: Mapping[str, NodeSize]
    # The slots that only the draft's host patterns cover. They too are taken as they are.
    joining: Mask
    # Whether the nodes' own START is taken to be deleted afterwards. A pilot's is its provisioner's, and stays.
    without_own_start: bool = False


@dataclass(frozen=True)
class JobName:
    job_id: str
    schedd: str
    owner: str

    @classmethod
    def at(cls, queue: Queue, row: int) -> JobName:
        return cls(queue.job_id(row), queue.schedd[row], queue.owner[row])


@dataclass(frozen=True)
class Jobs:
    count: int
    users: dict[str, int]
    first: list[JobName]

    @classmethod
    def of(cls, queue: Queue, rows: Rows) -> Jobs:
        first = [JobName.at(queue, row) for row in rows[:JOBS_LISTED].tolist()]
        return cls(len(rows), dict(Counter(queue.person[rows].tolist()).most_common()), first)


@dataclass(frozen=True)
class Impact:
    slots: int
    gained: Jobs
    lost: Jobs
    stranded: Jobs
    # Running jobs that the new rules would not have admitted. They run on.
    unwelcome: Jobs
    usable_before: int
    usable_after: int
    # With new slots there is no present load to keep, so both figures are then for empty nodes.
    emptied: bool


def impact_of(
    changes: Sequence[Change], slots: Slots, analysis: Analysis, present: Matches, negotiation: Negotiation
) -> Impact:
    """`present` has the matches of the stored analysis."""
    now, queue, shape_now = present.supply.now, analysis.queue, analysis.outcome_of
    emptied = any(needs_restart(c.before, c.after, gains_nodes=bool(c.joining.any())) for c in changes)
    both = _both_ways(changes, slots, now, emptied)
    supply = Supply(_apart(with_rules(both, negotiator_rules(negotiation.configs))), now)
    rows = np.flatnonzero(queue.needs_slot)
    matches, shape_of = match_queue(queue, supply)
    matched = list(map(matches.ever, range(len(matches.shapes))))

    def runs(side: str, site: str) -> Mask:
        positions = supply.sites.get(f"{side} {site}", 0)
        return np.array([bool(found & positions) for found in matched], bool)[shape_of]

    before, after = (
        np.array([runs(side, c.after.name) for c in changes], bool).reshape(len(changes), len(rows))
        for side in (_BEFORE, _AFTER)
    )
    gained, lost = (after & ~before).any(axis=0), (before & ~after).any(axis=0)
    changed = np.isin(slots.site, [change.after.name for change in changes])
    homeless = rows[lost & ~after.any(axis=0)]
    elsewhere = ~bitsets.of(changed[present.supply.rows])
    housed = [shape for shape in np.unique(shape_now[homeless]).tolist() if present.ever(shape) & elsewhere]

    fit = Fit.of(matches, Charges.of(matches.shapes.ads, negotiation, now))
    demand = shape_of[queue.is_own[rows]], Factories.of(queue).behind[queue.is_demand]
    free_sides = np.array([name.partition(" ")[0] for name in supply.slots.site[supply.free_rows].tolist()], object)
    usable = [int(place(fit, supply, *demand, free_sides == side).usable.sum()) for side in (_BEFORE, _AFTER)]
    return Impact(
        slots=int(changed.sum()),
        gained=Jobs.of(queue, rows[gained]),
        lost=Jobs.of(queue, rows[lost]),
        stranded=Jobs.of(queue, homeless[~np.isin(shape_now[homeless], housed)]),
        unwelcome=_unwelcome(changes, slots, negotiation.running, now),
        usable_before=usable[0],
        usable_after=usable[1],
        emptied=emptied,
    )


def _both_ways(changes: Sequence[Change], slots: Slots, now: int, emptied: bool) -> Slots:
    """Each site twice, as "before NAME" and "after NAME", so that one matching serves for both."""
    tables, sites = [], []
    busy_piece = slots.dynamic & slots.claimed & slots.has_parent
    for change in changes:
        name = change.after.name
        own = slots.site == name
        parts = (
            (_BEFORE, change.before, own & ~change.joining),
            (_BEFORE, None, change.joining),
            (_AFTER, change.after, own),
        )
        for side, policy, chosen in parts:
            if not len(rows := np.flatnonzero(chosen & ~busy_piece)):
                continue
            ads = slots.ads.take(rows)
            if emptied:
                own_slots = Slots(ads, site=slots.site[rows])
                ads = under_layout(own_slots, name, policy or SitePolicy("", name), change.sizes, change.before)
                ads = renewed(ads, np.arange(len(ads)), now)
            if side == _AFTER and change.without_own_start:
                ads = ads.with_values(np.flatnonzero(~Slots(ads).pilot & ads.has("Start")), {"Start": "true"})
            tables.append(under_policy(ads, np.arange(len(ads)), policy, 0) if policy else ads)
            sites += [f"{side} {name}"] * len(ads)
    # Publishing lifts no block.
    return Slots(under_blocks(AdTable.concatenate(tables)), site=np.array(sites, object))


def _apart(both: Slots) -> Slots:
    """A node and its copy on the other side are two nodes."""
    both.node = both.site + both.node
    return both


def _unwelcome(changes: Sequence[Change], slots: Slots, running: Queue, now: int) -> Jobs:
    # A job was admitted by the partitionable slot, which has GPUs where the job's own piece of it has none.
    names = running.ads.strings("RemoteHost").tolist()
    hosts = np.array([slots.by_name.get(_PIECE.sub("", name), slots.by_name.get(name, -1)) for name in names], np.intp)
    refused = np.zeros(len(running), bool)
    for change in changes:
        rows = np.flatnonzero(np.isin(hosts, slots.of_site(change.after.name)))
        if len(rows) and (rules := access_rules(change.after)):
            own = np.arange(len(rows))
            requirements = " && ".join(f"({without_stamps(rule, change.after)})" for rule in rules)
            ads = slots.ads.take(hosts[rows]).with_values(own, {"Requirements": requirements})
            jobs = running.ads.take(rows).with_values(own, {"Requirements": "true"})
            matching = match(Side(jobs, now), Side(ads, now))
            refused[rows] = [any(r.slots >> job & 1 for r in matching.refusals(job)) for job in own.tolist()]
    return Jobs.of(running, np.flatnonzero(refused))
