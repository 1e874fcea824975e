"""Revisions, read back as policy."""

from collections.abc import Iterable

from django.db.models import Max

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


def published_of(key: str) -> Published | None:
    return all_published([key]).get(key)


def all_published(keys: Iterable[str]) -> dict[str, Published]:
    return {key: as_published(revision) for key, revision in revisions.latest_of(keys).items()}


def earlier_policies(key: str, until: int | None = None) -> list[SitePolicy]:
    """Returns the distinct policies of a site's revisions, by their last use. Some node may still run any of them.

    `until` is the id of the last revision to count.
    """
    counted = Revision.objects.filter(channel=key, **({} if until is None else {"pk__lte": until}))
    last_uses = counted.order_by().values("digest").annotate(last=Max("pk")).values("last")
    stored = Revision.objects.filter(pk__in=last_uses).order_by("number").values_list("policy", flat=True)
    return [from_data(policy, SitePolicy) for policy in stored]


def published_pool_policy() -> PoolPolicy:
    revision = revisions.latest_of([POOL]).get(POOL)
    return from_data(revision.policy, PoolPolicy) if revision else PoolPolicy()
