"""Comparing a restored database with what the pool shows, and resuming deliveries."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from django.urls import reverse

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing import holds, revisions
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.models import Channel, Delivery, Hold, Revision
from poolpolicy.core.publishing.progress import all_targets, delivery_of
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.errors import ConflictError
from sites.models import Site
from sites.policy import stamps
from sites.services.polls.current_slots import current_slots
from sites.services.polls.sightings import DAEMON_STAMPS, daemon_ads, shows_revision, whole_numbers


@dataclass(frozen=True)
class Sight:
    """`count` daemons, or places of one target, hold `what`."""

    where: str
    what: str
    count: int


@dataclass(frozen=True)
class Comparison:
    name: str
    site: Site | None
    revision: int
    highest_seen: int
    sights: list[Sight]

    @property
    def differs(self) -> bool:
        return self.highest_seen > self.revision or any(s.what != f"revision {self.revision}" for s in self.sights)


def comparisons() -> list[Comparison]:
    """One for each channel that has something to compare, those that differ first. Empty unless a restore holds."""
    if not holds.awaits_comparison():
        return []
    sites = {site.key: site for site in Site.objects.all()}
    names = {POOL: "the pool", PILOTS: "the pilots"} | {key: f"site {site}" for key, site in sites.items()}
    newest = revisions.latest_of(names)
    sights = {key: _shown_by_daemons(key, sites.get(key), newest.get(key)) for key in names}
    for target in all_targets().filter(channel__in=names, channel__number__gt=0):
        found = delivery_of(target).sights or {"not looked at yet": max(len(target.hosts), 1)}
        sights[target.channel_id] += [Sight(str(target), what, count) for what, count in found.items()]
    lines = [
        Comparison(
            names[channel.key], sites.get(channel.key), channel.number, channel.highest_seen, sights[channel.key]
        )
        for channel in Channel.objects.filter(key__in=names)
        if channel.number or channel.highest_seen
    ]
    return sorted(lines, key=lambda line: (not line.differs, line.name))


def unknown_sites() -> list[str]:
    """The names in stamps whose site this database lacks, most likely since it was added after the backup."""
    ads, known = current_slots().ads, {"", *Site.with_archived.values_list("key", flat=True)}
    stamped = set(zip(ads.strings(stamps.SITE_KEY), ads.strings(stamps.SITE), strict=True))
    return sorted({name or key for key, name in stamped if key not in known})


def resume(*, actor: User, reason: str) -> None:
    require(actor, Role.ADMIN)
    with policy_lock():
        if not holds.awaits_comparison():
            raise ConflictError("No restore holds deliveries. Another admin may have resumed them just now.")
        record(
            actor=actor,
            action="resume",
            kind="hold",
            name="deliveries after a restore",
            after={"differing": [line.name for line in comparisons() if line.differs]},
            reason=revisions.clean_reason(reason),
            link=reverse("held"),
        )
        Hold.objects.filter(cause=Hold.Cause.RESTORE).delete()
        # What the backup says of each target may be long out of date.
        Delivery.objects.update(tried=0, sights={})
        start_on_commit("sweep")


def _shown_by_daemons(key: str, site: Site | None, revision: Revision | None) -> list[Sight]:
    if key == POOL:
        pool = snapshots.latest()
        return [
            sight
            for file, stamp in DAEMON_STAMPS.items()
            for sight in _stamps_in(daemon_ads(pool, file), f"{file}s", stamp, revision, file)
        ]
    if site is None:
        return []
    slots = current_slots()
    rows = slots.of_site(site.name)
    first_of_each = np.array([members[0] for members in slots.nodes_of(rows[~slots.dynamic[rows]]).values()], np.intp)
    return _stamps_in(slots.ads.take(first_of_each), "nodes and pilots", stamps.REVISION, revision, "condor")


def _stamps_in(ads: AdTable, where: str, stamp: str, revision: Revision | None, file: str) -> list[Sight]:
    def in_words(row: int, number: int) -> str:
        if not number:
            return "no file of ours"
        is_other = revision is not None and number == revision.number and not same[row]
        return f"revision {number}" + (", with other content" if is_other else "")

    same = shows_revision(ads, revision, file).tolist() if revision else []
    counts = Counter(in_words(row, number) for row, number in enumerate(whole_numbers(ads.numbers(stamp))))
    return [Sight(where, what, count) for what, count in counts.most_common()]
