"""Turning a reading of the pool into a snapshot."""

from dataclasses import replace
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Case, TextField, Value, When
from django.utils import timezone

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.daemons.client import Failure, PoolReading, read_pool
from poolpolicy.core.condor.schedds import is_own
from poolpolicy.core.pool.models import PollState, Snapshot
from poolpolicy.core.pool.sharing import share_queues
from poolpolicy.core.pool.snapshots import TABLES
from poolpolicy.core.pool.status import VANISHED_SECONDS

SNAPSHOTS_KEPT = 4
CLOCK_SLACK_SECONDS = 5
# Twice the time in which, by default, every daemon reports again.
COLLECTOR_REFILL_SECONDS = 600
_REFILLING = "has restarted, and has heard from"


def read() -> PoolReading:
    # With the embedded queue there is one poll worker, which reads the slots and all the queues at once.
    share = share_queues if settings.CELERY_BROKER_URL.startswith("redis") else None
    return read_pool(settings.COLLECTORS, timeout=settings.DAEMON_TIMEOUT_SECONDS, share=share)


def own_schedds(schedds: AdTable) -> AdTable:
    return schedds.where(schedds.column("Name").map(lambda name: is_own(string_of(name), settings.OWN_SCHEDDS), bool))


def store(reading: PoolReading, taken_at: datetime) -> Snapshot | None:
    """Without a collector there is no snapshot, and pages keep showing the last one."""
    tables = {name: getattr(reading, name).to_bytes() for name in TABLES}
    # A schedd that only flocks here may come and go.
    ours = tuple(each for each in reading.failures if each.kind != "schedd" or is_own(each.name, settings.OWN_SCHEDDS))
    reading = replace(reading, schedds=own_schedds(reading.schedds), failures=ours)
    with transaction.atomic():
        state = PollState.objects.select_for_update().first() or PollState()
        state.tried_at = timezone.now()
        state.clock_gap = state.clock_gap if reading.clock_gap is None else reading.clock_gap
        # A collector that another stood in for hides nothing.
        failures = [failure for failure in reading.failures if failure.kind != "collector" or not reading.collector]
        state.problems = [_sentence(failure) for failure in failures] + _refilling(reading, state, taken_at)
        snapshot = None
        if reading.collector:
            snapshot = Snapshot.objects.create(
                taken_at=taken_at,
                clock_gap=state.clock_gap,
                collector=reading.collector,
                problems=state.problems,
                **tables,
            )
            if state.analysed_as_of != state.as_of and not state.analysis_failure:
                state.analysis_failure = "its worker was stopped, perhaps for lack of memory"
            now = taken_at.timestamp()
            recent = {name: at for name, at in state.schedds_seen.items() if abs(now - at) < VANISHED_SECONDS}
            state.as_of, state.schedds_seen = taken_at, recent | dict.fromkeys(reading.schedds.strings("Name"), now)
            kept = list(Snapshot.objects.values_list("id", flat=True)[:SNAPSHOTS_KEPT])
            # However old it is, the last one analysed is what the pages of jobs still show.
            shown = state.analysed_as_of or taken_at
            Snapshot.objects.exclude(id__in=kept).exclude(taken_at=shown).only("id").delete()
        if not state.problems:
            state.whole_at, state.whole_collector_started = taken_at, reading.collector_started
            state.whole_slots, state.whole_schedds = len(reading.slots), len(reading.schedds)
        state.save()
    return snapshot


def has_every_slot(snapshot: Snapshot) -> bool:
    return not any(_REFILLING in problem for problem in snapshot.problems)


def note_analysed(taken_at: datetime | None) -> None:
    # An old poll is analysed again after an upgrade, which says nothing of a newer one's failure.
    failure = Case(When(as_of=taken_at, then=Value("")), default="analysis_failure", output_field=TextField())
    PollState.objects.update(analysed_as_of=taken_at, analysis_failure=failure)


def note_failed_analysis(error: Exception) -> None:
    """Only the error's kind is kept: its text may quote an ad or a query, and every viewer sees this."""
    PollState.objects.update(analysis_failure=type(error).__name__)


def _sentence(failure: Failure) -> str:
    effect = "Its jobs are missing here." if failure.kind == "schedd" else "Pages keep the last good poll, if any."
    return f"{failure.message} {effect}"


def _refilling(reading: PoolReading, state: PollState, now: datetime) -> list[str]:
    if not reading.collector or not state.whole_at:
        return []
    started: float | None = reading.collector_started and reading.collector_started - state.clock_gap
    if not started and state.whole_collector_started:
        # For its first moments, a collector lacks even its own ad.
        started = state.whole_at.timestamp()
    if not started or now.timestamp() - started > COLLECTOR_REFILL_SECONDS:
        return []
    is_same_run = reading.collector_started and reading.collector_started == state.whole_collector_started
    restarted = started >= state.whole_at.timestamp() - CLOCK_SLACK_SECONDS and not is_same_run
    if not restarted or (len(reading.slots) >= 0.9 * state.whole_slots and len(reading.schedds) >= state.whole_schedds):
        return []
    return [
        f"The collector {reading.collector} {_REFILLING} {len(reading.slots):,} of "
        f"{state.whole_slots:,} slots and {len(reading.schedds)} of {state.whole_schedds} schedds so far. "
        "The rest should report within minutes."
    ]
