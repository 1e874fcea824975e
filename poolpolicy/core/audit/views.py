"""The audit page."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.audit.search import MAX_FILTER_LENGTH, find_entries, values_seen
from poolpolicy.core.audit.wording import by_request
from poolpolicy.core.web.paging import page_of


class TimeField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local"})

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        try:
            return moment.astimezone(UTC) if moment else None
        except OverflowError:
            raise forms.ValidationError(self.error_messages["invalid"]) from None


class FilterForm(forms.Form):
    search = forms.CharField(required=False, max_length=MAX_FILTER_LENGTH)
    object = forms.CharField(
        required=False, max_length=MAX_FILTER_LENGTH, widget=forms.TextInput({"placeholder": "site NAME"})
    )
    actor = forms.CharField(required=False, widget=forms.Select)
    action = forms.CharField(required=False, widget=forms.Select)
    since = TimeField(required=False, label="Since (UTC)")
    before = TimeField(required=False, label="Before (UTC)")
    request_id = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        for name in ("actor", "action"):
            values = sorted({*values_seen(name), data.get(name, "")} - {""})
            self.fields[name].widget.choices = [("", "Any"), *((value, value) for value in values)]


@require_safe
def audit_page(request: HttpRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    page = page_of(request, find_entries(**form.cleaned_data) if form.is_valid() else Entry.objects.none(), size=50)
    filters = urlencode({name: value for name, value in form.cleaned_data.items() if value})
    return render(
        request, "audit/log.html", {"form": form, "page": page, "requests": by_request(page), "query": filters}
    )
