"""All that is known of one user: their jobs, where they may run, and how they stand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from django.utils import timezone

from jobs.preview.impact import JobName
from jobs.services.answers import domain_of, own_starts_for, user_called
from jobs.services.own_view import analysis_for, discretion_for, own_rows, own_shares
from jobs.services.results import Results
from jobs.services.usage_report import usage_report
from jobs.why_idle.outcome import Job
from sites.models import Block, Site
from sites.models.published_policies import all_published, published_pool_policy
from sites.policy.identities import TOKEN_PREFIX
from sites.policy.who import Who
from sites.qos.verdict import time_range
from sites.rules.standing import standing

CAUSES_SHOWN, RUNNING_SHOWN = 20, 20


@dataclass(frozen=True)
class SiteStanding:
    id: int
    site: str
    answer: str
    why: str


@dataclass(frozen=True)
class JobsOfCause:
    verdict: str
    headline: str
    jobs: int
    example: Job


@dataclass(frozen=True)
class Rank:
    """Among all the users that the negotiator knows. The first is served first."""

    name: str
    place: int
    of: int
    priority: float
    used: float
    ceiling: float | None


@dataclass(frozen=True)
class Person:
    name: str
    # The entry of a user list that fits this person best.
    entry: str
    blocks: list[str]
    causes: list[JobsOfCause]
    running: int
    # The oldest of them.
    running_jobs: list[JobName]
    sites: list[SiteStanding]
    qos_classes: list[str]
    fair_share: list[Rank]
    # In the last 30 days.
    core_hours: float
    gpu_hours: float


def person_called(results: Results, name: str, own: str | None = None) -> Person:
    """With `own`, it is that user, and says nothing of anyone else."""
    analysis, hide, running = analysis_for(results, own), discretion_for(results, own), results.negotiation.running
    user = user_called(results, name) if own is None else name if "@" in name else f"{name}@{domain_of(results, name)}"
    blocks = [block for block in Block.active().exclude(user="") if Who.of(block.user).holds(user)]
    rows = np.flatnonzero(running.owned_by(name) if own is None else own_rows(running, own))
    ranked, hours = results.negotiation.accounting.ranked, usage_report([], owner=name).totals
    return Person(
        name=name,
        entry=next((each for each in getattr(user, "identities", ()) if each.startswith(TOKEN_PREFIX)), user),
        blocks=[hide(f"{block.user} is {block.sentence}.") for block in blocks],
        causes=[
            JobsOfCause(group.outcome.verdict, group.outcome.headline, group.jobs, analysis.job(group.example))
            for group in analysis.groups(analysis.select(owner=name))[:CAUSES_SHOWN]
        ],
        running=len(rows),
        running_jobs=[JobName.at(running, row) for row in rows[:RUNNING_SHOWN].tolist()],
        sites=[replace(each, why=hide(each.why)) for each in _standings(results, user, blocks)],
        qos_classes=[
            f"{qos.name}: {qos.kind} jobs of {time_range(qos)}"
            for qos in published_pool_policy().classes
            if qos.users.holds(user)
        ],
        fair_share=[
            Rank(each.name, ranked[each.name][0], len(ranked), each.priority, each.used, each.ceiling)
            for each in own_shares(results, name).users
        ],
        core_hours=hours["core_hours"],
        gpu_hours=hours["gpu_hours"],
    )


def _standings(results: Results, user: str, blocks: Sequence[Block]) -> Iterator[SiteStanding]:
    sites, own_starts = list(Site.objects.all()), own_starts_for(results, user)
    published, now = all_published(site.key for site in sites), timezone.now().timestamp()
    paused = (block for block in Block.active().filter(machine="", user="") if not block.is_upcoming)
    pauses = {block.site_id: f"The site is {block.sentence}." for block in paused}
    ban = next((f"This user is {block.sentence}." for block in blocks if not block.max_cores), "")
    for site in (each for each in sites if each.key in published):
        found = standing(
            published[site.key].policy.at(now), user, ban or pauses.get(site.pk, ""), own_starts.get(site.name)
        )
        yield SiteStanding(site.pk, site.name, found.answer, found.why)
