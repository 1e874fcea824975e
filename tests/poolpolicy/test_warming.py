"""While a web process prepares a large pool's new poll, its readers get the one before, and are told so."""

import weakref
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.models.result import Result
from poolpolicy import warming
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import Failure, PoolReading
from poolpolicy.core.pool import polling, snapshots
from tests.jobs.ads import jobs, slot
from tests.stored import add, read, store_poll


@pytest.fixture
def warmer(db, monkeypatch):
    monkeypatch.setattr(warming, "warmer", warming.Warmer())
    monkeypatch.setattr(warming, "LARGE_POOL_ADS", 3)
    return warming.warmer


def shown(api):
    return [(reply["count"], reply["as_of"], reply["complete"]) for reply in (read(api, "slots"), read(api, "jobs"))]


def test_a_large_pool_is_shown_with_its_own_time_and_wholeness_until_the_next_poll_is_ready(api, warmer):
    store_poll([slot("a")], jobs(2), failures=(Failure("schedd", "ap2", "It is silent."),))
    warmer.catch_up()
    first = shown(api)
    store_poll([slot("a"), slot("b")], jobs(3))

    assert shown(api) == first
    assert [(count, complete) for count, _, complete in first] == [(1, False), (2, False)]
    warmer.catch_up()
    assert [(count, complete) for count, _, complete in shown(api)] == [(2, True), (3, True)]


def test_a_poll_that_lacks_a_schedd_stays_incomplete_when_the_next_has_it(api, warmer):
    for names in (["ap1", "ap2"], ["ap1"], ["ap1", "ap2"]):
        warmer.catch_up()
        store_poll([slot("a")], jobs(2 * len(names)), schedds=AdTable.from_ads({"Name": f'"{n}"'} for n in names))

    assert [(count, complete) for count, _, complete in shown(api)] == [(1, False), (2, False)]


def test_a_poll_that_is_far_behind_the_newest_is_not_called_complete(api, warmer):
    store_poll([slot("a")], jobs(2), at=timezone.now() - timedelta(hours=5))
    warmer.catch_up()
    store_poll([slot("a")], jobs(3))

    assert [(count, complete) for count, _, complete in shown(api)] == [(1, False), (2, False)]


def test_analysing_an_old_format_again_does_not_hide_a_newer_failure(api):
    store_poll([slot("a")], jobs(2), at=timezone.now() - timedelta(seconds=30))
    polling.store(PoolReading(collector="cm"), timezone.now())
    polling.note_failed_analysis(MemoryError())
    Result.objects.update(format=3)

    assert (read(api, "jobs")["count"], read(api, "jobs")["complete"]) == (2, False)


def test_a_small_pool_is_shown_at_once(api, warmer):
    store_poll([slot("a")], jobs(1))
    warmer.catch_up()
    store_poll([slot("a")], [])

    assert read(api, "jobs")["count"] == 0


def test_a_change_is_judged_by_the_newest_poll(api, warmer):
    site = add(api, "sites", name="A")
    store_poll([slot("a")], jobs(2))
    warmer.catch_up()
    snapshot, _ = store_poll([slot("a"), slot("b")], jobs(2))

    as_of = api.post("/api/v1/changes/preview/", {"sites": [site["id"]]}).json()["as_of"]
    assert as_of == snapshot.taken_at.isoformat().replace("+00:00", "Z")


def test_a_poll_that_cannot_be_prepared_does_not_leave_the_old_one_on_show(api, warmer, monkeypatch):
    store_poll([slot("a")], jobs(2))
    warmer.catch_up()
    store_poll([slot("a")], jobs(3))
    monkeypatch.setattr(warming, "_warm", lambda poll: 1 / 0)
    monkeypatch.setattr(warming, "close_old_connections", lambda: None)
    warmer.catch_up()

    assert read(api, "jobs")["count"] == 3


def test_pages_that_were_shown_do_not_keep_old_polls_in_memory(client, viewer, warmer, no_automatic_collection):
    client.force_login(viewer)
    opened = []
    for _ in range(4):
        store_poll([slot("a")], jobs(2))
        warmer.catch_up()
        assert [client.get(page).status_code for page in ("/", "/jobs/", "/slots/", "/capacity/")] == [200] * 4
        opened.append(weakref.ref(snapshots.latest().slots))
    assert [slots() is not None for slots in opened] == [False, False, True, True]
