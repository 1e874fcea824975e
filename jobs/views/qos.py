"""Today's jobs by QoS class."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from jobs.preview.impact import JobName
from jobs.preview.qos import classify
from poolpolicy.core.pool import snapshots
from poolpolicy.core.web.csv_export import csv_response
from poolpolicy.core.web.paging import LazyRows, page_of
from poolpolicy.core.web.tables import wants_csv
from sites.forms.drafts import PoolForm
from sites.models import Pool


def qos_jobs(request: HttpRequest) -> HttpResponseBase:
    """Lists the queue's jobs as the draft classifies them. The QoS page shows the same figures."""
    classified = classify(snapshots.latest(), Pool.load().policy())
    rows = classified.select(qos=request.GET.get("qos", ""), show=request.GET.get("show", ""))
    lines = LazyRows(rows, lambda row: (JobName.at(classified.queue, row), classified.verdict(row)))
    if wants_csv(request):
        cells = ((*vars(job).values(), verdict.qos, verdict.reason, verdict.message) for job, verdict in lines)
        return csv_response("qos-jobs.csv", ("job_id", "schedd", "owner", "qos", "reason", "message"), cells)
    return render(request, "jobs/qos.html", {"classified": classified, "page": page_of(request, lines)})


def pool_impact(request: HttpRequest) -> HttpResponse:
    stored = Pool.load()
    pool = PoolForm(request.POST, instance=stored).candidate() if "qos_mode" in request.POST else stored
    policy = pool.policy() if pool else None
    classified = classify(snapshots.latest(), policy) if policy and policy.classes else None
    return render(request, "jobs/pool_impact.html", {"classified": classified, "policy": policy})
