"""The whole answer for one job, whether it is queued or only tried."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from jobs.analysis import Analysis, analyse
from jobs.matching.matches import match_queue
from jobs.matching.queue import Queue
from jobs.services.as_at import pool_at
from jobs.services.results import Results
from jobs.services.trial import trial_ad
from jobs.why_idle.outcome import Outcome, Verdict
from jobs.why_idle.own_starts import own_start_standings
from jobs.why_idle.site_answers import SiteAnswer, site_answers, smallest_changes
from jobs.why_idle.verdicts import Judge
from poolpolicy.core.condor.ads.table import AdTable
from sites.policy.identities import is_identity
from sites.rules.rule import Standing


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    changes: list[str]
    sites: list[SiteAnswer]


def answer_for(analysis: Analysis, judge: Judge, row: int) -> Answer:
    outcome, shape = analysis.outcome(row), int(analysis.outcome_of[row])
    if not analysis.queue.needs_slot[row] or outcome.verdict == Verdict.UNKNOWN:
        return Answer(outcome, [], [])
    return Answer(outcome, smallest_changes(judge, shape), site_answers(judge, shape))


def try_job(results: Results, at: datetime | None = None, **request: Any) -> Answer:
    queue = Queue(AdTable.from_ads([trial_ad(domain=domain_of(results, request["user"]), **request)]))
    analysis, matches = analyse(
        queue, *(pool_at(results, at) if at else (results.analysis.supply, results.negotiation))
    )
    return answer_for(analysis, Judge(matches), 0)


def own_starts_for(results: Results, user: str) -> dict[str, Standing]:
    """Returns, by site, what the nodes' own START has against a user."""
    ad = trial_ad(user=user, cpus=1, memory_mb=1, disk_mb=1, domain="")
    return own_start_standings(match_queue(Queue(AdTable.from_ads([ad])), results.analysis.supply)[0])


def user_called(results: Results, name: str) -> str:
    """Someone behind a shared account is taken with the credentials of their oldest job."""
    for queue in (results.analysis.queue, results.negotiation.running):
        if len(rows := np.flatnonzero((queue.person == name) & (queue.owner != name))):
            return queue.user(int(rows[0]))
    return name if "@" in name or is_identity(name) else f"{name}@{domain_of(results, name)}"


def domain_of(results: Results, owner: str) -> str:
    """The user's domain in the queue, else anyone's."""
    users = [text.strip('"').partition("@") for text in results.pool.jobs.column("User").texts[1:]]
    return next((domain for name, _, domain in users if name == owner), users[0][2] if users else "")
