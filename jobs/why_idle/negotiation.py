"""What the pool says of why a job that matches a free slot has not started."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from jobs.why_idle.outcome import Reason
from jobs.why_idle.wording import job_string
from poolpolicy.core.condor.ads.pool_tables import PoolTables
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN

# The negotiator leaves its reason on one job of a kind, and never clears it.
REJECTION_LASTS_SECONDS = 1200
_LIMITS = {
    "concurrency limit": Reason.CONCURRENCY_LIMIT,
    "submitter limit": Reason.FAIR_SHARE,
    "quota": Reason.GROUP_QUOTA,
}


@dataclass(frozen=True)
class Negotiation:
    full_schedds: dict[str, int] = field(default_factory=dict)
    # Each submitter's place, best first, and effective priority.
    priorities: dict[str, tuple[int, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, pool: PoolTables) -> Negotiation:
        schedds, accounting = pool.schedds, pool.accounting
        limit = schedds.numbers("MaxJobsRunning")
        full = schedds.numbers("TotalRunningJobs") >= limit
        priority = accounting.numbers("Priority")
        users = np.flatnonzero((accounting.numbers("IsAccountingGroup") != 1) & np.isfinite(priority))
        ranked = users[np.argsort(priority[users])].tolist()
        return cls(
            dict(zip(schedds.strings("Name")[full].tolist(), map(int, limit[full]), strict=True)),
            {accounting.strings("Name")[row]: (place, priority[row]) for place, row in enumerate(ranked, 1)},
        )

    def holdup(self, shapes: AdTable, shape: int, rejection: str) -> tuple[Reason, str, str]:
        """Returns what a matching job waits for, as a reason, a headline and a sentence."""
        schedd, user = job_string(shapes, SCHEDD_COLUMN, shape), job_string(shapes, "User", shape)
        if schedd in self.full_schedds:
            limit = f"MAX_JOBS_RUNNING is {self.full_schedds[schedd]:,}"
            return (
                Reason.SCHEDD_LIMIT,
                f"Schedd {schedd} is full",
                f"Its schedd runs all the jobs that it may ({limit}).",
            )
        for phrase, reason in _LIMITS.items():
            if phrase in rejection.lower():
                return reason, f"Held up by the negotiator: {rejection}", f"The negotiator last said: {rejection}."
        sentence = "It waits for the negotiator, which serves users by fair share"
        if group := job_string(shapes, "AccountingGroup", shape):
            user = f"{group}@{user.partition('@')[2]}"
        if user in self.priorities:
            place, priority = self.priorities[user]
            sentence += f"; {user} is number {place} of {len(self.priorities)} (priority {priority:,.1f})"
        if limits := job_string(shapes, "ConcurrencyLimits", shape):
            sentence += f"; its concurrency limits ({limits}) also apply"
        return Reason.NEGOTIATOR, "Waits for the negotiator", f"{sentence}."


def recent_rejections(jobs: AdTable, shape_of: np.ndarray, now: int) -> dict[int, str]:
    recent = np.flatnonzero((now - jobs.numbers("LastRejMatchTime") <= REJECTION_LASTS_SECONDS) & (shape_of >= 0))
    recent = recent[np.argsort(jobs.numbers("LastRejMatchTime")[recent])]
    return {int(shape_of[row]): job_string(jobs, "LastRejMatchReason", row) for row in recent.tolist()}
