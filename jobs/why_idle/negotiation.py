"""All that the pool tells of why a job that matches has not started."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from jobs.matching.queue import RUNNING, SUSPENDED, TRANSFERRING, Queue
from jobs.why_idle.accounting import Accounting
from poolpolicy.core.condor.ads.pool_tables import PoolTables
from poolpolicy.core.condor.ads.table import AdTable, Rows
from sites.nodes.preflight.own_config import OwnConfig
from sites.policy.who import Who

# The negotiator leaves its reason on one job of a kind, and never clears it.
REJECTION_LASTS_SECONDS = 1200
_CONCURRENCY_LIMIT = re.compile(r"([\w.]+)(?::([0-9]*\.?[0-9]+))?", re.ASCII)
_REACHED = re.compile(r"concurrency limit (.+) reached")


@dataclass(frozen=True, eq=False)
class Negotiation:
    pool: PoolTables = field(default_factory=PoolTables)
    # Each negotiator's config, or None where it could not be read.
    configs: Sequence[OwnConfig | None] = ()
    # The options of `explain` that were not given: "accounting" and "schedds".
    not_given: Collection[str] = ()
    # Whom the negotiators refuse by a ban, each with a sentence.
    bans: Sequence[tuple[Who, str]] = ()

    @cached_property
    def accounting(self) -> Accounting:
        return Accounting(self.pool.accounting)

    @cached_property
    def schedd_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.pool.schedds.strings("Name").tolist())}

    @cached_property
    def smallest_slot(self) -> float:
        """Returns the cores of the smallest slot, claimed or not."""
        return float(np.nan_to_num(self.pool.slots.numbers("Cpus")).min()) if len(self.pool.slots) else 0

    @cached_property
    def running(self) -> Queue:
        return Queue(self.pool.jobs, (RUNNING, TRANSFERRING, SUSPENDED))

    @cached_property
    def running_of_users(self) -> Counter[tuple[str, str, bool]]:
        """The running jobs by schedd, user, and whether they are of the scheduler universe."""
        jobs = self.running
        return Counter(zip(jobs.schedd, jobs.ads.strings("User"), jobs.numbers("JobUniverse") == 7, strict=True))

    @cached_property
    def concurrency_in_use(self) -> dict[str, float]:
        """The negotiator counts claimed slots. A dump of some slots only may show more of the jobs."""
        by_slots, by_jobs = _in_use(self.pool.slots), _in_use(self.running.ads)
        return {name: max(by_slots.get(name, 0), by_jobs.get(name, 0)) for name in by_slots | by_jobs}

    def concurrency_maximum(self, name: str) -> float | None:
        """Returns infinity for a limit that nobody has set, and None if no negotiator's config is known."""
        if not (configs := list(filter(None, self.configs))):
            return None
        knobs = (f"{name}_LIMIT", f"CONCURRENCY_LIMIT_DEFAULT_{name.rpartition('.')[0]}", "CONCURRENCY_LIMIT_DEFAULT")
        values = [next((config.number(knob) for knob in knobs if config[knob]), np.inf) for config in configs]
        return None if np.isnan(values).any() else max(values)

    def concurrency_reached(self, now: int) -> set[str]:
        """Returns the limits that the negotiator has lately given as its reason for a job that is still idle."""
        jobs = self.pool.jobs
        rows = recently_rejected(jobs, now)
        reasons = set(jobs.strings("LastRejMatchReason")[rows[jobs.numbers("JobStatus")[rows] == 1]].tolist())
        return {
            name for reason in reasons if (found := _REACHED.search(reason)) for name in concurrency_limits(found[1])
        }


def concurrency_limits(text: str) -> dict[str, float]:
    """Returns how much of each limit a job takes, given its ConcurrencyLimits."""
    return {
        name: max(float(amount or 1) or 1, 1e-6) for name, amount in _CONCURRENCY_LIMIT.findall(text.lower()[:2000])
    }


def recently_rejected(jobs: AdTable, now: int) -> Rows:
    """Returns the rows, the latest last."""
    rows = np.flatnonzero(now - jobs.numbers("LastRejMatchTime") <= REJECTION_LASTS_SECONDS)
    return rows[np.argsort(jobs.numbers("LastRejMatchTime")[rows])]


def submitter(user: str, accounting_group: str) -> str:
    """Returns the name under which the negotiator accounts for a job."""
    return (
        f"{accounting_group}@{user.partition('@')[2]}"
        if accounting_group and "@" not in accounting_group
        else accounting_group or user
    )


def _in_use(ads: AdTable) -> dict[str, float]:
    used: dict[str, float] = {}
    for text, times in Counter(ads.strings("ConcurrencyLimits").tolist()).items():
        for name, amount in concurrency_limits(text).items():
            used[name] = used.get(name, 0) + amount * times
    return used
