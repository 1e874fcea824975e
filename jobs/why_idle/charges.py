"""The quotas and limits that each shape of job counts against, with the room that each has left."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jobs.matching.history import COOL_DOWN
from jobs.why_idle.figures import moment
from jobs.why_idle.negotiation import Negotiation, concurrency_limits, submitter
from jobs.why_idle.outcome import Reason
from poolpolicy.core.condor.ads.table import AdTable, Rows
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN
from poolpolicy.core.condor.matching.side import joint
from poolpolicy.core.condor.schedds import USER_LIMIT_COLUMN
from poolpolicy.core.units import count
from sites.policy.identities import IDENTITY_ATTRIBUTES, JobUser

# The amount of a limit that counts a job's cores. The negotiator starts a job of any size while one core is left.
CORES = 0.0
_READ = (SCHEDD_COLUMN, "User", "AccountingGroup", "ConcurrencyLimits", USER_LIMIT_COLUMN, COOL_DOWN)


@dataclass(frozen=True)
class Limit:
    """`room` is what is left of it now, and `most` what would be with any number of new pilots."""

    reason: Reason
    headline: str
    sentence: str
    room: float
    most: float


@dataclass(frozen=True, eq=False)
class Charges:
    limits: list[Limit]
    # For each kind of job, pairs of an index into `limits` and the amount that one job takes.
    kinds: list[list[tuple[int, float]]]
    kind_of: Rows

    @classmethod
    def of(cls, shapes: AdTable, negotiation: Negotiation, now: int) -> Charges:
        kind_of, first = joint(*(shapes.column(name).codes for name in (*_READ, *IDENTITY_ATTRIBUTES)))
        source, limits = _Source(shapes, negotiation, now), dict[Limit, int]()
        kinds = [
            [(limits.setdefault(limit, len(limits)), amount) for limit, amount in source.charges(row)]
            for row in first.tolist()
        ]
        return cls(list(limits), kinds, kind_of)

    def of_shape(self, shape: int) -> list[tuple[int, float]]:
        return self.kinds[self.kind_of.item(shape)]

    def reached(self, shape: int) -> list[Limit]:
        """Returns the limits that leave no room for one more such job."""
        return self._reached[self.kind_of.item(shape)]

    def as_data(self) -> dict[str, Any]:
        return {"limits": list(map(astuple, self.limits)), "kinds": self.kinds, "kind_of": self.kind_of.tolist()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Charges:
        limits = [Limit(Reason(reason), *rest) for reason, *rest in data["limits"]]
        return cls(limits, data["kinds"], np.array(data["kind_of"], np.intp))

    @cached_property
    def _reached(self) -> list[list[Limit]]:
        return [[self.limits[i] for i, amount in kind if self.limits[i].room < (amount or 1)] for kind in self.kinds]


class _Source:
    def __init__(self, jobs: AdTable, negotiation: Negotiation, now: int) -> None:
        self.jobs, self.negotiation, self.now = jobs, negotiation, now
        self.reached = negotiation.concurrency_reached(now)

    def charges(self, row: int) -> Iterator[tuple[Limit, float]]:
        """Yields the schedd's limits first, since it applies them before the negotiator sees the job."""
        schedd, user, group, names = (self.jobs.strings(name)[row] for name in _READ[:4])
        for users, ban in self.negotiation.bans:
            if users.holds(JobUser(user, *(self.jobs.strings(name)[row] for name in IDENTITY_ATTRIBUTES))):
                yield _fixed(Reason.BLOCKED, ban, f"{ban}. It waits for the ban to end.", 0), 1
        if self.now <= (until := self.jobs.numbers(COOL_DOWN)[row]) < 2**37:
            sentence = (
                f"It cools down after its last run, and its schedd starts it no sooner than {moment(until, self.now)}."
            )
            yield Limit(Reason.COOL_DOWN, "Cools down after its last run", sentence, 0, 0), 1
        yield from ((limit, 1) for limit in self._of_schedd(schedd, user, row))
        for name, amount in concurrency_limits(names).items():
            yield from ((limit, amount) for limit in self._concurrency(name, amount))
        yield from ((limit, CORES) for limit in self._of_accounting(submitter(user, group), group))

    def _of_schedd(self, schedd: str, user: str, row: int) -> Iterator[Limit]:
        is_scheduler_job = bool(self.jobs.numbers("JobUniverse")[row] == 7)
        if (most := self.jobs.numbers(USER_LIMIT_COLUMN)[row]) >= 0:
            running = self.negotiation.running_of_users[schedd, user, is_scheduler_job]
            sentence = (
                f"{user} runs {count(running, 'job')} on {schedd or 'this schedd'}, and may run {most:,.0f} there. It "
                "waits for one of those to end, or for an admin to raise the user's MaxJobsRunning with "
                "`condor_qusers`."
            )
            yield _fixed(Reason.SCHEDD_LIMIT, f"{user} runs all the jobs allowed on {schedd}", sentence, most - running)
        if (place := self.negotiation.schedd_rows.get(schedd)) is None:
            return
        ads = self.negotiation.pool.schedds
        most, running = ads.numbers("MaxJobsRunning")[place], ads.numbers("TotalRunningJobs")[place]
        if math.isfinite(most - running) and self.jobs.numbers("JobUniverse")[row] not in (7, 12):
            sentence = (
                f"Its schedd runs {count(running, 'job')}, and MAX_JOBS_RUNNING is {most:,.0f}. It waits for one of "
                "those to end, or for an admin to raise that setting."
            )
            yield _fixed(Reason.SCHEDD_LIMIT, f"Schedd {schedd} is full", sentence, most - running)

    def _concurrency(self, name: str, amount: float) -> Iterator[Limit]:
        used, most = self.negotiation.concurrency_in_use.get(name, 0), self.negotiation.concurrency_maximum(name)
        headline = f"At the concurrency limit {name}"
        way_on = f"It waits for a job that holds it to end, or for an admin to raise {name.upper()}_LIMIT."
        if most is None and name in self.reached:
            sentence = (
                f"The negotiator last said that the concurrency limit {name} is reached, and {used:,g} of it is in use."
            )
            yield _fixed(Reason.CONCURRENCY_LIMIT, headline, f"{sentence} {way_on}", 0)
        elif most is not None and math.isfinite(most):
            sentence = (
                f"Running jobs hold {used:,g} of the concurrency limit {name}, which is {most:,g}, and leave it too "
                "little."
            )
            if amount > most:
                way_on = f"It takes {amount:,g}, so it cannot start until an admin raises {name.upper()}_LIMIT to that."
            yield _fixed(Reason.CONCURRENCY_LIMIT, headline, f"{sentence} {way_on}", most - used)

    def _of_accounting(self, name: str, group: str) -> Iterator[Limit]:
        accounting = self.negotiation.accounting
        if name in accounting.ranked and (user := accounting.ranked[name][1]).ceiling is not None:
            or_ending = "for one of the user's jobs to end, or " * bool(user.used and user.ceiling)
            sentence = (
                f"{name} uses {count(user.used, 'core')}, and has a ceiling of {user.ceiling:,.0f}. It waits "
                f"{or_ending}for an admin to raise the ceiling with `condor_userprio -setceil`."
            )
            room, smallest = user.ceiling - user.used, self.negotiation.smallest_slot
            if 0 < room < smallest:
                sentence += (
                    f" The negotiator skips a user with less left than the smallest slot has, which is {smallest:,g}."
                )
            yield Limit(Reason.CEILING, f"{name} is at the ceiling", sentence, room * (room >= smallest), room)
        for quota in accounting.quotas_of(group):
            way_on = "for the pool to grow" if quota.grows else f"for an admin to raise GROUP_QUOTA_{quota.group}"
            or_ending = "for one of the group's jobs to end, or " * bool(quota.used and quota.cores >= 1)
            sentence = (
                f"Group {quota.group} uses {count(quota.used, 'core')} of its quota of {math.floor(quota.cores):,}, "
                f"and accepts no surplus. It waits {or_ending}{way_on}."
            )
            most = math.inf if quota.grows else quota.configured - quota.used
            yield Limit(
                Reason.GROUP_QUOTA, f"Group {quota.group} is at its quota", sentence, quota.cores - quota.used, most
            )


def _fixed(reason: Reason, headline: str, sentence: str, room: float) -> Limit:
    return Limit(reason, headline, sentence, float(room), float(room))
