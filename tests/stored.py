"""Short ways to put policy and snapshots in the test database."""

from datetime import timedelta

from django.utils import timezone

from jobs.services.checks import run_checks
from jobs.services.results import analyse_snapshot
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.pool import polling


def add(api, route, **fields):
    response = api.post(f"/api/v1/{route}/", fields)
    assert response.status_code == 201, response.content
    return response.json()


def change(api, route, **fields):
    response = api.patch(f"/api/v1/{route}/", fields)
    assert response.status_code == 200, response.content
    return response.json()


def read(api, route, **query):
    response = api.get(f"/api/v1/{route}/", query)
    assert response.status_code == 200, response.content
    return response.json()


def publish(api, site, reason="test"):
    return add(api, f"sites/{site['id']}/publish", reason=reason)["revision"]


def store_poll(slots=(), jobs=(), at=None, **reading):
    tables = {"slots": AdTable.from_ads(slots), "jobs": AdTable.from_ads(jobs)}
    if snapshot := polling.store(PoolReading(**{"collector": "cm"} | tables | reading), at or timezone.now()):
        return snapshot, analyse_snapshot(snapshot.token)
    return None, None


def check_poll(*arguments, **options):
    run_checks(*store_poll(*arguments, **options))


def later(hours):
    return (timezone.now() + timedelta(hours=hours)).replace(microsecond=0).isoformat()
