"""Storing each poll's analysis, and opening the newest one."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict
from contextvars import ContextVar
from dataclasses import astuple
from functools import cached_property, lru_cache, partial
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist

from jobs.analysis import Analysis, analyse
from jobs.matching.away import away, remember
from jobs.matching.matches import Matches
from jobs.matching.queue import Queue
from jobs.matching.stand_ins import with_policy, without_pilots
from jobs.matching.supply import Supply
from jobs.models import PilotMemory
from jobs.models.result import FORMAT, Result
from jobs.services.samples import figures_of, record_sample
from jobs.why_idle.negotiation import Negotiation
from jobs.why_idle.verdicts import Judge
from poolpolicy.core.blobs import UnreadableError, seal, unseal
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.matching.clauses import Matching
from poolpolicy.core.condor.matching.stored_sets import pack, unpack
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.pool import polling, snapshots
from poolpolicy.core.pool.models import Snapshot
from poolpolicy.core.pool.status import current_status, vanished_schedds
from poolpolicy.core.web.steps import note_step
from sites.models import FactoryEntry
from sites.models.published_policies import all_published
from sites.nodes.entries import PilotKind, stand_ins
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.preflight.constraints import negotiator_rules, with_rules
from sites.nodes.preflight.rounding import with_own_rounding
from sites.nodes.slots import Slots
from sites.services.polls.current_slots import directory, placed_slots
from sites.services.polls.readings import all_readings, negotiator_configs
from sites.services.polls.shown_blocks import negotiated_bans, with_blocks

logger = logging.getLogger(__name__)
# So that readers who arrive together open a new result once.
_opening = threading.Lock()
# The ones that this request is answered from, while its process prepares newer ones.
pinned: ContextVar[Results | None] = ContextVar("pinned results", default=None)


def analyse_snapshot(token: UUID) -> Analysis:
    """Places the slots in sites, adds absent pilots and blocks, runs the analysis, and stores the result."""
    pool, known = snapshots.open_snapshot(token), directory()
    slots = placed_slots(pool, known)
    absent = _absent_pilots(slots, known, pool.now)
    configs = negotiator_configs(pool.negotiators)
    slots = with_blocks(with_own_rounding(slots, all_readings()).with_more(Slots(absent, known)), pool)
    supply = Supply(with_rules(slots, negotiator_rules(configs)), pool.now)
    negotiation = Negotiation(pool, configs, bans=negotiated_bans(pool.negotiators))
    analysis, matches = analyse(
        Queue(pool.jobs, own_schedds=settings.OWN_SCHEDDS), supply, negotiation, partial(note_step, "poll")
    )
    circumstances = {"directory": astuple(known), "own_schedds": settings.OWN_SCHEDDS}
    result = Result(
        snapshot_id=Snapshot.objects.values_list("id", flat=True).get(token=token),
        format=FORMAT,
        summary=seal(pack(lambda number_of: circumstances | {"analysis": analysis.as_data(number_of)})),
        away=absent.to_bytes(),
        detail=seal(pack(matches.matching.as_data)),
        supply=supply.ads.to_bytes(),
    )
    result.save()
    polling.note_analysed(pool.taken_at)
    is_whole = not pool.problems and not vanished_schedds()
    if is_whole and pool.taken_at:
        record_sample(figures_of(analysis), pool.taken_at)
    return analysis


def _absent_pilots(slots: Slots, known: Directory, now: int) -> AdTable:
    data = remember(slots, Slots(_remembered_pilots(), known), now, settings.REMEMBER_PILOTS_SECONDS).to_bytes()
    PilotMemory.objects.update_or_create(pk=1, defaults={"ads": data})
    revisions = all_published(site.key for site in known.sites)
    published = {site.name: (r.policy, r.pilots_since) for site in known.sites if (r := revisions.get(site.key))}
    remembered, kinds = Slots(AdTable.from_bytes(data), known), defaultdict[str, list[PilotKind]](list)
    tables = [away(remembered, published, now)]
    for entry in FactoryEntry.objects.select_related("site"):
        kinds[entry.site.name].append(entry.kind)
    for name in sorted(kinds.keys() & published.keys()):
        # The memory holds only so many kinds of a site, and the pool may show more.
        had = AdTable.concatenate([each.ads.where(each.pilot & (each.site == name)) for each in (remembered, slots)])
        if ads := stand_ins([(name, kind) for kind in without_pilots(kinds[name], had)], now):
            tables.append(with_policy(ads, *published[name]))
    return AdTable.concatenate(tables)


def _remembered_pilots() -> AdTable:
    if stored := PilotMemory.objects.first():
        try:
            return AdTable.from_bytes(stored.ads)
        except UnreadableError as error:
            logger.warning("The memory of pilots cannot be read, and starts afresh: %s.", error)
    return AdTable.from_ads([])


class Results:
    """A snapshot and its analysis. Before the first poll, those of an empty pool."""

    def __init__(self, token: UUID | None) -> None:
        if token is None:
            self.pool, self.away = snapshots.UNREAD, snapshots.UNREAD.slots
            supply = Supply(placed_slots(self.pool, Directory()), 0)
            self.analysis, self.matches = analyse(Queue(self.pool.jobs), supply, Negotiation())
            return
        self.pool = snapshots.open_snapshot(token)
        fields = ("summary", "detail", "supply", "away")
        summary, detail, ads, absent = Result.objects.values_list(*fields).get(snapshot__token=token)
        self._detail, (data, sets) = unseal(detail), unpack(unseal(summary))
        self.away = AdTable.from_bytes(bytes(absent))
        sites, attributes = data["directory"]
        known = Directory(tuple(map(KnownSite.from_data, sites)), tuple(attributes))
        supply = Supply(self.slots(known), self.pool.now, stored=AdTable.from_bytes(bytes(ads)))
        self.analysis = Analysis.from_data(
            data["analysis"], sets, Queue(self.pool.jobs, own_schedds=data["own_schedds"]), supply
        )

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.matches)

    @cached_property
    def matches(self) -> Matches:
        return Matches(self.analysis.fit.shapes, self.analysis.supply, Matching.from_data(*unpack(self._detail)))

    @cached_property
    def negotiation(self) -> Negotiation:
        negotiators = self.pool.negotiators
        return Negotiation(self.pool, negotiator_configs(negotiators), bans=negotiated_bans(negotiators))

    @kept_with_first_argument(2)
    def slots(self, known: Directory) -> Slots:
        """Returns the slots of the analysis, remembered pilots included, placed in these sites."""
        return placed_slots(self.pool, known).with_more(Slots(self.away, known))

    def is_complete(self) -> bool:
        """False when a daemon was silent in this poll, or in one since."""
        return current_status(self.pool).complete


def latest() -> Results:
    """Returns the newest that can be read."""
    if found := pinned.get():
        return found
    # This reads no column but the key, since SQLite goes through a row's blobs to reach what lies behind them.
    for token in Result.objects.values_list("snapshot__token", flat=True):
        try:
            with _opening:
                return _open(token)
        except (UnreadableError, ObjectDoesNotExist) as error:
            snapshots.set_aside(Result.objects.filter(snapshot__token=token).only("pk"), error)
    return _open(None)


@lru_cache(maxsize=1)
def _open(token: UUID | None) -> Results:
    if token and Result.objects.values_list("format", flat=True).get(snapshot__token=token) != FORMAT:
        analyse_snapshot(token)
    return Results(token)
