"""Storing each poll's analysis, and opening the newest one."""

from __future__ import annotations

import json
import threading
import zlib
from dataclasses import astuple
from functools import cached_property, lru_cache
from typing import Any
from uuid import UUID

import numpy as np
from django.conf import settings

from jobs.analysis import Analysis, analyse
from jobs.matching.away import away, remember
from jobs.matching.matches import Matches
from jobs.matching.queue import Queue
from jobs.matching.shapes import Shapes
from jobs.matching.supply import Supply
from jobs.models import PilotMemory
from jobs.models.result import FORMAT, Result
from jobs.services.samples import figures_of, record_sample
from jobs.why_idle.negotiation import Negotiation
from jobs.why_idle.verdicts import Judge
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.matching.clauses import Matching
from poolpolicy.core.pool import polling, snapshots
from poolpolicy.core.pool.models import Snapshot
from poolpolicy.core.pool.status import current_status, vanished_schedds
from sites.models.published_policies import all_published
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.preflight.constraints import negotiator_rules, with_rules
from sites.nodes.slots import Slots
from sites.services.polls.current_slots import directory, placed_slots
from sites.services.polls.readings import negotiator_configs
from sites.services.polls.shown_blocks import with_blocks

# So that readers who arrive together open a new result once.
_opening = threading.Lock()


def analyse_snapshot(token: UUID) -> Analysis:
    """Places the slots in sites, adds absent pilots and blocks, runs the analysis, and stores the result."""
    pool, known = snapshots.open_snapshot(token), directory()
    slots = placed_slots(pool, known)
    absent = _absent_pilots(slots, known, pool.now)
    constraints = negotiator_rules(negotiator_configs(pool.negotiators))
    supply = Supply(with_rules(with_blocks(slots.with_more(Slots(absent, known)), pool), constraints), pool.now)
    analysis, matches = analyse(Queue(pool.jobs), supply, Negotiation.of(pool))
    Result.objects.create(
        snapshot_id=Snapshot.objects.values_list("id", flat=True).get(token=token),
        summary=_packed({"analysis": analysis.as_data(), "directory": astuple(known)}),
        away=absent.to_bytes(),
        detail=_packed({"matching": matches.matching.as_data(), "shapes": matches.shapes.rows.tolist()}),
        supply=supply.ads.to_bytes(),
    )
    polling.note_analysed(pool.taken_at)
    is_whole = not Snapshot.objects.values_list("problems", flat=True).get(token=token) and not vanished_schedds()
    if is_whole and pool.taken_at:
        record_sample(figures_of(analysis), pool.taken_at)
    return analysis


def _absent_pilots(slots: Slots, known: Directory, now: int) -> AdTable:
    stored = PilotMemory.objects.first()
    earlier = AdTable.from_bytes(bytes(stored.ads)) if stored else AdTable.from_ads([])
    data = remember(slots, Slots(earlier, known), now, settings.REMEMBER_PILOTS_SECONDS).to_bytes()
    PilotMemory.objects.update_or_create(pk=1, defaults={"ads": data})
    revisions = all_published(site.key for site in known.sites)
    published = {site.name: (r.policy, r.pilots_since) for site in known.sites if (r := revisions.get(site.key))}
    return away(Slots(AdTable.from_bytes(data), known), published, now)


class Results:
    """A snapshot and its analysis. Before the first poll, those of an empty pool."""

    def __init__(self, token: UUID | None) -> None:
        if token is None:
            self.pool, self.whole, self.away = snapshots.UNREAD, False, snapshots.UNREAD.slots
            supply = Supply(placed_slots(self.pool, Directory()), 0)
            self.analysis, self.matches = analyse(Queue(self.pool.jobs), supply, Negotiation())
            return
        self.pool = snapshots.open_snapshot(token)
        fields = ("summary", "detail", "supply", "away", "snapshot__problems")
        summary, detail, ads, absent, problems = Result.objects.values_list(*fields).get(snapshot__token=token)
        self.whole, self._detail, data = not problems, bytes(detail), _unpacked(summary)
        self.away = AdTable.from_bytes(bytes(absent))
        sites, attributes = data["directory"]
        known = Directory(tuple(map(KnownSite.from_data, sites)), tuple(attributes))
        supply = Supply(self.slots(known), self.pool.now, stored=AdTable.from_bytes(bytes(ads)))
        self.analysis = Analysis.from_data(data["analysis"], Queue(self.pool.jobs), supply)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.matches)

    @cached_property
    def matches(self) -> Matches:
        data = _unpacked(self._detail)
        shapes = Shapes(self.analysis.queue.ads, np.array(data["shapes"], np.intp), self.pool.now)
        return Matches(shapes, self.analysis.supply, Matching.from_data(data["matching"]))

    def slots(self, known: Directory) -> Slots:
        """Returns the slots of the analysis, remembered pilots included, placed in these sites."""
        return placed_slots(self.pool, known).with_more(Slots(self.away, known))

    def is_complete(self) -> bool:
        """False when a daemon was silent in this poll, or in one since."""
        return self.whole and current_status().complete


def latest() -> Results:
    token = Result.objects.filter(format=FORMAT).values_list("snapshot__token", flat=True).first()
    with _opening:
        return _open(token)


@lru_cache(maxsize=1)
def _open(token: UUID | None) -> Results:
    return Results(token)


def _packed(data: Any) -> bytes:
    return zlib.compress(json.dumps(data, separators=(",", ":")).encode(), 1)


def _unpacked(data: bytes | memoryview) -> Any:
    return json.loads(zlib.decompress(data))
