"""Reading daemons' own config in the background, and keeping the last reading of each."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache

import numpy as np
from django.conf import settings
from django.db import connection, transaction
from django.db.models import Count, Max
from django.utils import timezone

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.ads.withholding import without_secrets
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.pool import snapshots
from poolpolicy.core.pool.polling import own_schedds
from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.web.background import start_on_commit
from sites.models import ConfigReading, DaemonConfig
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Reader, Reading, Readings, readers_among, readers_of
from sites.services.polls.current_slots import current_slots

PUBLISH_WAITS_SECONDS = 10
READ_SECONDS = 8
READ_AGAIN = timedelta(days=1)
# How soon a daemon that did not answer is asked again. Schedds and negotiators are few, and much rests on them.
TRY_AGAIN = {DaemonKind.NODE: timedelta(minutes=30), DaemonKind.PILOT: timedelta(minutes=30)}
TRY_POOL_AGAIN = timedelta(minutes=5)
_BATCH = 64
# A worker then returns to deliveries. The next poll, or whoever waits, starts it again.
_SHIFT_SECONDS = 50

# Takes daemons, and returns each one's settings or why it gave none.
Ask = Callable[[Sequence[Reader]], Sequence[Mapping[str, str] | str]]


def ask_daemons(readers: Sequence[Reader]) -> Sequence[Mapping[str, str] | str]:
    timeout = min(READ_SECONDS, settings.DAEMON_TIMEOUT_SECONDS)
    return daemons.read_knobs([reader.request for reader in readers], timeout=timeout)


def all_readings() -> Readings:
    return _readings(*ConfigReading.objects.aggregate(Count("pk"), Max("time")).values())


def readers_by_channel(keys: Collection[str] | None, readings: Readings) -> dict[str, list[Reader]]:
    """Returns the daemons that read the files of these sites, or of the pool. None is every channel."""
    pool, slots = snapshots.latest(), current_slots()
    found = {}
    if keys is None or POOL in keys:
        found[POOL] = readers_of(DaemonKind.NEGOTIATOR, pool.negotiators) + readers_of(
            DaemonKind.SCHEDD, own_schedds(pool.schedds)
        )
    for site in slots.directory.sites:
        if keys is None or site.key in keys:
            rows = np.union1d(slots.of_site(site.name), slots.moving_to(site.name))
            found[site.key] = readers_among(slots, rows, readings)
    return found


def negotiator_configs(negotiators: AdTable) -> list[OwnConfig | None]:
    readings = all_readings()
    return [readings.config(DaemonKind.NEGOTIATOR, name) for name in negotiators.strings("Name").tolist()]


def read_what_is_due(keys: Collection[str] | None, ask: Ask) -> None:
    """Asks each daemon that is new, has read its config anew, is of an edited site, or was last asked long ago."""
    readings, now, deadline = all_readings(), timezone.now(), time.monotonic() + _SHIFT_SECONDS
    edited = set(ConfigReading.objects.filter(is_due=True).values_list("kind", "name"))

    def is_old(reader: Reader) -> bool:
        reading = readings.of(reader)
        retry = TRY_AGAIN.get(reader.kind, TRY_POOL_AGAIN)
        return reading is not None and abs(now - reading.time) > (READ_AGAIN if reading.config else retry)

    channels = {reader: key for key, some in readers_by_channel(keys, readings).items() for reader in some}
    due = [r for r in channels if readings.lacks(r) or (r.address and ((r.kind, r.name) in edited or is_old(r)))]
    due.sort(key=lambda reader: not readings.lacks(reader))
    for start in range(0, len(due), _BATCH):
        if time.monotonic() < deadline:
            batch = due[start : start + _BATCH]
            _store(dict(zip(batch, ask(batch), strict=True)), channels, readings)
    if due and keys is None:
        with transaction.atomic():
            ConfigReading.objects.filter(time__lt=now - 2 * READ_AGAIN).delete()
            DaemonConfig.objects.filter(readings=None).delete()


def wait_for_readings(keys: Collection[str]) -> None:
    """Has a worker read what is missing for these channels, and waits up to 10 s for it."""
    deadline, asked = time.monotonic() + PUBLISH_WAITS_SECONDS, 0.0
    # A worker's readings cannot be seen from inside a transaction, and its lock must not be held meanwhile.
    while not connection.in_atomic_block and time.monotonic() < deadline and _lack_readings(keys):
        if time.monotonic() - asked > 2:
            asked = time.monotonic()
            start_on_commit("read_configs", list(keys))
        time.sleep(0.2)


def start_reading(keys: Collection[str]) -> None:
    """Has a worker read what is missing or due for these channels, and does not wait."""
    if _lack_readings(keys) or ConfigReading.objects.filter(site_key__in=keys, is_due=True).exists():
        start_on_commit("read_configs", list(keys))


def _lack_readings(keys: Collection[str]) -> bool:
    readings = all_readings()
    return any(readings.lacks(reader) for some in readers_by_channel(keys, readings).values() for reader in some)


def _store(answers: Mapping[Reader, Mapping[str, str] | str], channels: Mapping[Reader, str], old: Readings) -> None:
    configs, rows = dict[str, DaemonConfig](), []
    for reader, answer in answers.items():
        row = ConfigReading(kind=reader.kind, name=reader.name, epoch=reader.epoch, site_key=channels[reader])
        # A daemon that has not read its config anew still has the one that it last told.
        if isinstance(answer, str) and not old.lacks(reader) and (config := old.config(reader.kind, reader.name)):
            answer = config.knobs
        if isinstance(answer, str):
            row.problem = answer
        else:
            knobs = {name: without_secrets(value).replace("\0", "") for name, value in answer.items()}
            row.config = configs.setdefault(digest := digest_of(knobs), DaemonConfig(digest, knobs))
        rows.append(row)
    with transaction.atomic():
        for row in rows:
            row.time = timezone.now()
        DaemonConfig.objects.bulk_create(configs.values(), ignore_conflicts=True)
        fields = ["site_key", "epoch", "time", "config", "problem", "is_due"]
        ConfigReading.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["kind", "name"], update_fields=fields
        )


@lru_cache(maxsize=1)
def _readings(*version: object) -> Readings:
    """The arguments only key the cache."""
    rows = list(ConfigReading.objects.values_list("kind", "name", "epoch", "time", "config", "problem"))
    configs = {digest: OwnConfig(knobs) for digest, knobs in DaemonConfig.objects.values_list("digest", "knobs")}
    return Readings(
        {
            (kind, name): Reading(epoch, at, configs.get(digest), problem)
            for kind, name, epoch, at, digest, problem in rows
        }
    )
