"""A site's node classes as its draft stores them: a list of names, tests and overrides."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import models

from sites.models.fields import ListColumn, NamesField
from sites.names import NameCheck
from sites.policy.classes import MAX_CLASSES
from sites.policy.effects import Fields
from sites.policy.site import CLASS_FIELDS, NodeTest

HOSTS = NamesField(kind="host pattern", limit=1000, default=list, help_text="Such as gpu*.example.org.")
ENTRIES = NamesField(kind="entry pattern", limit=1000, default=list, help_text="Patterns on GLIDEIN_Entry_Name.")
MAX_GPUS, MAX_MEMORY_MB = 4096, 2**27


class ClassesField(ListColumn):
    """It checks names and tests. Only the site can check the overrides."""

    def clean(self, value: Any, model_instance: models.Model | None) -> list[Fields]:
        try:
            return self._checked(value)
        except ValidationError as error:
            # Django takes only plain messages from one field.
            raise ValidationError(error.messages) from None

    def _checked(self, value: list[Fields]) -> list[Fields]:
        if len(value) > MAX_CLASSES:
            raise ValidationError(f"The site has {len(value):,} classes; the limit is {MAX_CLASSES}.")
        classes, names = list(map(whole_class, value)), set()
        for each in classes:
            if not each["name"]:
                raise ValidationError("Give each class a name.")
            NameCheck("word")(each["name"])
            with in_class(each["name"]):
                if each["name"].lower() in names:
                    raise ValidationError("Another class has that name. Letter case does not tell classes apart.")
                if node_test(each) == NodeTest():
                    raise ValidationError("Give hosts, entries, GPUs or memory to pick its nodes by.")
                each |= {"hosts": HOSTS.clean(each["hosts"], None), "entries": ENTRIES.clean(each["entries"], None)}
            names.add(each["name"].lower())
        return classes


def whole_class(given: Fields) -> Fields:
    """Returns a class with every key, in the one order in which classes are stored."""
    overrides = given.get("overrides", {})
    return {
        "name": given.get("name", ""),
        **{name: given.get(name, []) for name in ("hosts", "entries")},
        **{name: given.get(name) or None for name in ("min_gpus", "min_memory_mb")},
        "overrides": {name: overrides[name] for name in CLASS_FIELDS if name in overrides},
    }


def node_test(stored: Fields) -> NodeTest:
    return NodeTest(tuple(stored["hosts"]), tuple(stored["entries"]), stored["min_gpus"], stored["min_memory_mb"])


def with_tier_names(classes: list[Fields], rename: Callable[[str], str]) -> list[Fields]:
    """A class whose tier gets no name no longer overrides it."""

    def renamed(overrides: Fields) -> Fields:
        name = rename(overrides["tier"]) if "tier" in overrides else ""
        return {
            field: name if field == "tier" else value for field, value in overrides.items() if name or field != "tier"
        }

    return [each | {"overrides": renamed(each["overrides"])} for each in classes]


@contextmanager
def in_class(name: str) -> Iterator[None]:
    """Makes a refusal name the class, and the class's own field."""
    try:
        yield
    except ValidationError as error:
        by_field = ValidationError(error.update_error_dict({})).message_dict
        texts = [
            f"Class {name}{'' if field == NON_FIELD_ERRORS else f', {field}'}: {text}"
            for field, some in by_field.items()
            for text in some
        ]
        raise ValidationError({"classes": texts}) from None
