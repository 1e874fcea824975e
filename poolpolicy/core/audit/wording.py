"""An entry's changes, worded for people."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from poolpolicy.core.audit.models import Entry

LONGEST_LIST_SHOWN_WHOLE = 8
MOST_ITEMS_SHOWN = 100
# The lists in which null admits all.
WHEN_NULL = dict.fromkeys(["users", "allowed_users", "high_priority_users"], "everyone") | {
    "home_domains": "any domain"
}


@dataclass(frozen=True)
class Change:
    field: str
    before: str | None
    after: str | None
    summary: str


def by_request(entries: Iterable[Entry]) -> list[list[tuple[Entry, list[Change]]]]:
    """One request's entries stay together, even where another's came between them."""
    requests: dict[str | int, list[tuple[Entry, list[Change]]]] = {}
    for entry in entries:
        requests.setdefault(entry.request_id or entry.pk, []).append((entry, _changes_of(entry)))
    return list(requests.values())


def _changes_of(entry: Entry) -> list[Change]:
    """What is created has no before, and what is deleted has no after."""
    return [
        Change(
            field=field.replace("_", " "),
            before=None if entry.action == "create" and before is None else _value(field, before),
            after=None if entry.action == "delete" and after is None else _value(field, after),
            summary=_summary(before, after),
        )
        for field, (before, after) in entry.changes.items()
    ]


def _value(field: str, value: Any) -> str:
    if value is None and field in WHEN_NULL:
        return WHEN_NULL[field]
    return _words(value)


def _words(value: Any) -> str:
    match value:
        case None:
            return "(not set)"
        case bool():
            return "yes" if value else "no"
        case "" | []:
            return "(empty)"
        case list():
            more = len(value) - MOST_ITEMS_SHOWN
            shown = ", ".join(map(_words, value[:MOST_ITEMS_SHOWN]))
            return f"{shown} and {more:,} more (in the export)" if more > 0 else shown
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
    return "; ".join(f"{verb} {_words(sorted(items))}" for verb, items in parts.items() if items) or "reordered"
