"""The Jobs pages: the queue by cause, one job, one slot, and a job to try."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from jobs.analysis import Analysis
from jobs.capacity.slot_answer import slot_answer
from jobs.forms.pages import JobFilter, TrialForm
from jobs.services import results
from jobs.services.answers import answer_for, try_job
from jobs.services.figure_jobs import OF_A_FIGURE, jobs_of_figure
from jobs.services.own_view import analysis_for, discreet_answer, discretion_for
from jobs.services.running import running_jobs
from jobs.why_idle.outcome import Job
from jobs.why_idle.site_answers import RULE_TITLES
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.web.paging import LazyRows, page_of
from poolpolicy.core.web.refusals import errors_on
from poolpolicy.core.web.tables import export, sorted_rows, wants_csv

GROUPS_SHOWN = 50
_SHOWN_OF_JOB = ("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "Requirements")
_SHOWN_OF_SLOT = ("Start", "Rank", "Requirements", "WithinResourceLimits")


@open_to_users
def job_index(request: HttpRequest) -> HttpResponseBase:
    analysis = analysis_for(latest := results.latest(), only_of(request))
    form = JobFilter(request.GET, analysis)
    filters = {name: value for name, value in form.cleaned_data.items() if name not in OF_A_FIGURE}
    if of_figure := {name: value for name, value in form.cleaned_data.items() if value and name in OF_A_FIGURE}:
        analysis = replace(analysis, visible=np.zeros(len(analysis), bool))
        with errors_on(form):
            analysis = jobs_of_figure(latest, **of_figure)
    rows = analysis.select(**filters)
    groups = analysis.groups(rows)
    rows = sorted_rows(request, rows, _sort_columns(analysis))
    if wants_csv(request):
        return export("jobs", map(analysis.job, rows), (field.name for field in fields(Job)))
    context = {
        "form": form,
        "counts": analysis.verdict_counts(analysis.select(**filters | {"verdict": "", "cause": ""})),
        "groups": [(group, analysis.job(group.example)) for group in groups[:GROUPS_SHOWN]],
        "more_groups": max(len(groups) - GROUPS_SHOWN, 0),
        "page": page_of(request, LazyRows(rows, lambda row: (analysis.job(row), analysis.outcome(row))), 50),
    }
    return render(request, "jobs/index.html", context)


@open_to_users
def job_page(request: HttpRequest) -> HttpResponse:
    latest, own = results.latest(), only_of(request)
    analysis, job_id, schedd = (
        analysis_for(latest, own),
        request.GET.get("job_id") or "?",
        request.GET.get("schedd", ""),
    )
    if not len(rows := analysis.select(schedd=schedd, job_id=job_id)):
        for running in running_jobs(latest, own, job_id, schedd):
            return render(request, "jobs/running.html", {"job": running})
        return render(request, "jobs/gone.html", {"job_id": job_id})
    row, hide = int(rows[0]), discretion_for(latest, own)
    context = {
        "job": analysis.job(row),
        "answer": discreet_answer(answer_for(latest.analysis, latest.judge, row), hide),
        "rules": RULE_TITLES.values(),
        "ad": [(name, hide(text)) for name in _SHOWN_OF_JOB if (text := analysis.queue.ads.text(name, row))],
    }
    return render(request, "jobs/job.html", context)


def slot_page(request: HttpRequest) -> HttpResponse:
    latest = results.latest()
    analysis, slots = latest.analysis, latest.analysis.supply.slots
    if (row := slots.by_name.get(request.GET.get("name", ""))) is None:
        raise Http404
    answer = slot_answer(analysis, latest.judge, row)
    context = {
        "slot": slots.slot(row),
        "answer": answer,
        "nearest": None if answer.nearest is None else analysis.job(answer.nearest),
        "ad": [(name, text) for name in _SHOWN_OF_SLOT if (text := slots.ads.text(name, row))],
    }
    return render(request, "jobs/slot.html", context)


@open_to_users
def trial_page(request: HttpRequest) -> HttpResponse:
    latest, own, answer = results.latest(), only_of(request), None
    form = TrialForm(request.GET or None, latest.analysis.supply, own)
    if form.is_valid():
        answer = discreet_answer(try_job(latest, **form.cleaned_data), discretion_for(latest, own))
    return render(request, "jobs/trial.html", {"form": form, "answer": answer, "rules": RULE_TITLES.values()})


def _sort_columns(analysis: Analysis) -> dict[str, Callable[[], Any]]:
    queue = analysis.queue
    return {
        "job": lambda: queue.numbers("ClusterId") * 2**24 + queue.numbers("ProcId"),
        "schedd": lambda: queue.schedd,
        "owner": lambda: queue.person,
        **{name: partial(analysis.ranks_by, name) for name in ("verdict", "headline", "free_slots")},
    }
