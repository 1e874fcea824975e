"""A snapshot is freed when its last user lets go, without waiting for the garbage collector."""

import gc
import weakref

from poolpolicy.core.pool import snapshots
from sites.services.polls.current_slots import current_slots
from tests.jobs.ads import jobs, slot
from tests.stored import store_poll


def test_an_analysed_snapshot_is_freed_by_reference_counts_alone(db):
    gc.collect()
    gc.disable()
    try:
        store_poll([slot("n1"), slot("n2")], jobs(RequestMemory=10**6) + jobs(cluster=2))
        assert len(current_slots().by_site) == 1
        pool = snapshots.latest()
        references = [weakref.ref(each) for each in (pool, pool.slots, pool.jobs)]
        del pool
        snapshots.open_snapshot.cache_clear()
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()
