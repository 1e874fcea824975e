"""Prometheus metrics. They are read from the database at each scrape, so every web process gives the same ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from jobs.capacity.core_states import core_states
from jobs.services import results
from jobs.services.usage_report import usage_report
from jobs.usage.ledger import AMOUNTS
from poolpolicy.core.findings.models import Finding, Message
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.web.health import SERVICES, services_down
from sites.models import Site, Window
from sites.nodes.slots import Slots
from sites.services.polls.current_slots import current_slots
from sites.services.polls.site_list import managed_lines

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Declared(NamedTuple):
    meaning: str
    labels: tuple[str, ...] = ()


# Counters end in _total, and the others are gauges.
METRICS = {
    "service_up": Declared("1 if queue, tasks, poll, beat or disk is at work.", ("service",)),
    "poll_complete": Declared("1 if polls run and every daemon answers."),
    "poll_problems": Declared("Problems in the pages' banner."),
    "deliveries_failing": Declared("Targets whose last delivery failed."),
    "findings": Declared("Findings that have not resolved.", ("kind", "severity", "state")),
    "webhook_messages_failing": Declared("Messages that have failed, and wait for another try."),
    "poll_age_seconds": Declared("Age of the poll behind the figures of cores, jobs and nodes."),
    "cores": Declared("Cores that are busy, usable, stranded or unavailable. A pair's counts once.", ("site", "state")),
    "idle_cores": Declared("Cores of free slots.", ("site",)),
    "fitting_cores": Declared("Idle cores on slots that some idle job matches, and has time to finish on.", ("site",)),
    "stranded_cores": Declared("Idle cores that the queue would not fill.", ("site", "cause")),
    "jobs": Declared("Idle and held jobs.", ("verdict",)),
    "unplaced_jobs": Declared("Idle jobs that the free slots have no room for."),
    "limited_jobs": Declared("Idle jobs that a quota or limit holds back."),
    "rollout_nodes": Declared("Nodes that are current, needs_restart, behind, drifted or gone.", ("site", "state")),
    "site_revision": Declared("The published revision.", ("site",)),
    "site_draft_pending": Declared("1 if the draft differs from what is published.", ("site",)),
    "core_hours_total": Declared("Core-hours that jobs have used, as the polls have sampled them.", ("site",)),
    "gpu_hours_total": Declared("GPU-hours that jobs have used.", ("site",)),
    "provisioned_core_hours_total": Declared("Core-hours that the slots have offered, used or not.", ("site",)),
    "window_hours_used": Declared("Hours of a window's budget that jobs have used.", ("window", "site", "unit")),
    "window_hours_promised": Declared("A window's budget.", ("window", "site", "unit")),
}


class MetricsView(APIView):
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # Only errors are JSON, so a scraper may accept text alone.
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(PoolCollector()), content_type=CONTENT_TYPE)


class PoolCollector(Collector):
    def collect(self) -> Iterable[Metric]:
        latest, status = results.latest(), current_status()
        down = services_down()
        up = {(name,): name not in down for name in SERVICES}
        yield _metric("service_up", up)
        yield _metric("poll_complete", {(): latest.is_complete()})
        yield _metric("poll_problems", {(): len(status.problems + status.notices)})
        failing = sum(progress_of(target).state == "failing" for target in all_targets())
        yield _metric("deliveries_failing", {(): failing})
        unresolved = Finding.objects.filter(state__in=["open", "acknowledged"])
        findings = Counter(unresolved.values_list("kind", "severity", "state"))
        yield _metric("findings", findings)
        waiting = Message.objects.exclude(due=None).exclude(error="").count()
        yield _metric("webhook_messages_failing", {(): waiting})
        # Before the first poll, a zero would claim that the pool is empty.
        if taken_at := latest.pool.taken_at:
            # After the clock has stepped back, an old poll must not look fresh.
            age = abs((timezone.now() - taken_at).total_seconds())
            yield _metric("poll_age_seconds", {(): age})
            yield _cores_by_state(latest)
            yield from _analysis(latest)
            yield from _rollout(current_slots())
            yield from _usage()


def _cores_by_state(latest: results.Results) -> Metric:
    states = core_states(latest.analysis)
    cores: dict[tuple[str, str], int] = {}
    for site, rows in states.slots.by_site.items():
        totals = states.totals(rows)
        named = {state: totals.pop(state) for state in ("busy", "usable", "unavailable")}
        cores |= {(site, state): count for state, count in (named | {"stranded": sum(totals.values())}).items()}
    return _metric("cores", cores)


def _analysis(latest: results.Results) -> Iterator[Metric]:
    capacity = latest.analysis.capacity()
    for name in ("idle_cores", "fitting_cores"):
        yield _metric(name, {(site.name,): getattr(site, name) for site in capacity.sites})
    stranded = {(site.name, cause): cores for site in capacity.sites for cause, cores in site.stranded.items()}
    yield _metric("stranded_cores", stranded)
    verdicts = {(verdict,): jobs for verdict, jobs in latest.analysis.verdict_counts().items()}
    yield _metric("jobs", verdicts)
    yield _metric("unplaced_jobs", {(): capacity.unplaced_jobs})
    yield _metric("limited_jobs", {(): capacity.limited_jobs})


def _rollout(slots: Slots) -> Iterator[Metric]:
    lines = managed_lines(list(Site.objects.select_related("tier")), slots)
    published = {line.name: line.rollout for line in lines if line.rollout and line.rollout.revision}
    nodes = {
        (site, state.replace(" ", "_")): count
        for site, rollout in published.items()
        for state, count in rollout.counts.items()
    }
    yield _metric("rollout_nodes", nodes)
    revisions = {(site,): rollout.revision for site, rollout in published.items()}
    yield _metric("site_revision", revisions)
    pending = {(line.name,): line.pending for line in lines}
    yield _metric("site_draft_pending", pending)


def _usage() -> Iterator[Metric]:
    rows = list(usage_report(["site"], date(2000, 1, 1)).rows)
    for amount in AMOUNTS:
        yield _metric(f"{amount}_total", {(row["site"],): row[amount] for row in rows})
    windows = Window.objects.filter(ends__gt=timezone.now()).select_related("site")
    budgets = {(str(each.pk), each.site.name, unit): hours for each in windows for unit, *hours in each.budgets}
    yield _metric("window_hours_used", {key: used for key, (used, _) in budgets.items()})
    yield _metric("window_hours_promised", {key: most for key, (_, most) in budgets.items() if most})


def _metric(name: str, samples: Mapping[Any, Any]) -> Metric:
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"poolpolicy_{name}", METRICS[name].meaning, labels=METRICS[name].labels)
    for values, number in samples.items():
        metric.add_metric(values, float(number))
    return metric
