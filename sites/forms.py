"""The forms for sites, tiers, groups, targets and the pool."""

from typing import Any

from django import forms

from poolpolicy.publishing.forms import DraftForm
from poolpolicy.publishing.models import Target
from poolpolicy.web.fields import MinutesField, choices_of
from sites.models import Group, Pool, Site, Tier
from sites.slots import Slots
from sites.targets import channel_for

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
    class Meta:
        model = Site
        fields = Site.data_fields


class SiteTierForm(DraftForm):
    class Meta:
        model = Site
        fields = ("tier",)


class PoolForm(DraftForm):
    class Meta:
        model = Pool
        fields = Pool.data_fields
        field_classes = {"reservation_minutes": MinutesField}


class TargetForm(DraftForm):
    site = forms.ModelChoiceField(Site.objects.all(), required=False, empty_label="The pool", label="Policy of")
    field_order = ["site", "file"]

    class Meta:
        model = Target
        fields = tuple(name for name in Target.data_fields if name != "channel")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.setdefault("site", Site.objects.filter(key=self.instance.channel_id).first())

    def values(self) -> dict[str, Any]:
        values = super().values()
        return {"channel": channel_for(values.pop("site"), values["file"], "file")} | values


class SlotFilter(forms.Form):
    site = forms.CharField(required=False, widget=forms.Select)
    state = forms.CharField(
        required=False, widget=forms.Select(choices=choices_of(STATES))
    )
    text = forms.CharField(required=False, label="Machine, user or job")
    machine = forms.CharField(required=False, widget=forms.HiddenInput)
    user = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, slots: Slots) -> None:
        super().__init__(data)
        self.fields["site"].widget.choices = choices_of(slots.by_site)
        self.is_valid()
