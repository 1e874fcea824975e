"""The idle and held jobs of a pool, oldest first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Strings
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN
from poolpolicy.core.condor.schedds import is_own
from sites.policy import submit_names
from sites.policy.identities import IDENTITY_ATTRIBUTES, JobUser

IDLE, RUNNING, HELD, TRANSFERRING, SUSPENDED = 1, 2, 5, 6, 7
SLOTLESS_UNIVERSES = {7: "scheduler", 9: "grid", 12: "local"}


class Queue:
    def __init__(
        self, jobs: AdTable, statuses: tuple[int, ...] = (IDLE, HELD), *, own_schedds: Sequence[str] = ()
    ) -> None:
        # An ad without a status is a request that has not been submitted.
        rows = np.flatnonzero(np.isin(np.nan_to_num(jobs.numbers("JobStatus"), nan=IDLE), statuses))
        self.rows = rows[np.lexsort([jobs.numbers(name)[rows] for name in ("ProcId", "ClusterId", "QDate")])]
        self.ads = jobs.take(self.rows)
        self.all_jobs, self.own_schedds = jobs, own_schedds

    def __len__(self) -> int:
        return len(self.rows)

    def numbers(self, attribute: str) -> Numbers:
        return self.all_jobs.numbers(attribute)[self.rows]

    @cached_property
    def held(self) -> Mask:
        return self.numbers("JobStatus") == HELD

    @cached_property
    def needs_slot(self) -> Mask:
        return ~self.held & ~np.isin(self.numbers("JobUniverse"), list(SLOTLESS_UNIVERSES))

    @cached_property
    def is_own(self) -> Mask:
        """The jobs of the pool's own schedds. The others only flock here."""
        foreign = [name for name in set(self.schedd.tolist()) if not is_own(name, self.own_schedds)]
        return ~np.isin(self.schedd, foreign) if foreign else np.ones(len(self), bool)

    @cached_property
    def is_demand(self) -> Mask:
        return self.needs_slot & self.is_own

    @cached_property
    def owner(self) -> Strings:
        owner = self.all_jobs.strings("Owner")[self.rows]
        if owner.all():
            return owner
        return np.where(owner != "", owner, self.ads.column("User").map(lambda t: string_of(t).split("@")[0], object))

    @cached_property
    def person(self) -> Strings:
        """Returns whom pages name for each job. A job that lacks the pool's attribute for that goes by its owner."""
        if submit_names.PERSON.lower() == "user":
            return self.owner
        named = self.all_jobs.strings(submit_names.PERSON)[self.rows]
        return np.where(named != "", named, self.owner)

    def user(self, row: int) -> JobUser:
        user, *credentials = (self.ads.strings(name)[row] for name in ("User", *IDENTITY_ATTRIBUTES))
        return JobUser(user or self.owner[row], *credentials)

    @cached_property
    def schedd(self) -> Strings:
        schedd = self.all_jobs.strings(SCHEDD_COLUMN)[self.rows]
        if schedd.all():
            return schedd
        named = self.ads.column("GlobalJobId").map(lambda text: string_of(text).rsplit("#", 2)[0], object)
        return np.where(schedd != "", schedd, named)

    @cached_property
    def _ids(self) -> tuple[Numbers, Numbers]:
        return np.nan_to_num(self.numbers("ClusterId")), np.nan_to_num(self.numbers("ProcId"))

    def job_id(self, row: int) -> str:
        return f"{self._ids[0][row]:.0f}.{self._ids[1][row]:.0f}"

    def with_id(self, text: str) -> Mask:
        """Returns the jobs with that id: `12.0` is one job, and `12` a cluster."""
        parts = text.strip().removesuffix(".").split(".")
        if len(parts) > 2 or not all(part.isdecimal() and len(part) < 16 for part in parts):
            return np.zeros(len(self), bool)
        return np.logical_and.reduce([ids == int(part) for ids, part in zip(self._ids, parts, strict=False)])

    def owned_by(self, user: str) -> Mask:
        account = self.all_jobs.strings("User")[self.rows] if "@" in user else self.owner
        return (account == user) | (self.person == user)
