"""Storing each poll's analysis, and opening the newest one."""

from __future__ import annotations

import json
import zlib
from dataclasses import astuple
from functools import cached_property, lru_cache
from typing import Any
from uuid import UUID

import numpy as np

from jobs.analysis import Analysis, analyse_queue
from jobs.models.result import FORMAT, Result
from jobs.negotiation import Negotiation
from jobs.queue import Queue
from jobs.shapes import Shapes
from jobs.supply import Supply
from jobs.verdicts import Judge
from poolpolicy.condor.matching.clauses import Matching
from poolpolicy.condor.table import AdTable
from poolpolicy.pool import snapshots
from poolpolicy.pool.models import Snapshot
from poolpolicy.pool.snapshots import PoolAds
from poolpolicy.pool.status import current_status
from sites.blocks import with_blocks
from sites.current import directory, placed_slots
from sites.membership import Directory, KnownSite


def analyse_snapshot(token: UUID) -> Analysis:
    pool, known = snapshots.open_snapshot(token), directory()
    supply = Supply(with_blocks(placed_slots(pool, known), pool), pool.now)
    analysis, judge = analyse_queue(Queue(pool.jobs), supply, negotiation_of(pool))
    Result.objects.create(
        snapshot_id=Snapshot.objects.values_list("id", flat=True).get(token=token),
        summary=_packed({"analysis": analysis.as_data(), "directory": astuple(known)}),
        detail=_packed({"matching": judge.matching.as_data(), "shapes": judge.shapes.rows.tolist()}),
        supply=supply.ads.to_bytes(),
    )
    return analysis


def negotiation_of(pool: PoolAds) -> Negotiation:
    return Negotiation.of(pool.schedds, pool.accounting)


class Results:
    """A snapshot and its analysis. Before the first poll, those of an empty pool."""

    def __init__(self, token: UUID | None) -> None:
        if token is None:
            self.pool, self.whole = snapshots.UNREAD, False
            supply = Supply(placed_slots(self.pool, Directory()), 0)
            self.analysis, self.judge = analyse_queue(Queue(self.pool.jobs), supply, Negotiation())
            return
        self.pool = snapshots.open_snapshot(token)
        fields = ("summary", "detail", "supply", "snapshot__problems")
        summary, detail, ads, problems = Result.objects.values_list(*fields).get(snapshot__token=token)
        self.whole, self._detail, data = not problems, bytes(detail), _unpacked(summary)
        sites, attributes = data["directory"]
        known = Directory(
            tuple(KnownSite(pk, key, name, tuple(hosts)) for pk, key, name, hosts in sites), tuple(attributes)
        )
        supply = Supply(placed_slots(self.pool, known), self.pool.now, stored=AdTable.from_bytes(bytes(ads)))
        self.analysis = Analysis.from_data(data["analysis"], Queue(self.pool.jobs), supply)

    @cached_property
    def judge(self) -> Judge:
        data = _unpacked(self._detail)
        shapes = Shapes(self.analysis.queue.ads, np.array(data["shapes"], np.intp), self.pool.now)
        return Judge(shapes, self.analysis.supply, Matching.from_data(data["matching"]))

    def is_complete(self) -> bool:
        """False when a daemon was silent in this poll, or in one since."""
        return self.whole and current_status().complete


def latest() -> Results:
    return _open(Result.objects.filter(format=FORMAT).values_list("snapshot__token", flat=True).first())


@lru_cache(maxsize=1)
def _open(token: UUID | None) -> Results:
    return Results(token)


def _packed(data: Any) -> bytes:
    return zlib.compress(json.dumps(data, separators=(",", ":")).encode(), 1)


def _unpacked(data: bytes | memoryview) -> Any:
    return json.loads(zlib.decompress(data))
