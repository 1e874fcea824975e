"""Writing to the audit log."""

import json
from collections.abc import Mapping
from typing import Any, Protocol

from django.core.serializers.json import DjangoJSONEncoder

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.audit.request_id import current_request_id


class Actor(Protocol):
    def get_username(self) -> str: ...


def record(
    *,
    actor: Actor,
    action: str,
    kind: str,
    name: str,
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
    reason: str = "",
    link: str = "",
) -> Entry | None:
    """Log the fields that differ. Call it inside the transaction that makes the change."""
    old, new = _as_stored(before), _as_stored(after)
    changes = {field: [old.get(field), new.get(field)] for field in old | new if old.get(field) != new.get(field)}
    if action == "update" and not changes:
        return None
    return Entry.objects.create(
        actor=actor.get_username(),
        action=action,
        kind=kind,
        name=name,
        changes=changes,
        reason=reason,
        link=link,
        request_id=current_request_id.get(),
    )


def _as_stored(fields: Mapping[str, Any] | None) -> dict[str, Any]:
    """Compare values as JSON, where a tuple and a list of the same names are no change."""
    return json.loads(json.dumps(dict(fields or {}), cls=DjangoJSONEncoder))
