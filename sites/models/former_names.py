"""The names that sites were once published under. Pilots go on advertising them after a rename."""

from functools import lru_cache

from django.db.models import F, QuerySet
from django.db.models.fields.json import KT

from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Revision


def former_names() -> dict[str, tuple[str, ...]]:
    """By site key. A name is the former name of the last site to give it up, until another is published under it."""
    return _former_names(_of_sites().order_by("-pk").values_list("pk", "time").first())


@lru_cache(1)
def _former_names(newest_revision: object) -> dict[str, tuple[str, ...]]:
    """The argument only keys the cache, since every page asks and the answer changes only with a publish."""
    present: dict[str, str] = {}
    given_up: dict[str, tuple[str, str]] = {}
    for key, stored in _of_sites().order_by("pk").values_list("channel", KT("policy__name")):
        name = str(stored)
        if (old := present.get(key)) != name:
            if old:
                given_up[old.lower()] = key, old
            given_up.pop(name.lower(), None)
            present[key] = name
    # The twin of a renamed site may still have the name. A released site has let go of its pilots.
    newest = _of_sites().filter(number=F("channel__number"), policy__released=False)
    for key in newest.values_list("channel", flat=True):
        given_up.pop(present.get(key, "").lower(), None)
    by_site: dict[str, tuple[str, ...]] = {}
    for key, name in given_up.values():
        by_site[key] = (*by_site.get(key, ()), name)
    return by_site


def _of_sites() -> QuerySet[Revision]:
    return Revision.objects.exclude(channel__in=[POOL, PILOTS])
