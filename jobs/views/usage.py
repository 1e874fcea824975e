"""The Usage page."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from jobs.services.usage_report import GROUPINGS, Report, coverage_by_day, usage_report
from jobs.usage.ledger import KEYS
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.moments import parse_moment
from poolpolicy.core.web.csv_export import csv_response
from poolpolicy.core.web.paging import page_of
from poolpolicy.core.web.refusals import errors_on
from poolpolicy.core.web.tables import wants_csv

_TITLES = {key: key.replace("node_", "").replace("_", " ").capitalize() for key in GROUPINGS} | {"vo": "VO"}
_MOST_BARS = 100


class UsageFilter(forms.Form):
    by = forms.ChoiceField(choices=_TITLES.items(), required=False)
    then = forms.ChoiceField(choices=[("", "Nothing"), *_TITLES.items()], required=False, label="Then by")
    first = forms.CharField(
        required=False, label="From (UTC day)", widget=forms.TextInput({"placeholder": "30 days ago"})
    )
    last = forms.CharField(required=False, label="To", widget=forms.TextInput({"placeholder": "today"}))

    def __init__(self, data: Any) -> None:
        """A key that a link has set is shown as a field, where it can be emptied."""
        super().__init__(data)
        self.fields |= {key: forms.CharField(required=False, label=_TITLES[key]) for key in KEYS if data.get(key)}
        self.fields |= {"owner": forms.CharField(required=False, label="Of the user")} if data.get("owner") else {}

    def clean_first(self) -> date | None:
        return _day(self.cleaned_data["first"])

    def clean_last(self) -> date | None:
        return _day(self.cleaned_data["last"])


@dataclass(frozen=True)
class Bar:
    """Its heights are percentages of the chart."""

    name: str
    used: float
    provisioned: float
    coverage: float
    used_height: float
    provisioned_height: float


@open_to_users
def usage_page(request: HttpRequest) -> HttpResponseBase:
    form, context = UsageFilter(request.GET), dict[str, Any]()
    if form.is_valid():
        with errors_on(form):
            asked = form.cleaned_data
            only = {key: asked[key] for key in (*KEYS, "owner") if asked.get(key)}
            only |= {} if (own := only_of(request)) is None else {"owner": own}
            report = usage_report(
                [asked["by"] or "site", *filter(None, [asked["then"]])], asked["first"], asked["last"], **only
            )
            if wants_csv(request):
                return csv_response("usage.csv", [*report.by, *report.amounts], (row.values() for row in report.rows))
            page = page_of(request, report.rows)
            context = {
                "report": report,
                "page": page,
                "bars": _bars(report, only),
                "titles": [_TITLES[key] for key in report.by],
            }
            context["lines"] = [
                (row, [(row[key], _narrowed(request, key, row[key])) for key in report.by], _idle(row)) for row in page
            ]
            context["idle"] = _idle(report.totals)
    return render(request, "jobs/usage.html", context | {"form": form})


def _day(text: str) -> date | None:
    try:
        return parse_moment(text, UTC, timezone.now(), is_past=True).date() if text else None
    except ValueError as error:
        raise ValidationError(str(error)) from None


def _idle(row: Mapping[str, Any]) -> float | None:
    provisioned = row.get("provisioned_core_hours")
    return max(100 - 100 * row["core_hours"] / provisioned, 0) if provisioned else None


def _narrowed(request: HttpRequest, key: str, value: str) -> str:
    """Returns the address of that row's usage, by what is most likely asked next."""
    if key not in KEYS or not value:
        return ""
    query = {name: text for name, text in request.GET.items() if name not in ("page", "then")}
    return "?" + urlencode(query | {key: value, "by": "site" if key == "user" else "user"})


def _bars(report: Report, only: Mapping[str, str]) -> list[Bar]:
    """Returns a bar for each day, or for each month of a long report."""
    last = min(report.last, timezone.now().date())
    days = [report.first + timedelta(days=number) for number in range((last - report.first).days + 1)]
    key, length = ("day", 10) if len(days) <= _MOST_BARS else ("month", 7)
    rows = {row[key]: row for row in usage_report([key], report.first, report.last, **only).rows}
    most = max((max(row["core_hours"], row.get("provisioned_core_hours", 0)) for row in rows.values()), default=0) or 1
    seen, bars = coverage_by_day(report.first, last), []
    for name, some in groupby(map(str, days), lambda day: day[:length]):
        used, provisioned = (rows.get(name, {}).get(amount, 0) for amount in ("core_hours", "provisioned_core_hours"))
        coverage = statistics.fmean(seen.get(day, 0) for day in some)
        bars.append(
            Bar(
                name, used, provisioned, 100 * coverage, round(100 * used / most, 2), round(100 * provisioned / most, 2)
            )
        )
    return bars
