"""Times in forms and in the API, and the reader's time zone."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from functools import cache
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from rest_framework import serializers

from poolpolicy.core.moments import parse_moment
from poolpolicy.core.units import parse_minutes
from poolpolicy.core.web.limits import Handler

# The page's script sets it to the browser's zone.
ZONE_COOKIE = "poolpolicy_zone"


@cache
def _zones() -> dict[str, str]:
    """Returns each zone's name, by that name and by its city, in lower case."""
    names = sorted(available_timezones())
    return {name.rpartition("/")[2].lower(): name for name in names} | {name.lower(): name for name in names}


def zone_called(name: str) -> tzinfo | None:
    found = _zones().get(name.strip().lower().replace(" ", "_"))
    return ZoneInfo(found) if found else None


def zone_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        name = "" if request.path.startswith("/api/") else unquote(request.COOKIES.get(ZONE_COOKIE, ""))
        with timezone.override(zone_called(name) if name else None):
            return get_response(request)

    return middleware


class MomentField(forms.CharField):
    """Its form must be a DatedForm, which reads it. An end may be a duration after the field `after`."""

    def __init__(self, *, is_past: bool = False, after: str = "", **options: Any) -> None:
        self.is_past, self.after = is_past, after
        super().__init__(max_length=80, **options)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, datetime):
            return value
        shown = timezone.localtime(value)
        # Only an offset tells apart the two times of an hour that comes twice.
        offset = f" {shown:%z}" * (shown.replace(fold=0).utcoffset() != shown.replace(fold=1).utcoffset())
        return f"{shown:%Y-%m-%d %H:%M:%S}".removesuffix(":00") + offset


class DatedForm(forms.Form):
    """Its times are in its field `zone` if it has one, and otherwise in the reader's zone, which their help states."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.setdefault("zone", timezone.get_current_timezone_name())
        for field in self.fields.values() if "zone" not in self.fields else ():
            if isinstance(field, MomentField):
                field.label = f"{field.label} ({timezone.get_current_timezone_name()})"

    def clean(self) -> dict[str, Any]:
        values, now = self.cleaned_data, timezone.now()
        name = values.pop("zone", "")
        if (zone := zone_called(name) if name else timezone.get_current_timezone()) is None:
            self.add_error("zone", f"“{name[:40]}” is not a time zone. Write it like Europe/Berlin, Chicago or UTC.")
            return values
        for name, field in self.fields.items():
            if isinstance(field, MomentField) and name in values:
                try:
                    values[name] = self._moment(field, values[name], zone, now) if values[name] else None
                except ValueError as error:
                    self.add_error(name, str(error))
        return values

    def _moment(self, field: MomentField, text: str, zone: tzinfo, now: datetime) -> datetime:
        if field.after and re.search("(?i)[a-z]", text):
            with suppress(ValueError):
                minutes = min(parse_minutes(text.lower().removeprefix("for ")), 10**7)
                return (self.cleaned_data.get(field.after) or now) + timedelta(minutes=minutes)
        return parse_moment(text, zone, now, is_past=field.is_past)


def zone_field() -> forms.Field:
    return forms.CharField(
        required=False, label="Time zone", help_text="Of the times above, such as Europe/Berlin or UTC."
    )


class OffsetDateTimeField(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> datetime:
        # In a query string, a plus sign that was not encoded arrives as a space.
        return super().to_internal_value(
            re.sub(r"(T\S+) (?=[0-9:]+$)", r"\1+", value) if isinstance(value, str) else value
        )

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise serializers.ValidationError(
                "Give the offset too, as in 2027-03-01T08:00:00Z or 2027-03-01T08:00:00+01:00."
            )
        if not 2000 <= value.year <= 2200:
            raise serializers.ValidationError("Give a year from 2000 to 2200.")
        return super().enforce_timezone(value)
