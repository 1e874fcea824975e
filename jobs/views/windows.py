"""The page that adds or changes a window, beside its preview."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from jobs.services.previews import impact_on_queue
from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import PublishForm
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.units import without_thousands
from poolpolicy.core.web.dates import DatedForm, MomentField, zone_field
from poolpolicy.core.web.refusals import errors_on
from sites.models import Site, Tier, Window
from sites.services.windows import checked_window, delete_window, review_of_window, save_window


class HoursField(forms.FloatField):
    widget = forms.TextInput

    def to_python(self, value: Any) -> Any:
        return super().to_python(without_thousands(value or ""))

    def prepare_value(self, value: Any) -> Any:
        return f"{value:,}".removesuffix(".0") if isinstance(value, float) else value


class WindowForm(DatedForm):
    site = forms.ModelChoiceField(Site.objects.all(), empty_label="")
    node_class = forms.CharField(
        required=False, label="Only its class", help_text="Left empty, every node of the site."
    )
    tier = forms.ModelChoiceField(
        Tier.objects.all(), empty_label="", label="Has the tier", help_text="As it is published."
    )
    starts = MomentField(
        label="From", help_text="Such as now, Monday 8:00 or 2027-03-01. A day without a time is its start."
    )
    ends = MomentField(label="Until", after="starts", help_text="A time, or a length such as 2 weeks.")
    zone = zone_field()
    core_hours = HoursField(
        required=False, label="Or until these core-hours are used", help_text="By jobs that qualify for the tier."
    )
    gpu_hours = HoursField(required=False, label="Or these GPU-hours")


def window_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """An htmx POST only previews what is typed."""
    actor, stored = signed_in_user(request), get_object_or_404(Window, pk=pk) if pk else None
    if request.method == "POST" and stored and {"delete", "end"} & set(request.POST):
        return _end_or_delete(request, stored)
    initial = stored.as_data() | {"site": stored.site_id, "tier": stored.tier_id} if stored else request.GET.dict()
    form = WindowForm(request.POST or None, initial=initial)
    is_sent = form.is_bound and "HX-Request" not in request.headers
    publishing = PublishForm(request.POST if is_sent else None, initial={"reason": stored.reason if stored else ""})
    context: dict[str, Any] = {"form": form, "publishing": publishing, "window": stored}
    context["may_edit"] = drafts.may_edit(actor, stored.site) if stored else actor.is_coordinator
    if form.is_bound:
        require(actor, Role.COORDINATOR)
    if form.is_valid():
        with errors_on(form):
            window = checked_window(actor, stored, form.cleaned_data | {"reason": "A preview"})
            if is_sent and publishing.is_valid():
                with errors_on(publishing):
                    # An empty digest is from someone who was quicker than the preview.
                    options: dict[str, Any] = publishing.cleaned_data | {
                        "digest": publishing.cleaned_data["digest"] or None
                    }
                    saved = save_window(actor=actor, window=stored, **form.cleaned_data, **options)
                    messages.success(request, f"Published the window {saved}.")
                    return redirect("windows")
            review, at = review_of_window(window), max(window.starts, timezone.now())
            context |= vars(review) | {"typed": window, "impact": impact_on_queue(review.proposal.sites, at=at)}
    return render(request, "jobs/window.html", context)


def _end_or_delete(request: HttpRequest, window: Window) -> HttpResponse:
    window.site.authorize(actor := signed_in_user(request))
    if "delete" in request.POST:
        attempt(request, partial(delete_window, actor=actor, window=window), f"Deleted the window {window}.")
    else:
        ending = partial(save_window, actor=actor, window=window, ends=timezone.now())
        attempt(request, ending, f"Ended the window {window}. Pilots that have it in their file keep it.")
    return redirect("windows")
