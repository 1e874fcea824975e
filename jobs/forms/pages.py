"""The forms of the Jobs and Capacity pages."""

from typing import Any

from django import forms

from jobs.analysis import Analysis
from jobs.matching.supply import STANDARD_RESOURCES, Supply
from jobs.models.view import View, validate_constraint
from jobs.services.figure_jobs import FIGURES, OF_A_FIGURE, without_effect
from jobs.services.own_view import as_own_job
from jobs.services.trial import parse_attributes
from jobs.why_idle.outcome import Verdict
from poolpolicy.core.publishing.forms import form_of
from poolpolicy.core.web.dates import DatedForm, MomentField
from poolpolicy.core.web.fields import MegabytesField, MinutesField, choices_of
from sites.forms.drafts import offer_classes
from sites.names import NameCheck


class JobFilter(forms.Form):
    verdict = forms.CharField(required=False, widget=forms.Select(choices=choices_of(Verdict)))
    owner = forms.CharField(required=False)
    schedd = forms.CharField(required=False, widget=forms.Select)
    site = forms.CharField(required=False, widget=forms.Select, label="Could run at")
    job_id = forms.CharField(required=False, label="Job id")
    cause = forms.CharField(required=False, widget=forms.HiddenInput, strip=False)
    # These come with a link from a figure of the Capacity page, and say which placement it is of.
    counted = forms.ChoiceField(
        required=False,
        widget=forms.HiddenInput,
        choices=choices_of(FIGURES),
        label="Counted as",
    )
    pilots_of = forms.CharField(required=False, widget=forms.HiddenInput, label="Would take a new pilot of")
    job_constraint = forms.CharField(required=False, widget=forms.HiddenInput, label="Jobs where")
    on_site = forms.CharField(required=False, widget=forms.HiddenInput, label="Placed at")
    node_class = forms.CharField(required=False, widget=forms.HiddenInput, label="Placed on class")
    slot_constraint = forms.CharField(required=False, widget=forms.HiddenInput, label="Placed on slots where")

    def __init__(self, data: Any, analysis: Analysis) -> None:
        super().__init__(data)
        # A constraint could test for other people's names.
        for name in OF_A_FIGURE if analysis.visible is not None else without_effect(data):
            del self.fields[name]
        self.fields["schedd"].widget.choices = choices_of(
            sorted(set(analysis.queue.schedd[analysis.select()].tolist()) - {""})
        )
        self.fields["site"].widget.choices = choices_of(analysis.supply.slots.by_site)
        self.is_valid()


class CapacityFilter(forms.Form):
    site = forms.CharField(required=False, widget=forms.Select)
    node_class = forms.CharField(required=False, widget=forms.Select, label="Class")
    job_constraint = forms.CharField(required=False, validators=[validate_constraint], label="Jobs where")
    slot_constraint = forms.CharField(required=False, validators=[validate_constraint], label="Slots where")

    def __init__(self, data: Any, analysis: Analysis) -> None:
        super().__init__(data)
        self.fields["site"].widget.choices = choices_of(analysis.supply.slots.by_site)
        offer_classes(self, analysis.supply.slots)
        self.fields["job_constraint"].widget.attrs["placeholder"] = 'Owner == "simprod"'
        self.fields["slot_constraint"].widget.attrs["placeholder"] = "HasSingularity"


class NameFilter(forms.Form):
    name = forms.CharField(required=False, label="Group or user")


ViewForm = form_of(View)


class TrialForm(DatedForm):
    user = forms.CharField(validators=[NameCheck("account")])
    cpus = forms.IntegerField(label="Cores", initial=1, min_value=1, max_value=10**6)
    memory_mb = MegabytesField(label="Memory", initial=2048, min_value=1)
    disk_mb = MegabytesField(label="Disk", initial=1024, min_value=1)
    gpus = forms.IntegerField(label="GPUs", required=False, min_value=0, max_value=10**6)
    minutes = MinutesField(label="Run time", required=False, help_text="Such as 90m or 48h.")
    at = MomentField(required=False, label="As at", help_text="Left empty, now.")
    requirements = forms.CharField(required=False, validators=[validate_constraint])
    attributes = forms.CharField(
        required=False,
        max_length=20_000,
        widget=forms.Textarea({"rows": 2}),
        help_text="As in a submit file, such as +IsProduction = true, one to a line.",
    )

    def __init__(self, data: Any, supply: Supply, own: str | None = None) -> None:
        """It has a field for each custom resource of the pool. `own` is the only user whose jobs it may try."""
        super().__init__(data, initial={"user": own})
        self.own, self.fields["user"].required = own, own is None
        for name in supply.resources[len(STANDARD_RESOURCES) :]:
            field = forms.IntegerField(label=supply.spelled(name), required=False, min_value=0, max_value=10**9)
            self.fields[f"request_{name}"] = field
        self.order_fields([name for name in self.fields if name not in ("requirements", "attributes")])

    def clean(self) -> dict[str, Any]:
        super().clean()
        asked = {name: self.cleaned_data.pop(name, None) for name in self.fields if name.startswith("request_")}
        job = self.cleaned_data | {"resources": {self.fields[name].label: n for name, n in asked.items() if n}}
        return job if self.own is None or self.errors else as_own_job(job | {"user": job["user"] or self.own}, self.own)

    def clean_attributes(self) -> dict[str, str]:
        return parse_attributes(self.cleaned_data["attributes"])
