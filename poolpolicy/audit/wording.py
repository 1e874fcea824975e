"""An entry's changes, worded for people."""

import json
from dataclasses import dataclass
from typing import Any

from poolpolicy.audit.models import Entry

LONGEST_LIST_SHOWN_WHOLE = 8


@dataclass(frozen=True)
class Change:
    field: str
    before: str | None
    after: str | None
    summary: str


def changes_of(entry: Entry) -> list[Change]:
    """What is created has no before, and what is deleted has no after."""
    return [
        Change(
            field=field.replace("_", " "),
            before=None if entry.action == "create" and before is None else _words(before),
            after=None if entry.action == "delete" and after is None else _words(after),
            summary=_summary(before, after),
        )
        for field, (before, after) in entry.changes.items()
    ]


def _words(value: Any) -> str:
    match value:
        case None:
            return "(not set)"
        case bool():
            return "yes" if value else "no"
        case "" | []:
            return "(empty)"
        case list():
            return ", ".join(map(_words, value))
        case dict():
            return json.dumps(value, ensure_ascii=False)
    return str(value)


def _summary(before: Any, after: Any) -> str:
    """The difference between two lists that are too long to compare by eye."""
    if not isinstance(before, list) or not isinstance(after, list):
        return ""
    if max(len(before), len(after)) <= LONGEST_LIST_SHOWN_WHOLE:
        return ""
    old, new = set(map(_words, before)), set(map(_words, after))
    parts = {"added": new - old, "removed": old - new}
    return "; ".join(f"{verb} {', '.join(sorted(items))}" for verb, items in parts.items() if items) or "reordered"
