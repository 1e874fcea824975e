"""Who could run at a site on one day, by what was published for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import pairwise

from django.db.models.fields.json import KT

from poolpolicy.core.publishing.models import Revision
from sites.models import Site
from sites.models.published_policies import as_published
from sites.policy.site import SitePolicy
from sites.policy.who import Who
from sites.rules.block import blocks_in
from sites.rules.kinds import access_rules
from sites.rules.standing import standing


@dataclass(frozen=True)
class ClassAccess:
    """A list of None is everyone. `node_class` is "" for the nodes that are in no class."""

    node_class: str
    tier: str
    mode: str
    qualifies: str
    qualifying_users: list[str] | None
    allowed_users: list[str] | None
    denied_users: list[str]
    # Every rule in words, those on job sizes and GPUs too.
    rules: list[str]


@dataclass(frozen=True)
class Period:
    """`revision` is None before the first publish, when only the nodes' own config decided."""

    starts: datetime
    ends: datetime
    revision: int | None
    paused: bool
    blocked_machines: list[str]
    banned_users: list[str]
    classes: list[ClassAccess]
    # For the user who was asked about, if any.
    answer: str = ""
    why: str = ""


def access_on(site: Site, day: date, zone: tzinfo = UTC, user: str = "") -> list[Period]:
    """Returns the parts of that day in which nothing changed."""
    start, end = (datetime.combine(each, time(), zone) for each in (day, day + timedelta(days=1)))
    stored = Revision.objects.filter(channel=site.key).defer("files").annotate(text=KT("files__condor"))
    revisions = [stored.filter(time__lte=start).first(), *stored.filter(time__gt=start, time__lt=end).reverse()]
    times, periods = [start, *(each.time for each in revisions[1:] if each), end], list[Period]()
    for revision, (first, last) in zip(revisions, pairwise(times), strict=True):
        for period in (
            _periods(revision, revision.text, first, last, user)
            if revision
            else [Period(first, last, None, False, [], [], [])]
        ):
            if (
                periods
                and replace(periods[-1], starts=period.starts, ends=period.ends, revision=period.revision) == period
            ):
                periods[-1] = replace(periods[-1], ends=period.ends)
            else:
                periods.append(period)
    return periods


def _periods(revision: Revision, text: str, first: datetime, last: datetime, user: str) -> Iterator[Period]:
    published, blocks = as_published(revision), blocks_in(text)
    edges = {edge for each in published.policy.windows for edge in (each.starts, each.ends)}
    edges |= {edge - published.clock_gap for block in blocks for edge in (block.starts, block.until)}
    times = (datetime.fromtimestamp(edge, UTC) for edge in edges)
    for starts, ends in pairwise([first, *sorted(each for each in times if first < each < last), last]):
        now = starts.timestamp() + published.clock_gap
        policy, on = (
            published.policy.at(starts.timestamp()),
            [block for block in blocks if block.starts <= now < block.until],
        )
        paused, bans = (
            any(not block.machine and not block.user for block in on),
            [block.user for block in on if block.user],
        )
        classes = [_access(name, each) for name, each in policy.by_class.items()]
        period = Period(starts, ends, revision.number, paused, [b.machine for b in on if b.machine], bans, classes)
        if user:
            ban = "The user was banned." * any(Who.of(name).holds(user) for name in bans)
            found = standing(policy, user, ban or "The site was paused." * paused)
            period = replace(period, answer=found.answer, why=found.why)
        yield period


def _access(name: str, policy: SitePolicy) -> ClassAccess:
    def members(users: Who) -> list[str] | None:
        return None if users.is_everyone else list(users.members)

    tier, rules = policy.tier, [rule.refusal for rule in access_rules(policy)]
    lists = members(tier.users), members(policy.allowed_users), list(policy.denied_users.members)
    return ClassAccess(name, tier.name, tier.mode, tier.who_qualifies, *lists, rules)
