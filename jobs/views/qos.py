"""Today's jobs by QoS class."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from jobs.impact import JobName
from jobs.qos import classify
from poolpolicy.pool import snapshots
from poolpolicy.web.paging import LazyRows, page_of
from sites.forms import PoolForm
from sites.models import Pool


def qos_jobs(request: HttpRequest) -> HttpResponse:
    """By the draft. The QoS page shows this page's figures."""
    classified = classify(snapshots.latest(), Pool.load().policy())
    rows = classified.select(qos=request.GET.get("qos", ""), show=request.GET.get("show", ""))
    lines = LazyRows(rows, lambda row: (JobName.at(classified.queue, row), classified.verdict(row)))
    return render(request, "jobs/qos.html", {"classified": classified, "page": page_of(request, lines)})


def pool_impact(request: HttpRequest) -> HttpResponse:
    stored = Pool.load()
    pool = PoolForm(request.POST, instance=stored).candidate() if "qos_mode" in request.POST else stored
    policy = pool.policy() if pool else None
    classified = classify(snapshots.latest(), policy) if policy and policy.classes else None
    return render(request, "jobs/pool_impact.html", {"classified": classified, "policy": policy})
