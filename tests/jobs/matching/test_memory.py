"""A snapshot is freed when its last user lets go, without waiting for the garbage collector."""

import weakref

from poolpolicy import tasks
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.pool import polling, snapshots
from sites.services.polls.current_slots import current_slots
from tests.jobs.ads import jobs, slot
from tests.stored import store_poll


def test_an_analysed_snapshot_is_freed_by_reference_counts_alone(db, no_automatic_collection):
    store_poll([slot("n1"), slot("n2")], jobs(RequestMemory=10**6) + jobs(cluster=2))
    assert len(current_slots().by_site) == 1
    pool = snapshots.latest()
    references = [weakref.ref(each) for each in (pool, pool.slots, pool.jobs)]
    del pool
    snapshots.open_snapshot.cache_clear()
    assert [reference() for reference in references] == [None] * 3


def test_a_worker_keeps_only_its_last_two_polls(db, monkeypatch, no_automatic_collection):
    reading = PoolReading(AdTable.from_ads([slot("n1")]), AdTable.from_ads(jobs(2)), collector="cm")
    monkeypatch.setattr(polling, "read", lambda: reading)
    opened = []
    for _ in range(4):
        tasks.poll()
        opened.append(weakref.ref(snapshots.latest()))
    assert [pool() is not None for pool in opened] == [False, False, True, True]
