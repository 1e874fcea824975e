"""The form behaviour that every editable object shares."""

import copy
import json
from typing import Any, ClassVar

from django import forms

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing import drafts, revisions
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.web.errors import StaleError
from poolpolicy.core.web.refusals import errors_on


class DraftForm(forms.ModelForm):
    """Turns typed text into values. The service validates them, as it does for the API."""

    # The object as it was when the form was opened, to notice someone else's edit.
    base = forms.JSONField(widget=forms.HiddenInput, required=False)
    # The form's field for a data field, where their names differ.
    field_for: ClassVar[dict[str, str]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance._state.adding:
            self.initial["base"] = self.instance.as_data()
        self.conflict: dict[str, Any] = {}

    def _post_clean(self) -> None:
        pass

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "base"}

    def submit(self, actor: User, reason: str = "") -> Any:
        """The saved object, or None with the errors on the form."""
        self.instance.authorize(actor)
        if not self.is_valid():
            return None
        base = self.cleaned_data["base"]
        version = drafts.digest_of(base) if isinstance(base, dict) else None
        with errors_on(self):
            try:
                return drafts.save(
                    actor=actor, draft=copy.copy(self.instance), values=self.values(), version=version, reason=reason
                )
            except StaleError:
                # After a second click, the change that came between is this very one.
                current = type(self.instance)._default_manager.get(pk=self.instance.pk)
                if (candidate := self.candidate()) and candidate.as_data() == current.as_data():
                    return current
                self._show_conflict(base)
        return None

    def candidate(self) -> Any:
        """What saving would store, or None with the errors on the form."""
        if self.is_valid():
            with errors_on(self):
                drafts.apply(draft := copy.copy(self.instance), self.values())
                return draft
        return None

    def _show_conflict(self, base: dict[str, Any]) -> None:
        """Keep what this user typed, and take the other's value for each field that this user left alone."""
        if (candidate := self.candidate()) is None:
            # The old base stays, so the conflict shows once the errors are mended.
            return
        current: Draft = type(self.instance)._default_manager.get(pk=self.instance.pk)
        theirs = {name: value for name, value in current.as_data().items() if base.get(name) != value}
        mine, fresh = candidate.as_data(), type(self)(instance=current)
        data: Any = copy.copy(self.data)
        for name in theirs:
            if (field := self.field_for.get(name, name)) in self.fields and mine[name] == base.get(name):
                for key, typed in as_typed(fresh[field]).items():
                    data.setlist(key, typed if isinstance(typed, list) else [typed])
        data["base"] = json.dumps(current.as_data())
        self.data = data
        self.conflict = {
            "actor": last_editor(current),
            "changes": [(name, _shown(base.get(name)), _shown(value)) for name, value in theirs.items()],
        }


def last_editor(draft: Draft) -> str:
    entry = Entry.objects.filter(kind=draft.noun, name=str(draft), action="update").first()
    return entry.actor if entry else "Someone"


def form_of(model: type[Draft], *fields: str, **field_classes: type[forms.Field]) -> Any:
    """Returns the form of these fields of a draft, or of all its data fields."""
    return forms.modelform_factory(model, DraftForm, fields or model.data_fields, field_classes=field_classes)


class AcceptObstaclesField(forms.BooleanField):
    def __init__(self) -> None:
        super().__init__(required=False, label="Accept these obstacles, and go ahead. The audit log records that.")


class PublishForm(forms.Form):
    reason = forms.CharField(max_length=revisions.MAX_REASON, help_text="The history and the audit log keep it.")
    digest = forms.CharField(required=False)
    accept_obstacles = AcceptObstaclesField()


def as_typed(field: forms.BoundField) -> dict[str, Any]:
    """What a browser would send for the field's present value."""
    widget = field.field.widget
    if hasattr(widget, "as_typed"):
        return widget.as_typed(field.html_name, field.value())
    if getattr(widget, "allow_multiple_selected", False):
        return {field.html_name: field.value()}
    return {field.html_name: "" if field.value() is None else str(field.value())}


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
