"""The form field that edits a site's node classes, each as a small form of its own."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from poolpolicy.core.publishing.forms import as_typed
from poolpolicy.core.web.fields import MegabytesField, MinutesField
from sites.models import Site, Tier
from sites.models.classes import MAX_GPUS, MAX_MEMORY_MB, whole_class
from sites.models.fields import NamesFormField, NamesWidget
from sites.policy.classes import MAX_CLASSES
from sites.policy.effects import Fields
from sites.policy.site import CLASS_FIELDS

TYPED_WITH_UNITS: dict[str, Any] = {
    **dict.fromkeys(["memory_mb", "disk_mb", "job_min_memory_mb", "job_max_memory_mb"], MegabytesField),
    "job_max_minutes": MinutesField,
}
_OVERRIDES = CLASS_FIELDS[1:]
_TESTS = ("min_gpus", "min_memory_mb", "hosts", "entries")


class ClassForm(forms.Form):
    name = forms.CharField(required=False)
    min_gpus = forms.IntegerField(required=False, min_value=0, max_value=MAX_GPUS, label="With at least this many GPUs")
    min_memory_mb = MegabytesField(
        required=False, min_value=0, max_value=MAX_MEMORY_MB, label="With at least this memory"
    )
    hosts = NamesFormField(kind="host pattern", required=False, widget=NamesWidget, label="With a host name like")
    entries = NamesFormField(
        kind="entry pattern", required=False, widget=NamesWidget, label="From a factory entry like"
    )
    tier = forms.CharField(required=False, widget=forms.Select)
    # The names of the other fields that it overrides.
    overridden = forms.Field(required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: Any, prefix: str, stored: Fields | None = None) -> None:
        overrides = stored["overrides"] if stored else {}
        super().__init__(data, prefix=prefix, initial=(stored or {}) | overrides | {"overridden": list(overrides)})
        self.fields |= forms.fields_for_model(Site, _OVERRIDES, field_classes=TYPED_WITH_UNITS)
        self.fields["resource_slots"].help_text = "As GLIDEIN_Resource_Slots, such as GPUs,type=main."
        self.fields["denied_users"].help_text = "These are denied as well as the site's."
        for name in ("hosts", "entries", "extra_start"):
            self.fields[name].widget.attrs["rows"] = 1
        tiers = Tier.objects.values_list("name", "name")
        self.fields["tier"].widget.choices = lambda: [("", "As the site"), *tiers]

    def test_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _TESTS]

    def used_overrides(self) -> list[forms.BoundField]:
        return [self[name] for name in _OVERRIDES if name in (self["overridden"].value() or ())]

    def other_overrides(self) -> list[forms.BoundField]:
        return [self[name] for name in _OVERRIDES if name not in (self["overridden"].value() or ())]

    def as_stored(self) -> Fields:
        """A field that is not ticked may hold anything."""
        used = [field.name for field in self.used_overrides()]
        for name in self.errors.keys() & {"name", "tier", *_TESTS, *used}:
            raise ValidationError(f"Class {self['name'].value()}, {self[name].label}: {self.errors[name][0]}")
        overrides = {name: self.cleaned_data[name] for name in used + ["tier"] * bool(self.cleaned_data["tier"])}
        return whole_class(self.cleaned_data | {"overrides": overrides})


class ClassesWidget(forms.Widget):
    """The order of the inputs that bear its own name is the order of the classes. Each holds a form's prefix."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[ClassForm]:
        prefixes = (
            prefix for prefix in dict.fromkeys(data.getlist(name)) if re.fullmatch(r"class-[0-9]{1,15}", prefix)
        )
        return [ClassForm(data, prefix) for prefix in islice(prefixes, MAX_CLASSES + 1)]

    def as_typed(self, name: str, value: list[Fields]) -> dict[str, Any]:
        typed: dict[str, Any] = {name: []}
        for form in class_forms(value):
            typed[name].append(form.prefix)
            for field in form:
                typed |= as_typed(field)
        return typed


class ClassesFormField(forms.Field):
    widget = ClassesWidget

    def to_python(self, value: Any) -> list[Fields]:
        return [form.as_stored() for form in value]


def class_forms(value: Sequence[ClassForm | Fields]) -> list[ClassForm]:
    """Takes the classes as they were typed, or as they are stored."""
    return [
        each if isinstance(each, ClassForm) else ClassForm(None, f"class-{number}", each)
        for number, each in enumerate(value)
    ]
