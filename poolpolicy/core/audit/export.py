"""Audit entries as files, written while they are sent."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.http import StreamingHttpResponse

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.web.csv_export import csv_response

COLUMNS = ("id", "time", "actor", "action", "object", "field", "before", "after", "reason", "request_id", "link")


def as_csv(entries: Iterable[Entry]) -> StreamingHttpResponse:
    """A row for each field that changed, so that a spreadsheet can filter on it."""
    return csv_response("audit.csv", COLUMNS, (row for entry in entries for row in _rows(entry)))


def as_json(entries: Iterable[Entry], represent: Callable[[Entry], Any]) -> StreamingHttpResponse:
    def pieces() -> Iterator[str]:
        yield "["
        for place, entry in enumerate(entries):
            yield (",\n" if place else "\n") + json.dumps(represent(entry))
        yield "\n]\n"

    headers = {"Content-Disposition": 'attachment; filename="audit.json"'}
    return StreamingHttpResponse(pieces(), content_type="application/json", headers=headers)


def _rows(entry: Entry) -> Iterator[tuple[object, ...]]:
    what = (entry.pk, entry.time.isoformat(timespec="seconds"), entry.actor, entry.action, entry.object)
    for field, values in (entry.changes or {"": (None, None)}).items():
        yield (*what, field, *map(_cell, values), entry.reason, entry.request_id, entry.link)


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
