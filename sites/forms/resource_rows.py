"""The form field that edits resource slots as rows, or takes them as pasted text."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from poolpolicy.core.units import size
from poolpolicy.core.web.fields import MegabytesField
from sites.layouts.resources import TYPES, LayoutError, format_resource_slots, parse_resource_slots

COLUMNS = ("name", "number", "memory", "type", "disk")


@dataclass(frozen=True)
class Typed:
    """Kept as typed, so that a mistake loses nothing."""

    rows: tuple[tuple[str, ...], ...]
    pasted: str = ""

    @classmethod
    def of(cls, text: str) -> Typed:
        return cls(
            tuple(
                (
                    spec.name,
                    "" if spec.number is None else str(spec.number),
                    spec.memory if spec.memory_mb is None else size(spec.memory_mb),
                    spec.type,
                    spec.disk,
                )
                for spec in parse_resource_slots(text)
            )
        )


class ResourceRowsWidget(forms.Widget):
    template_name = "sites/resource_rows.html"
    use_fieldset = True

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        typed = value if isinstance(value, Typed) else Typed.of(value or "")
        rows = [dict(zip(COLUMNS, row, strict=True)) for row in (*typed.rows, ("",) * len(COLUMNS))]
        return {"name": name, "rows": rows, "pasted": typed.pasted, "types": TYPES}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Typed:
        rows = zip_longest(*(data.getlist(f"{name}_{column}") for column in COLUMNS), fillvalue="")
        filled = tuple(cells for row in rows if any(cells := tuple(cell.strip() for cell in row)))
        return Typed(filled, data.get(name, "").strip())

    def as_typed(self, name: str, value: str) -> dict[str, str]:
        # Text that holds no spec still replaces the rows.
        return {name: value or ";"}


class ResourceRowsField(forms.Field):
    widget = ResourceRowsWidget

    def to_python(self, value: Any) -> str:
        try:
            return format_resource_slots(parse_resource_slots(value.pasted or ";".join(map(_spec_text, value.rows))))
        except LayoutError as error:
            raise ValidationError(str(error)) from None


def _spec_text(row: tuple[str, ...]) -> str:
    name, number, memory, kind, disk = row
    # Sizes are shown with commas between thousands, which in a spec would part two values.
    if memory and "," in memory:
        memory = str(MegabytesField().to_python(memory))
    if any(mark in cell for cell in (name, number, memory, kind, disk) for mark in ",;=\n"):
        raise ValidationError(f"The row of {name or 'no name'} holds , ; or =. Give one value in each box.")
    return ",".join((name, number, memory, kind, disk))
