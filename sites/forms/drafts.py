"""The forms for sites, tiers, groups and the pool."""

from typing import Any

from django import forms

from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.web.fields import MegabytesField, MinutesField, choices_of
from sites.forms.resource_rows import ResourceRowsField
from sites.models import Group, Pool, Site, Tier
from sites.nodes.slots import Slots
from sites.rules.kinds import KINDS

STATES = ("Unclaimed", "Claimed", "Owner", "Matched", "Preempting", "Drained", "Busy", "Suspended", "Retiring")


class GroupForm(DraftForm):
    class Meta:
        model = Group
        fields = Group.data_fields


class TierForm(DraftForm):
    class Meta:
        model = Tier
        fields = Tier.data_fields

    def clean_job_attribute(self) -> str:
        # As it stands in a submit file.
        return self.cleaned_data["job_attribute"].removeprefix("+").removeprefix("MY.")


class NewSiteForm(DraftForm):
    class Meta:
        model = Site
        fields = ("name", "hosts")


class SiteForm(DraftForm):
    resource_slots = ResourceRowsField(required=False, help_text=Site._meta.get_field("resource_slots").help_text)

    class Meta:
        model = Site
        fields = Site.data_fields
        field_classes = {"memory_mb": MegabytesField, "disk_mb": MegabytesField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("cpus", "memory_mb", "disk_mb"):
            self.fields[name].widget.attrs["placeholder"] = "its own"

    def access_fields(self) -> list[forms.BoundField]:
        return [self[name] for kind in KINDS for name in kind.form_fields]

    def size_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("cpus", "memory_mb", "disk_mb", "reserved_cpus")]


class SiteTierForm(DraftForm):
    class Meta:
        model = Site
        fields = ("tier",)


class BulkTierForm(forms.Form):
    sites = forms.ModelMultipleChoiceField(Site.objects.all())
    tier = forms.ModelChoiceField(Tier.objects.all())


class PoolForm(DraftForm):
    class Meta:
        model = Pool
        fields = Pool.data_fields
        field_classes = {"reservation_minutes": MinutesField, "default_minutes": MinutesField}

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
