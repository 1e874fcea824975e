"""Form fields that take sizes and durations as people type them."""

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from poolpolicy.core import units


class _AmountField(forms.IntegerField):
    widget = forms.TextInput
    parse: Callable[[str], int]

    def to_python(self, value: Any) -> int | None:
        if value is None or not str(value).strip():
            return None
        try:
            return self.parse(str(value))
        except ValueError as error:
            raise ValidationError(str(error)) from None


class MegabytesField(_AmountField):
    parse = staticmethod(units.parse_megabytes)

    def prepare_value(self, value: Any) -> Any:
        return units.size(value) if isinstance(value, int) else value


class MinutesField(_AmountField):
    parse = staticmethod(units.parse_minutes)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, int) or not value:
            return value
        # duration() keeps two units, which would drop the minutes of a long time.
        words = units.duration(value * 60)
        return words if units.parse_minutes(words) == value else f"{value} min"


def choices_of(names: Iterable[str]) -> list[tuple[str, str]]:
    """For a filter's select."""
    return [("", "Any"), *((name, name.replace("_", " ") if name.islower() else name) for name in names)]
