"""A first poll and a large publish tell the page how far they have got."""

import pytest

from poolpolicy import tasks
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.pool import polling
from sites.services.publishing import plan
from tests.jobs.ads import jobs, slot
from tests.stored import add

# Steps are not noted within a transaction.
pytestmark = pytest.mark.django_db(transaction=True)


def test_only_the_first_poll_shows_its_step_and_only_while_it_lasts(client, admin, monkeypatch):
    def read():
        during.append("first poll is under way: reading the slots" in client.get("/jobs/").text)
        return PoolReading(AdTable.from_ads([slot("n")]), AdTable.from_ads(jobs()), collector="cm")

    during = []
    client.force_login(admin)
    monkeypatch.setattr(polling, "read", read)
    tasks.poll()
    assert "first poll" not in client.get("/jobs/").text
    tasks.poll()

    assert during == [True, False]


def test_a_large_publish_shows_its_step_to_whoever_waits_for_it(api, client, admin, viewer, monkeypatch):
    def look(files):
        for user in (admin, viewer):
            client.force_login(user)
            seen.append(client.get("/progress/").text)

    seen, sites = [], [add(api, "sites", name=f"S{number}")["id"] for number in range(20)]
    monkeypatch.setattr(plan, "check_configs", look)
    digest = api.post("/api/v1/changes/preview/", {"sites": sites}).json()["digest"]
    add(api, "changes/publish", sites=sites, digest=digest, reason="All")

    assert seen == ["Checking 40 files", ""]
