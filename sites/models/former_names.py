"""The names that sites were once published under. Pilots go on advertising them after a rename."""

from collections.abc import Iterable
from functools import lru_cache

from django.db.models import QuerySet
from django.db.models.fields.json import KT, KeyTransform

from poolpolicy.core.memo import remembered
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Revision


def former_names(planned: Iterable[Revision] = ()) -> dict[str, tuple[str, ...]]:
    """Returns them by site key, as they are once the `planned` revisions of sites are stored too.

    A name is the former name of the last site to give it up, until another is published under it.
    """
    later = tuple((revision.channel_id, revision.policy["name"], revision.policy["released"]) for revision in planned)
    return _former_names(_newest_revision(), later)


@remembered
def _newest_revision() -> object:
    return _of_sites().order_by("-pk").values_list("pk", "time").first()


@lru_cache(2)
def _former_names(newest_revision: object, later: tuple[tuple[str, str, bool], ...]) -> dict[str, tuple[str, ...]]:
    """The first argument only keys the cache, since every page asks and the answer changes only with a publish."""
    present: dict[str, tuple[str, bool]] = {}
    given_up: dict[str, tuple[str, str]] = {}
    # For "policy__released", Django keeps an exception whose frames would keep the caller's snapshot alive.
    stored = _of_sites().order_by("pk").values_list("channel", KT("policy__name"), KeyTransform("released", "policy"))
    for key, name, is_released in ((key, str(name), flag) for key, name, flag in (*stored, *later)):
        if (old := present.get(key, ("",))[0]) != name:
            given_up |= {old.lower(): (key, old)} if old else {}
            given_up.pop(name.lower(), None)
        present[key] = name, is_released
    # The twin of a renamed site may still have the name. A released site has let go of its pilots.
    in_use = {name.lower() for name, is_released in present.values() if not is_released}
    by_site: dict[str, tuple[str, ...]] = {}
    for key, name in (held for lower, held in given_up.items() if lower not in in_use):
        by_site[key] = (*by_site.get(key, ()), name)
    return by_site


def _of_sites() -> QuerySet[Revision]:
    return Revision.objects.exclude(channel__in=[POOL, PILOTS])
