"""What requests get while another connection holds the lock under which policy changes."""

import contextlib
import re
import threading
from html import unescape

import pytest
from django.db import connection

from poolpolicy.core.publishing.lock import policy_lock
from tests.stored import add, read

pytestmark = pytest.mark.django_db(transaction=True)


@contextlib.contextmanager
def lock_held_elsewhere(settings):
    taken, done = threading.Event(), threading.Event()

    def hold():
        with contextlib.closing(connection), policy_lock():
            taken.set()
            done.wait()

    settings.LOCK_SECONDS = 0.2
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA busy_timeout = 200")
    holder = threading.Thread(target=hold)
    holder.start()
    taken.wait(30)
    try:
        yield
    finally:
        done.set()
        holder.join()
        connection.close()


def test_the_api_answers_503_in_json_and_says_when_to_try_again(api, settings):
    site = add(api, "sites", name="Titan")["id"]
    writes = {"groups": {"name": "g"}, f"sites/{site}/publish": {"reason": "x"}}
    writes["blocks"] = {"site": site, "minutes": 5, "reason": "x"}
    with lock_held_elsewhere(settings):
        replies = [api.post(f"/api/v1/{route}/", fields) for route, fields in writes.items()]
        assert read(api, "sites")["count"] == 1

    assert {(reply.status_code, reply["Retry-After"], "busy" in reply.json()["detail"]) for reply in replies} == {
        (503, "10", True)
    }


def test_a_page_keeps_what_was_typed_and_sends_it_again(api, admin, client, settings):
    add(api, "groups", name="first")
    client.force_login(admin)
    with lock_held_elsewhere(settings):
        page = client.post("/policy/groups/new/", {"name": "ops", "members": "alice\nbob"})

    assert (page.status_code, page["Retry-After"]) == (503, "10")
    kept = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    client.post("/policy/groups/new/", {name: unescape(value) for name, value in kept})
    assert read(api, "groups")["results"][1]["members"] == ["alice", "bob"]


def test_a_dry_run_of_apply_needs_no_lock_and_leaves_nothing(api, settings):
    add(api, "sites", name="Titan")
    text = "format: 1\nsites:\n  Titan: {gpu_jobs_only: true}\n  New: {}\n"
    with lock_held_elsewhere(settings):
        reply = api.post("/api/v1/policy/apply/?dry_run=true", text, content_type="application/yaml")

    assert [change["action"] for change in reply.json()["changes"]] == ["create", "update"]
    assert [site["gpu_jobs_only"] for site in read(api, "sites")["results"]] == [False]
    assert list(settings.HOME.glob("rehearsal-*")) == []
