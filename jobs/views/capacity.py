"""The Capacity page, and saved views."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from jobs.capacity.bars import segments
from jobs.capacity.figures import Capacity, SiteCapacity
from jobs.forms.pages import CapacityFilter, ViewForm
from jobs.models import View
from jobs.services import results
from jobs.services.selection import Selection, selection
from poolpolicy.core.publishing.pages import edit_page
from poolpolicy.core.web.csv_export import csv_response
from poolpolicy.core.web.refusals import errors_on
from poolpolicy.core.web.tables import wants_csv


def capacity_page(request: HttpRequest, pk: int | None = None) -> HttpResponseBase:
    view = get_object_or_404(View, pk=pk) if pk else None
    latest = results.latest()
    form = CapacityFilter(view.as_data() if view else request.GET, latest.analysis)
    context: dict[str, Any] = {"form": form, "view": view, "views": View.objects.all()}
    if form.is_valid():
        with errors_on(form):
            chosen = selection(latest, **form.cleaned_data)
            if wants_csv(request):
                return _export(chosen.capacity)
            context |= _figures(chosen) | _links(form.cleaned_data)
    return render(request, "jobs/capacity.html", context)


def demand_fragment(request: HttpRequest) -> HttpResponse:
    latest = results.latest()
    form = CapacityFilter(request.GET, latest.analysis)
    context: dict[str, Any] = {}
    if form.is_valid():
        with errors_on(form):
            chosen = selection(latest, **form.cleaned_data)
            demand = chosen.demand(latest.matches)
            queued = [int(chosen.calling_for(each.site, latest.matches).sum()) for each in demand.sites]
            sites = [(each, jobs, each.jobs - jobs) for each, jobs in zip(demand.sites, queued, strict=True)]
            context = {"demand": demand, "sites": sites} | _links(form.cleaned_data)
    return render(request, "jobs/demand.html", context)


def edit_view(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    view = get_object_or_404(View, pk=pk) if pk else View()
    return edit_page(
        request, ViewForm, view, back=reverse("capacity"), then=View.get_absolute_url, initial=request.GET.dict()
    )


def _figures(chosen: Selection) -> dict[str, Any]:
    capacity = chosen.capacity
    sites = _most_idle_first(capacity)
    return {
        "selection": chosen,
        "capacity": capacity,
        "total": segments(capacity, capacity.idle_cores),
        "sites": [(site, segments(site, sites[0].idle_cores)) for site in sites],
    }


def _most_idle_first(capacity: Capacity) -> list[SiteCapacity]:
    return sorted(capacity.sites, key=lambda site: -site.idle_cores)


def _links(filters: dict[str, str]) -> dict[str, Any]:
    """The queries by which a figure leads to its own rows."""
    given = {name: value for name, value in filters.items() if value}
    of_slots = {name: value for name, value in given.items() if name != "job_constraint"} | {"cores": "idle"}
    of_jobs = {"on_site" if name == "site" else name: value for name, value in given.items()}
    queries = {"filters": QueryDict(urlencode(given)), "slot_query": QueryDict(urlencode(of_slots))}
    return queries | {"query": urlencode(filters), "of_jobs": urlencode(of_jobs)}


def _export(capacity: Capacity) -> HttpResponseBase:
    header = [
        "site",
        "idle_cores",
        "fitting_cores",
        "usable_cores",
        *(f"stranded_{cause}" for cause in capacity.stranded),
    ]
    sites = _most_idle_first(capacity)
    rows = [(s.name, s.idle_cores, s.fitting_cores, s.usable_cores, *s.stranded.values()) for s in sites]
    return csv_response("capacity.csv", header, rows)
