"""Pages come first, but never for so long that the pool's figures stand still."""

from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from poolpolicy.management.poll_priority import session_niceness
from tests.bench.waiting import wait_for
from tests.faults.watched import stopped
from tests.stored import store_poll


@pytest.mark.parametrize(("age", "niceness"), [(0, 10), (170, 10), (190, 0)])
def test_the_worker_gives_way_until_its_results_are_three_polls_old(db, settings, age, niceness):
    settings.POLL_SECONDS = 60
    store_poll(at=timezone.now() - timedelta(seconds=age))
    assert session_niceness() == niceness


def test_the_first_poll_does_not_give_way(db):
    assert session_niceness() == 0


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="This kernel does not share the CPU by session.")
def test_the_kernel_gives_the_worker_its_share_back_when_polls_stop(make_server):
    server = make_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "3"})

    def niceness():
        return int(Path(f"/proc/{server.pid_of('poll')}/autogroup").read_text().split()[-1])

    wait_for(lambda: server.api().get("capacity/")["as_of"], "the first poll")
    wait_for(lambda: niceness() == 10, "the worker to give way")
    with stopped(server.pid_of("beat")):
        wait_for(lambda: niceness() == 0, "the worker to take its share")
