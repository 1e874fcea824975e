"""Revisions, read back as policy."""

from collections.abc import Collection, Iterable

from django.db.models import Max

from poolpolicy.core.memo import remember, remembered
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.policy.codec import from_data
from sites.policy.pool import PoolPolicy
from sites.policy.published import Published
from sites.policy.site import SitePolicy


def as_published(revision: Revision) -> Published:
    own = {"number": revision.number, "policy": revision.policy, "time": revision.time.timestamp()}
    return from_data({"pilots_since": revision.number} | revision.facts | own, Published)


@remembered
def published_of(key: str) -> Published | None:
    return all_published([key]).get(key)


def all_published(keys: Iterable[str]) -> dict[str, Published]:
    return dict(_all_published(frozenset(keys)))


@remembered
def _all_published(keys: frozenset[str]) -> dict[str, Published]:
    return {key: as_published(revision) for key, revision in revisions.latest_of(keys).items()}


@remembered
def earlier_policies(key: str, until: int | None = None) -> list[SitePolicy]:
    """Returns the distinct policies of a site's revisions, by their last use. Some node may still run any of them.

    `until` is the id of the last revision to count.
    """
    return _earlier_policies([key], until)[key]


def read_ahead(keys: Collection[str]) -> None:
    """Spares a change of many sites two queries for each."""
    published = all_published(keys)
    remember(published_of, {(key,): published.get(key) for key in keys})
    remember(earlier_policies, {(key, None): some for key, some in _earlier_policies(keys, None).items()})


def _earlier_policies(keys: Collection[str], until: int | None) -> dict[str, list[SitePolicy]]:
    counted = Revision.objects.filter(channel__in=keys, **({} if until is None else {"pk__lte": until}))
    last_uses = counted.order_by().values("channel", "digest").annotate(last=Max("pk")).values("last")
    found: dict[str, list[SitePolicy]] = {key: [] for key in keys}
    for key, policy in Revision.objects.filter(pk__in=last_uses).order_by("number").values_list("channel", "policy"):
        found[key].append(from_data(policy, SitePolicy))
    return found


@remembered
def published_pool_policy() -> PoolPolicy:
    revision = revisions.latest_of([POOL]).get(POOL)
    return from_data(revision.policy, PoolPolicy) if revision else PoolPolicy()
