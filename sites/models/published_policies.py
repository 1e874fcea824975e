"""Revisions, read back as policy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.policy.site import PoolPolicy, SitePolicy


@dataclass(frozen=True)
class Published:
    number: int
    policy: SitePolicy
    time: float
    # When a revision last let nodes show GPUs that the one before it hid, or 0.
    gpus_shown_at: float
    # Those that the site had when this was published, pilots apart.
    nodes: tuple[str, ...]
    # A pilot gets no block, so it is current from this revision on.
    pilots_since: int
    # The keys of the sites that some of its nodes came from.
    former_sites: tuple[str, ...] = ()
    # What its file makes a node advertise. Empty for a file that stamps no digest.
    file_digest: str = ""
    # The id of the newest revision of any channel when its text was rendered. None if that text stamps no digest.
    rendered_after: int | None = None
    # Seconds by which the pool's clock was ahead of `time`.
    clock_gap: int = 0

    @classmethod
    def of(cls, revision: Revision) -> Published:
        policy, facts = SitePolicy.from_data(revision.policy), revision.facts
        return cls(
            number=revision.number,
            policy=policy,
            time=revision.time.timestamp(),
            gpus_shown_at=facts.get("gpus_shown_at", 0),
            nodes=tuple(facts["nodes"]),
            pilots_since=facts.get("pilots_since", revision.number),
            former_sites=tuple(facts.get("former_sites", ())),
            file_digest=facts.get("file_digest", ""),
            rendered_after=facts.get("rendered_after"),
            clock_gap=facts.get("clock_gap", 0),
        )


def published_of(key: str) -> Published | None:
    return all_published([key]).get(key)


def all_published(keys: Iterable[str]) -> dict[str, Published]:
    return {key: Published.of(revision) for key, revision in revisions.latest_of(keys).items()}


def earlier_policies(key: str, until: int | None = None) -> list[SitePolicy]:
    """The distinct policies of all of a site's revisions, by their last use. Some node may still run any of them.

    `until` is the id of the last revision to count.
    """
    counted = Revision.objects.filter(channel=key, **({} if until is None else {"pk__lte": until}))
    stored = counted.order_by("-number").values_list("digest", "policy")
    return [SitePolicy.from_data(policy) for policy in reversed(dict(stored).values())]


def published_pool_policy() -> PoolPolicy:
    revision = revisions.latest_of([POOL]).get(POOL)
    return PoolPolicy.from_data(revision.policy) if revision else PoolPolicy()
