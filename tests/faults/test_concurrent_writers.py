"""Twenty writers at once, on the real server with each database."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from tests.bench.server import Server
from tests.bench.stores import Postgres, Redis
from tests.faults.watched import WatchedSite

pytestmark = pytest.mark.slow

WRITERS = 20


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def api(request):
    with contextlib.ExitStack() as started:
        env = {"POOLPOLICY_POLL_SECONDS": "3"}
        if request.param == "postgresql":
            env["DATABASE_URL"] = started.enter_context(Postgres()).url
            env["REDIS_URL"] = started.enter_context(Redis()).url
        yield started.enter_context(Server(env=env)).api()


def all_at_once(write):
    start = threading.Barrier(WRITERS)

    def writer(number):
        start.wait()
        return write(number)

    with ThreadPoolExecutor(WRITERS) as threads:
        return list(threads.map(writer, range(WRITERS)))


def audited(api, action, kind, name):
    """Oldest first."""
    return api.get(f"audit/?action={action}&object={kind}+{name}&limit=1000")["results"][::-1]


def test_writers_who_retry_on_a_stale_etag_lose_no_update_and_no_audit_entry(api):
    route = f"groups/{api.post('groups/', name='crowd', members=[])['id']}/"
    all_have_read = threading.Barrier(WRITERS, timeout=60)

    def join(number):
        # A writer is refused only when another has succeeded, so this many tries are enough.
        for refusals in range(WRITERS):
            read = api.request("GET", route)
            if not refusals:
                all_have_read.wait()
            members = [*read.json()["members"], f"user{number}"]
            written = api.request("PATCH", route, {"members": members}, {"If-Match": read.headers["ETag"]})
            if written.status_code != 412:
                break
        assert written.status_code == 200, written.text
        return refusals

    assert all_at_once(join).count(0) == 1

    members = api.get(route)["members"]
    assert sorted(members) == sorted(f"user{number}" for number in range(WRITERS))
    changes = [entry["changes"]["members"] for entry in audited(api, "update", "group", "crowd")]
    assert [len(after) for _, after in changes] == list(range(1, WRITERS + 1))
    assert all(earlier[1] == later[0] for earlier, later in pairwise(changes))


def test_writers_of_different_fields_never_undo_each_other(api):
    site = api.post("sites/", name="Fields")
    route, fields = f"sites/{site['id']}/", ["hosts", "allowed_users", "denied_users", "never_suspend"]

    all_at_once(lambda number: api.patch(route, **{fields[number % len(fields)]: [f"name{number}"]}))

    entries, stored = audited(api, "update", "site", "Fields"), api.get(route)
    assert [len(entry["changes"]) for entry in entries] == [1] * WRITERS
    for place, field in enumerate(fields):
        changes = [entry["changes"][field] for entry in entries if field in entry["changes"]]
        befores, afters = map(list, zip(*changes, strict=True))
        assert [*befores, stored[field]] == [site[field], *afters]
        assert sorted(afters) == sorted([f"name{number}"] for number in range(place, WRITERS, len(fields)))


def test_concurrent_publishes_get_distinct_ordered_revisions_and_the_last_is_delivered(api, tmp_path):
    site = WatchedSite(api, "Busy", tmp_path)

    revisions = all_at_once(lambda number: site.deny(f"user{number}"))

    assert sorted(revisions) == list(range(2, WRITERS + 2))
    entries = audited(api, "publish", "site", "Busy")[1:]
    assert [(entry["changes"]["revision"], entry["reason"]) for entry in entries] == [
        ([revision - 1, revision], f"Not user{revisions.index(revision)}") for revision in sorted(revisions)
    ]
    assert len(audited(api, "update", "site", "Busy")) == WRITERS
    site.wait_for_delivery(max(revisions))
    assert f'"{api.get(site.route)["denied_users"][0]}"' in site.file.read_text()
