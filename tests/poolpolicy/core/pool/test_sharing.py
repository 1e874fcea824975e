"""The schedds of one poll, read by several workers."""

import pytest

from poolpolicy.core.condor.daemons.client import read_pool
from poolpolicy.core.pool import sharing
from poolpolicy.core.pool.models import QueueReading


@pytest.fixture(scope="module")
def pool(make_module_pool):
    pool = make_module_pool(daemons=["COLLECTOR", "SCHEDD"])
    pool.add_schedd("second")
    pool.submit("alice", count=3)
    return pool


@pytest.mark.parametrize("other_worker", ["is absent", "reads one", "reads all", "dies"])
def test_the_poll_is_whole_whatever_the_other_worker_does(db, pool, settings, monkeypatch, other_worker):
    def share(schedds):
        finish, parts = sharing.share_queues(schedds), QueueReading.objects.values_list("pk", flat=True)
        for pk in parts[: {"reads one": 1, "reads all": 2}.get(other_worker, 0)]:
            sharing.read_queue(pk)
        if other_worker == "dies":
            QueueReading.objects.update(is_taken=True)
            monkeypatch.setattr(sharing, "_GRACE_SECONDS", -settings.DAEMON_TIMEOUT_SECONDS)
        return finish

    reading = read_pool([pool.address], timeout=20, share=share)
    assert (len(reading.schedds), len(reading.jobs), reading.failures) == (2, 3, ())
    assert not QueueReading.objects.exists()
