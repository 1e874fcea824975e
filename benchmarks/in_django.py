"""The parts of the live benchmark that run inside Django, on the database of its server."""

import html
import os
import re
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import numpy as np
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import Resolver404, URLResolver, get_resolver, resolve
from django.utils import timezone

from jobs.models import UsagePeriod
from jobs.services.usage import add_to_period, close_days
from jobs.usage.ledger import AMOUNTS, KEYS, Ledger
from poolpolicy import tasks
from poolpolicy.core.condor.ads.table import AdTable, Column
from poolpolicy.core.pool import snapshots
from poolpolicy.core.web.leases import lease
from tests.bench.waiting import wait_for

LINK = re.compile(r'(?:href|hx-get)="(/[^"#]*)')
TIMED_STEPS = ("record_usage", "run_checks")
NOT_OURS = ("/api/v1/schema/", "/api/v1/docs/")


def wait_for_first_poll() -> None:
    def finished() -> bool:
        if not snapshots.latest().taken_at:
            return False
        with lease("poll") as held:
            return held

    wait_for(finished, "the server's first poll", seconds=300, interval=1)


def poll() -> dict[str, float]:
    """CPU time includes the processes that talk to the daemons, but not the daemons."""
    earlier = snapshots.latest().taken_at
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    spent = dict.fromkeys(TIMED_STEPS, 0.0)

    def timed(name: str, step: Callable[..., object], *arguments: object) -> None:
        began = time.perf_counter()
        step(*arguments)
        spent[name] += time.perf_counter() - began

    with mock.patch.multiple(tasks, **{name: partial(timed, name, getattr(tasks, name)) for name in spent}):
        tasks.poll()
    cost = spent | {"wall": time.perf_counter() - started, "cpu": sum(os.times()[:4]) - cpu}
    stored = snapshots.latest()
    if stored.taken_at == earlier:
        raise SystemExit("The poll stored nothing.")
    return cost | {"slots": len(stored.slots), "jobs": len(stored.jobs)}


def record_a_year(sites: int = 60, users: int = 1000, rows: int = 10_000) -> dict[str, object]:
    """Each day, users run at sites that are drawn anew, so that every pair occurs within the year."""
    chance, today = np.random.default_rng(1), timezone.now().date()
    for back in range(365, 0, -1):
        user, site = np.divmod(chance.choice(sites * users, rows, replace=False), sites)
        codes = dict(zip(KEYS, (site, site % 2, site % 3, user, user % 200, user % 10, user % 30), strict=True))
        keys = {key: Column.of(key, (f"{key}{code}" for code in some.tolist())) for key, some in codes.items()}
        day, hours = today - timedelta(days=back), chance.random((rows, len(AMOUNTS))) * 100
        add_to_period(UsagePeriod(first=day, last=day), [Ledger(AdTable(rows, keys), hours)], 86400)
    close_days(today)
    stored = sum(len(period.whole) + len(period.by_place) for period in UsagePeriod.objects.iterator(31))
    return {"rows": rows, "megabytes": stored / 1e6, "first": str(today - timedelta(days=365))}


def survey() -> dict[str, object]:
    """For each plain route, and each route and filter that a page links to: a URL, and the queries of a repeat."""
    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(get_user_model().objects.get(username="admin"))
    pending = [f"/{path}" for path in _paths(get_resolver()) if not re.search(r"[<(]", path)]
    routes, seen = {}, set()
    for url in pending:
        try:
            route = re.sub(r"[$^]", "", resolve(urlsplit(url).path).route)
        except Resolver404:
            continue
        if parameters := sorted(parse_qs(urlsplit(url).query))[:1]:
            route += f"?{parameters[0]}="
        if route in seen or url in NOT_OURS:
            continue
        seen.add(route)
        if client.get(url).status_code == 200:
            with CaptureQueriesContext(connection) as queries:
                page = client.get(url).getvalue()
            routes[route] = url, len(queries)
            pending += map(html.unescape, LINK.findall(page.decode()))
    name = settings.SESSION_COOKIE_NAME
    return {"routes": routes, "cookie": f"{name}={client.cookies[name].value}"}


def _paths(resolver: URLResolver) -> Iterator[str]:
    for entry in resolver.url_patterns:
        start = str(entry.pattern).strip("^$")
        yield from (start + rest for rest in _paths(entry)) if isinstance(entry, URLResolver) else [start]
