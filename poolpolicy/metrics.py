"""Prometheus metrics. They are read from the database at each scrape, so every web process gives the same ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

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
        yield _gauge("service_up", "1 if this part of the server is at work.", ("service",), up)
        yield _gauge("poll_complete", "1 if polls run and every daemon answers.", (), {(): latest.is_complete()})
        yield _gauge("poll_problems", "Problems in the pages' banner.", (), {(): len(status.problems + status.notices)})
        failing = sum(progress_of(target).state == "failing" for target in all_targets())
        yield _gauge("deliveries_failing", "Targets whose last delivery failed.", (), {(): failing})
        unresolved = Finding.objects.filter(state__in=["open", "acknowledged"])
        findings = Counter(unresolved.values_list("kind", "severity", "state"))
        yield _gauge("findings", "Findings that have not resolved.", ("kind", "severity", "state"), findings)
        waiting = Message.objects.exclude(due=None).exclude(error="").count()
        yield _gauge(
            "webhook_messages_failing", "Messages that have failed, and wait for another try.", (), {(): waiting}
        )
        # Before the first poll, a zero would claim that the pool is empty.
        if taken_at := latest.pool.taken_at:
            # After the clock has stepped back, an old poll must not look fresh.
            age = abs((timezone.now() - taken_at).total_seconds())
            yield _gauge("poll_age_seconds", "Age of the poll behind these figures.", (), {(): age})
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
    return _gauge("cores", "Every core, in one state.", ("site", "state"), cores)


def _analysis(latest: results.Results) -> Iterator[Metric]:
    capacity = latest.analysis.capacity()
    for name, meaning in [
        ("idle_cores", "Cores of free slots."),
        ("fitting_cores", "Idle cores on slots that some idle job matches, and has time to finish on."),
    ]:
        yield _gauge(name, meaning, ("site",), {(site.name,): getattr(site, name) for site in capacity.sites})
    stranded = {(site.name, cause): cores for site in capacity.sites for cause, cores in site.stranded.items()}
    yield _gauge("stranded_cores", "Idle cores that the queue would not fill.", ("site", "cause"), stranded)
    verdicts = {(verdict,): jobs for verdict, jobs in latest.analysis.verdict_counts().items()}
    yield _gauge("jobs", "Idle and held jobs.", ("verdict",), verdicts)
    yield _gauge("unplaced_jobs", "Idle jobs that the free slots have no room for.", (), {(): capacity.unplaced_jobs})
    yield _gauge("limited_jobs", "Idle jobs that a quota or limit holds back.", (), {(): capacity.limited_jobs})


def _rollout(slots: Slots) -> Iterator[Metric]:
    lines = managed_lines(list(Site.objects.select_related("tier")), slots)
    published = {line.name: line.rollout for line in lines if line.rollout and line.rollout.revision}
    nodes = {
        (site, state.replace(" ", "_")): count
        for site, rollout in published.items()
        for state, count in rollout.counts.items()
    }
    yield _gauge("rollout_nodes", "Nodes, against their site's published revision.", ("site", "state"), nodes)
    revisions = {(site,): rollout.revision for site, rollout in published.items()}
    yield _gauge("site_revision", "The published revision.", ("site",), revisions)
    pending = {(line.name,): line.pending for line in lines}
    yield _gauge("site_draft_pending", "1 if the draft differs from what is published.", ("site",), pending)


def _usage() -> Iterator[Metric]:
    rows = list(usage_report(["site"], date(2000, 1, 1)).rows)
    for amount in AMOUNTS:
        counter = CounterMetricFamily(f"poolpolicy_{amount}", "As the polls have sampled them.", labels=["site"])
        for row in rows:
            counter.add_metric([row["site"]], row[amount])
        yield counter
    windows = Window.objects.filter(ends__gt=timezone.now()).select_related("site")
    budgets = {(str(each.pk), each.site.name, unit): hours for each in windows for unit, *hours in each.budgets}
    labels = ("window", "site", "unit")
    yield _gauge(
        "window_hours_used", "By the jobs that qualify.", labels, {key: used for key, (used, _) in budgets.items()}
    )
    yield _gauge(
        "window_hours_promised", "The budget.", labels, {key: most for key, (_, most) in budgets.items() if most}
    )


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Mapping[Any, Any]) -> Metric:
    gauge = GaugeMetricFamily(f"poolpolicy_{name}", meaning, labels=labels)
    for values, number in samples.items():
        gauge.add_metric(values, float(number))
    return gauge
