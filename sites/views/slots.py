"""The slot page, for the pool and for one site."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.web.paging import LazyRows, page_of
from sites.current import current_pairs, current_slots
from sites.forms import SiteFilter, SlotFilter
from sites.models import Site


def slot_index(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk) if pk else None
    slots = current_slots()
    form = SlotFilter(request.GET, slots)
    if site:
        del form.fields["site"]
    rows = slots.select(**form.cleaned_data | ({"site": site.name} if site else {}))
    context = {"site": site, "tab": "slots", "form": form, "page": page_of(request, LazyRows(rows, slots.slot))}
    return render(
        request, "sites/slots.html", context | {"frame": "sites/frame.html" if site else "sites/slots_frame.html"}
    )


def pair_index(request: HttpRequest) -> HttpResponse:
    form = SiteFilter(request.GET, current_slots())
    context = {"tab": "pairs", "form": form, "page": page_of(request, current_pairs(**form.cleaned_data))}
    return render(request, "sites/pairs.html", context)
