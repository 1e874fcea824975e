"""The audit page."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from poolpolicy.audit.models import Entry
from poolpolicy.audit.search import MAX_FILTER_LENGTH, find_entries, values_seen
from poolpolicy.audit.wording import changes_of
from poolpolicy.web.paging import page_of


class FilterForm(forms.Form):
    search = forms.CharField(required=False, max_length=MAX_FILTER_LENGTH)
    object = forms.CharField(
        required=False, max_length=MAX_FILTER_LENGTH, widget=forms.TextInput({"placeholder": "site NAME"})
    )
    actor = forms.CharField(required=False, widget=forms.Select)
    action = forms.CharField(required=False, widget=forms.Select)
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
    rows = [(entry, changes_of(entry)) for entry in page]
    return render(request, "audit/log.html", {"form": form, "page": page, "rows": rows})
