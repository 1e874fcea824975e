"""The forms for sites, tiers, groups and the pool."""

from typing import Any

from django import forms

from poolpolicy.core.publishing.forms import form_of
from poolpolicy.core.web.fields import MegabytesField, MinutesField, choices_of
from sites.forms.resource_rows import ResourceRowsField
from sites.models import Group, Pool, Qos, Site, Tier
from sites.nodes.slots import Slots
from sites.rules.kinds import KINDS

STATES = ("Unclaimed", "Claimed", "Owner", "Matched", "Preempting", "Drained", "Busy", "Suspended", "Retiring")


GroupForm = form_of(Group)
NewSiteForm = form_of(Site, "name", "hosts")
SiteTierForm = form_of(Site, "tier")
QosForm = form_of(Qos, min_minutes=MinutesField, max_minutes=MinutesField)


class TierForm(form_of(Tier)):  # type: ignore[misc]
    def clean_job_attribute(self) -> str:
        # As it stands in a submit file.
        return self.cleaned_data["job_attribute"].removeprefix("+").removeprefix("MY.")


class SiteForm(form_of(Site, memory_mb=MegabytesField, disk_mb=MegabytesField)):  # type: ignore[misc]
    resource_slots = ResourceRowsField(required=False, help_text=Site._meta.get_field("resource_slots").help_text)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("cpus", "memory_mb", "disk_mb"):
            self.fields[name].widget.attrs["placeholder"] = "its own"

    def access_fields(self) -> list[forms.BoundField]:
        return [self[name] for kind in KINDS for name in kind.form_fields]

    def size_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("cpus", "memory_mb", "disk_mb", "reserved_cpus")]


class BulkTierForm(forms.Form):
    sites = forms.ModelMultipleChoiceField(Site.objects.all())
    tier = forms.ModelChoiceField(Tier.objects.all())


class PoolForm(form_of(Pool, reservation_minutes=MinutesField, default_minutes=MinutesField)):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["home_domains"].widget.everyone_label = "Any domain"


class SiteFilter(forms.Form):
    site = forms.CharField(required=False, widget=forms.Select)

    def __init__(self, data: Any, slots: Slots) -> None:
        super().__init__(data)
        self.fields["site"].widget.choices = choices_of(slots.by_site)
        self.is_valid()


class SlotFilter(SiteFilter):
    state = forms.CharField(required=False, widget=forms.Select(choices=choices_of(STATES)))
    text = forms.CharField(required=False, label="Machine, user or job")
    machine = forms.CharField(required=False, widget=forms.HiddenInput)
    user = forms.CharField(required=False, widget=forms.HiddenInput)
