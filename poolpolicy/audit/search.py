"""Finding audit entries, for the page and the API alike."""

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat, Trim

from poolpolicy.audit.models import Entry

MAX_FILTER_LENGTH = 400


def find_entries(
    *, actor: str = "", action: str = "", object: str = "", request_id: str = "", search: str = ""
) -> QuerySet[Entry]:
    """Newest first. `search` looks for any part of the object, the reason or the changes; the others are exact."""
    exact = {"actor": actor, "action": action, "label": object, "request_id": request_id}
    entries = Entry.objects.alias(
        label=Trim(Concat("kind", Value(" "), "name", output_field=TextField())),
        changes_text=Cast("changes", TextField()),
    ).filter(**{field: value for field, value in exact.items() if value})
    if not search:
        return entries
    return entries.filter(Q(label__icontains=search) | Q(reason__icontains=search) | Q(changes_text__icontains=search))


def values_seen(field: str) -> list[str]:
    return list(Entry.objects.order_by(field).values_list(field, flat=True).distinct())
