"""Finding audit entries, for the page and the API alike."""

import json
from datetime import datetime

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat, Trim

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.audit.wording import WHEN_NULL

MAX_FILTER_LENGTH = 400


def find_entries(
    *,
    actor: str = "",
    action: str = "",
    object: str = "",
    since: datetime | None = None,
    before: datetime | None = None,
    request_id: str = "",
    search: str = "",
) -> QuerySet[Entry]:
    """Newest first. `search` looks for any part of the object, the reason or the changes."""
    exact = {"actor": actor, "action": action, "request_id": request_id, "time__gte": since, "time__lt": before}
    entries = Entry.objects.alias(
        label=Trim(Concat("kind", Value(" "), "name", output_field=TextField())),
        changes_text=Cast("changes", TextField()),
    ).filter(**{field: value for field, value in exact.items() if value})
    if object:
        named = Q(label__iexact=object) | Q(kind__iexact=object)
        # An object keeps its page through a rename.
        if newest := entries.filter(label__iexact=object, link__regex=r"/[0-9]+/$").only("kind", "link").first():
            named |= Q(kind=newest.kind, link__startswith=newest.link)
        entries = entries.filter(named)
    if search:
        found = Q(label__icontains=search) | Q(reason__icontains=search)
        # The changes are JSON, in which SQLite keeps letters beyond ASCII escaped and PostgreSQL does not.
        for spelling in {json.dumps(search, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}:
            found |= Q(changes_text__icontains=spelling)
        entries = entries.filter(found | _as_the_page_words_it(search))
    return entries


def _as_the_page_words_it(search: str) -> Q:
    """The page has spaces in the names of fields, no quotes in lists, and words for true, false and null."""
    found, words = Q(changes_text__icontains=search.replace(" ", "_")), search.strip().casefold()
    for escaped in (True, False):
        found |= Q(changes_text__icontains=json.dumps(search.split(", "), ensure_ascii=escaped)[2:-2])
    if truth := {"yes": "true", "no": "false"}.get(words):
        found |= Q(changes_text__regex=rf"\[{truth},|, {truth}\]")
    for field in (field for field, meaning in WHEN_NULL.items() if meaning == words):
        found |= Q(changes_text__regex=rf'"{field}": \[(null,|\[[^]]*\], null)', action="update")
    return found


def values_seen(field: str) -> list[str]:
    return list(Entry.objects.order_by(field).values_list(field, flat=True).distinct())
