"""Lists of names, as a model field with its form field."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models

from sites.names import NameCheck
from sites.policy.names import split_names


class ListColumn(models.JSONField):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["blank"] = True
        super().__init__(*args, **kwargs)

    def deconstruct(self) -> Any:
        # Migrations need only the column.
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs

    def clone(self) -> Any:
        _, _, args, kwargs = self.deconstruct()
        return models.JSONField(*args, **kwargs)


class NamesField(ListColumn):
    """With null=True, None is everyone and [] is nobody."""

    def __init__(self, *args: Any, kind: str, limit: int, **kwargs: Any) -> None:
        self.kind, self.limit = kind, limit
        super().__init__(*args, **kwargs)

    def clean(self, value: Any, model_instance: models.Model | None) -> list[str]:
        if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
            raise ValidationError("Give a list of names.")
        names = list(dict.fromkeys(value))
        if len(names) > self.limit:
            raise ValidationError(f"The list has {len(names):,} entries; the limit is {self.limit:,}.")
        for name in names:
            NameCheck(self.kind)(name)
        return names

    def formfield(self, *args: Any, **kwargs: Any) -> forms.Field:
        label = str(self.verbose_name)
        return NamesFormField(
            kind=self.kind,
            required=False,
            label=label[0].upper() + label[1:],
            help_text=self.help_text,
            widget=UsersWidget if self.null else NamesWidget,
        )


class NamesWidget(forms.Textarea):
    def __init__(self) -> None:
        super().__init__({"rows": 2, "spellcheck": "false"})

    def format_value(self, value: Any) -> str:
        return ", ".join(value) if isinstance(value, list) else value or ""

    def as_typed(self, name: str, value: Any) -> dict[str, str]:
        return {name: self.format_value(value)}


class UsersWidget(NamesWidget):
    """Everyone, or a list. An empty box never means everyone, so removing the last name opens nothing."""

    template_name = "sites/users_widget.html"
    use_fieldset = True
    everyone_label = "Everyone"

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {
            "everyone": value is None,
            "everyone_label": self.everyone_label,
        }

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> str | None:
        return None if data.get(f"{name}_who") == "everyone" else data.get(name, "")

    def as_typed(self, name: str, value: Any) -> dict[str, str]:
        return super().as_typed(name, value) | {f"{name}_who": "everyone" if value is None else "listed"}


class NamesFormField(forms.Field):
    def __init__(self, *, kind: str, **kwargs: Any) -> None:
        self.kind = kind
        super().__init__(**kwargs)

    def to_python(self, value: str | None) -> list[str] | None:
        if value is None and isinstance(self.widget, UsersWidget):
            return None
        return split_names(value or "", self.kind)
