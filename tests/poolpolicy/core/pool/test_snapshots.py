import re
from datetime import timedelta
from itertools import chain, repeat
from unittest import mock

import pytest
from django.db import OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from poolpolicy.core.condor.daemons.client import Failure, PoolReading
from poolpolicy.core.pool import polling
from poolpolicy.core.pool.models import PollState, Snapshot
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.web.leases import lease
from poolpolicy.core.web.models import Lease
from tests.bench.waiting import wait_for
from tests.stored import add, read, store_poll


def slot(name, **attributes):
    return {"Name": f'"{name}"', "Machine": f'"{name.split("@")[-1]}"', "State": '"Unclaimed"'} | attributes


def test_a_slot_belongs_to_its_stamp_then_its_advertised_site_then_a_host_pattern(api):
    stamped = add(api, "sites", name="Renamed")
    add(api, "sites", name="Campus", hosts=["*.CAMPUS.org"])
    store_poll(
        [
            slot("slot1@a.campus.org", PoolPolicySiteKey=f'"{stamped["key"]}"', GLIDEIN_Site='"Far"'),
            slot("slot1@b.campus.org", GLIDEIN_Site='"Far Away"'),
            slot("slot1@c.campus.org"),
            slot("slot1@d.elsewhere.org"),
        ]
    )
    sites = {row["machine"][0]: row["site"] for row in read(api, "slots")["results"]}
    assert sites == {"a": "Renamed", "b": "Far Away", "c": "Campus", "d": "(no site)"}


def test_dynamic_slots_follow_their_parent_in_number_order(api):
    names = ["slot1@m", "slot1_2@m", "slot1_10@m", "slot2@m", "slot10@m"]
    store_poll([slot(name) for name in sorted(names)])
    assert [row["name"] for row in read(api, "slots", state="unclaimed")["results"]] == names


def test_a_dead_collector_leaves_the_last_snapshot_showing(api):
    store_poll([slot("slot1@m")])
    store_poll(collector="", failures=(Failure("collector", "cm", "Collector cm is down."),))
    assert read(api, "slots")["count"] == 1
    assert "Collector cm is down" in current_status().problems[0]


def test_a_restarted_collector_is_not_taken_for_an_empty_pool(db):
    store_poll([slot(f"slot{n}@m") for n in range(10)], at=timezone.now() - timedelta(minutes=1))
    started = int(timezone.now().timestamp())
    store_poll([slot("slot1@m")], collector_started=started)
    assert "1 of 10 slots" in current_status().problems[0]
    store_poll([slot(f"slot{n}@m") for n in range(10)], collector_started=started)
    assert current_status().complete


def test_a_collector_too_new_to_list_itself_is_not_taken_for_an_empty_pool(db):
    store_poll([slot("slot1@m")], collector_started=int(timezone.now().timestamp()) - 86400)
    store_poll([], collector_started=None)
    assert "0 of 1 slots" in current_status().problems[0]


def test_analyses_that_never_end_are_reported_and_the_last_one_is_kept(api):
    store_poll([slot("slot1@m", Cpus="8")], at=timezone.now() - timedelta(hours=1))
    for _ in range(2 * polling.SNAPSHOTS_KEPT):
        polling.store(PoolReading(collector="cm"), timezone.now())

    capacity = read(api, "capacity")
    assert (capacity["idle_cores"], capacity["complete"]) == (8, False)
    assert "its worker was stopped" in current_status().problems[0]
    store_poll()
    assert read(api, "capacity")["complete"]
    assert Snapshot.objects.count() <= polling.SNAPSHOTS_KEPT + 1


def test_old_snapshots_are_dropped(db):
    for _ in range(10):
        store_poll()
    assert Snapshot.objects.count() == 4


def test_only_one_worker_at_a_time_holds_a_lease(db):
    with lease("poll") as first, lease("poll") as second:
        assert (first, second) == (True, False)
    with lease("poll") as again:
        assert again


def test_a_lease_is_still_renewed_after_a_database_error(db, monkeypatch):
    monkeypatch.setattr("poolpolicy.core.web.leases.LEASE_SECONDS", 0.04)
    taken_then_an_error = chain([1, OperationalError("gone")], repeat(1))
    with mock.patch.object(QuerySet, "update", side_effect=taken_then_an_error) as update, lease("poll"):
        wait_for(lambda: update.call_count > 2, "another renewal", seconds=10, interval=0.01)


def test_a_poll_from_before_the_clock_stepped_back_is_not_complete(api):
    store_poll([slot("slot1@m")])
    PollState.objects.update(tried_at=timezone.now() + timedelta(hours=1))

    assert not read(api, "capacity")["complete"]
    assert "clock stepped back" in current_status().problems[0]


def test_a_lease_from_before_the_clock_stepped_back_stops_nobody(db):
    Lease.objects.create(name="poll", holder="killed", until=timezone.now() + timedelta(hours=1))
    with lease("poll") as held:
        assert held


def test_a_block_lasts_as_long_by_the_pools_clock(api):
    store_poll([slot("slot1@m")], clock_gap=7200)
    add(api, "blocks", machine="m", minutes=10, reason="Disk")

    until = re.search(r"time\(\) < (\d+)", api.get("/api/v1/pool/config/?for=negotiator").text)[1]
    assert int(until) - timezone.now().timestamp() == pytest.approx(7200 + 600, abs=60)
