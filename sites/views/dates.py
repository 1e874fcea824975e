"""The list of windows and downtimes, and who could run at a site on one day."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from poolpolicy.core.web.dates import DatedForm, MomentField
from poolpolicy.core.web.paging import page_of
from sites.models import Block, Site, Window
from sites.names import NameCheck
from sites.services.past_access import access_on


class DayForm(DatedForm):
    day = MomentField(is_past=True, required=False, label="Day")
    user = forms.CharField(required=False, validators=[NameCheck("account")], label="For the user")


def window_index(request: HttpRequest) -> HttpResponse:
    live, downtimes = list(Window.live()), Block.active().exclude(later=None)
    past = Window.objects.exclude(pk__in=[each.pk for each in live]).select_related("site", "tier").order_by("-ends")
    lines: list[tuple[Any, Any]] = [*((each, None) for each in live), *((None, each) for each in downtimes)]
    context = {"lines": sorted(lines, key=lambda line: (line[0] or line[1]).starts), "page": page_of(request, past, 20)}
    return render(request, "sites/windows.html", context)


def access_page(request: HttpRequest, pk: int) -> HttpResponse:
    site, form = get_object_or_404(Site.with_archived, pk=pk), DayForm(request.GET)
    context: dict[str, Any] = {"site": site, "form": form}
    if form.is_valid():
        day = timezone.localdate(form.cleaned_data["day"])
        context["periods"] = access_on(site, day, timezone.get_current_timezone(), form.cleaned_data["user"])
    return render(request, "sites/access.html", context)
