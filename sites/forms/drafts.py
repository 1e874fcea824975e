"""The forms for sites, tiers, groups and the pool."""

from typing import Any

from django import forms

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import DraftForm, form_of, last_editor
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.fields import MinutesField, choices_of
from sites.forms.classes import TYPED_WITH_UNITS, ClassesFormField, ClassForm, class_forms
from sites.forms.resource_rows import ResourceRowsField
from sites.models import Group, Pool, Qos, Site, Tier
from sites.models.remit import remit_of
from sites.models.site import DESCRIPTIVE_FIELDS, SIZE_FIELDS
from sites.nodes.counted import COUNTED
from sites.nodes.slots import Slots
from sites.rules.kinds import KINDS

STATES = ("Unclaimed", "Claimed", "Owner", "Matched", "Preempting", "Drained", "Busy", "Suspended", "Retiring")


MembersForm = form_of(Group, "members")
NewSiteForm = form_of(Site, "name", "hosts")
QosForm = form_of(Qos, min_minutes=MinutesField, max_minutes=MinutesField)


class TierForm(form_of(Tier)):  # type: ignore[misc]
    def clean_job_attribute(self) -> str:
        # As it stands in a submit file.
        return self.cleaned_data["job_attribute"].removeprefix("+").removeprefix("MY.")


class SiteForm(form_of(Site, **TYPED_WITH_UNITS)):  # type: ignore[misc]
    classes = ClassesFormField(required=False, label="Node classes")
    resource_slots = ResourceRowsField(required=False, help_text=Site._meta.get_field("resource_slots").help_text)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("cpus", "memory_mb", "disk_mb"):
            self.fields[name].widget.attrs["placeholder"] = "its own"
        for name in ("extra_start", "notes"):
            self.fields[name].widget.attrs["rows"] = 2

    def folds(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Returns what most sites do not need: each title, its fields, and whether any is in use."""
        folds = {
            "Job sizes": SIZE_FIELDS,
            "Custom clause": ["extra_start"],
            "Contact, notes and labels": DESCRIPTIVE_FIELDS,
        }
        return [
            (title, [self[name] for name in names], any(self[name].value() for name in names))
            for title, names in folds.items()
        ]

    def class_forms(self) -> list[ClassForm]:
        return class_forms(self["classes"].value() or ())

    def blank_class_form(self) -> ClassForm:
        return ClassForm(None, "class-NEW")

    def access_fields(self) -> list[forms.BoundField]:
        return [self[name] for kind in KINDS for name in kind.form_fields]

    def size_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("cpus", "memory_mb", "disk_mb", "reserved_cpus")]


class LimitedSiteForm(SiteForm):
    """For a coordinator who is limited to some sites."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("name", "hosts"):
            self.fields[name].widget.attrs["readonly"] = True
            self.fields[name].help_text = "This decides which machines the site covers. Ask an admin to change it."


class TierChoiceForm(forms.Form):
    """The tier that each site's row showed comes in a field `seen-ID`."""

    sites = forms.ModelMultipleChoiceField(Site.objects.all())
    tier = forms.ModelChoiceField(Tier.objects.all())

    def submit(self, actor: User) -> None:
        """Changes all of the drafts, or none."""
        with policy_lock():
            tier = self.cleaned_data["tier"]
            sites = [drafts.reload(actor, site, None) for site in self.cleaned_data["sites"]]
            moved = [s for s in sites if s.tier != tier and self.data.get(f"seen-{s.pk}") not in (None, str(s.tier_id))]
            if moved:
                changes = "; ".join(f"{last_editor(site)} put {site} in tier {site.tier}" for site in moved)
                raise ConflictError(f"Not saved: {changes} while this list was open. Choose again to replace that.")
            for site in sites:
                drafts.save(actor=actor, draft=site, values={"tier": tier})


class ChoiceForm(forms.Form):
    sites = forms.ModelMultipleChoiceField(Site.objects.all(), required=False)
    pool = forms.BooleanField(required=False)


def group_form(actor: User, group: Group) -> type[DraftForm]:
    """Returns the form of the fields that the actor may change. Someone who may change none sees the members."""
    if not drafts.may_edit(actor, group, whole=True):
        return MembersForm
    return form_of(Group, "name", "members", *["owners"] * (remit_of(actor) is None), *["source"] * actor.is_admin)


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
    node_class = forms.CharField(required=False, widget=forms.Select, label="Class")
    state = forms.CharField(required=False, widget=forms.Select(choices=choices_of(STATES)))
    text = forms.CharField(required=False, label="Machine, user or job")
    machine = forms.CharField(required=False, widget=forms.HiddenInput)
    user = forms.CharField(required=False, widget=forms.HiddenInput)
    cores = forms.ChoiceField(required=False, widget=forms.HiddenInput, choices=choices_of(COUNTED))
    slot_constraint = forms.CharField(required=False, widget=forms.HiddenInput, label="Slots where")

    def __init__(self, data: Any, slots: Slots) -> None:
        super().__init__(data, slots)
        offer_classes(self, slots)


def offer_classes(form: forms.Form, slots: Slots) -> None:
    """A pool without classes is shown no filter for them."""
    names = {*slots.node_class.tolist(), form.data.get("node_class", "")} - {""}
    form.fields["node_class"].widget = forms.Select(choices=choices_of(sorted(names))) if names else forms.HiddenInput()
