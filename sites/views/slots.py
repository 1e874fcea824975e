"""The slot page, for the pool and for one site."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from poolpolicy.core.web.paging import LazyRows, page_of
from poolpolicy.core.web.refusals import errors_on
from poolpolicy.core.web.tables import export, sorted_rows, wants_csv
from sites.forms.drafts import SiteFilter, SlotFilter
from sites.models import Site
from sites.nodes.counted import cores_of
from sites.nodes.slots import Slot, Slots
from sites.services.polls.current_slots import current_pairs, current_slots
from sites.services.polls.slot_rows import slot_rows

_FIELDS = [field.name for field in fields(Slot)]


def slot_index(request: HttpRequest, pk: int | None = None) -> HttpResponseBase:
    site = get_object_or_404(Site, pk=pk) if pk else None
    slots = current_slots()
    form = SlotFilter(request.GET, slots)
    if site:
        del form.fields["site"]
    rows = np.empty(0, np.intp)
    with errors_on(form):
        rows = slot_rows(slots, **form.cleaned_data | ({"site": site.name} if site else {}))
    rows = sorted_rows(request, rows, _sort_columns(slots))
    if wants_csv(request):
        return export("slots", map(slots.slot, rows), _FIELDS)
    context: dict[str, Any] = {"site": site, "form": form, "page": page_of(request, LazyRows(rows, slots.slot))}
    context["cores"] = cores_of(slots, rows)
    return render(
        request, "sites/slots.html", context | {"frame": "sites/frame.html" if site else "sites/slots_frame.html"}
    )


def pair_index(request: HttpRequest) -> HttpResponseBase:
    form = SiteFilter(request.GET, current_slots())
    pairs = current_pairs(**form.cleaned_data)
    if wants_csv(request):
        return export(
            "pairs", pairs, ["suspended_seconds", *(f"{half}.{f}" for half in ("low", "high") for f in _FIELDS)]
        )
    return render(request, "sites/pairs.html", {"form": form, "page": page_of(request, pairs)})


def _sort_columns(slots: Slots) -> dict[str, Callable[[], Any]]:
    return {
        "state": lambda: slots.ads.strings("State") + slots.ads.strings("Activity"),
        "user": lambda: slots.ads.strings("RemoteUser"),
        **{name: partial(slots.amount, name) for name in ("cpus", "memory", "gpus")},
    }
