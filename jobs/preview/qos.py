"""Today's jobs under a table of QoS classes: which class each would get, and who would be refused or held."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from jobs.matching.queue import HELD, IDLE, RUNNING, SUSPENDED, TRANSFERRING, Queue
from jobs.preview.impact import Jobs
from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import Mask, Numbers, Rows
from poolpolicy.core.condor.matching.bindings import UNDEFINED
from poolpolicy.core.condor.matching.evaluation import numbers_of, values_of
from poolpolicy.core.condor.matching.side import Side, joint
from poolpolicy.core.memo import kept_with_first_argument
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.pool import PoolPolicy
from sites.policy.submit_names import GPU_REQUESTS, QOS, RUNTIMES
from sites.qos.verdict import QosVerdict, judge

_SCHEDULER_UNIVERSE = 7
_STARTED = (RUNNING, TRANSFERRING, SUSPENDED)


@dataclass(frozen=True, eq=False)
class Classified:
    """As if each job were submitted now. A schedd does not classify again the jobs that it has."""

    queue: Queue
    verdicts: list[QosVerdict]
    verdict_of: Rows
    # DAGMan and its like have no class.
    concerned: Mask
    overrun: Mask

    def verdict(self, row: int) -> QosVerdict:
        return self.verdicts[self.verdict_of[row]]

    def select(self, *, qos: str = "", show: str = "") -> Rows:
        """Returns the jobs of one outcome. `show` is "refused", "held", or "" for those that are accepted."""
        fits = [qos in ("", found.qos) and found.accepted == (show != "refused") for found in self.verdicts]
        return np.flatnonzero(
            np.array(fits, bool)[self.verdict_of] & self.concerned & (self.overrun | (show != "held"))
        )

    def counts(self) -> dict[str | None, int]:
        return dict(Counter(self.verdict(row).qos for row in self.select().tolist()).most_common())

    @property
    def refused(self) -> Jobs:
        return Jobs.of(self.queue, self.select(show="refused"))

    @property
    def held(self) -> Jobs:
        return Jobs.of(self.queue, self.select(show="held"))


@kept_with_first_argument(4)
def classify(pool: PoolAds, policy: PoolPolicy) -> Classified:
    queue = Queue(pool.jobs, (IDLE, HELD, *_STARTED))
    ads, side = queue.ads, Side(queue.ads, pool.now)
    seconds, is_stated = _seconds(side, policy.default_minutes * 60)
    # An expression that is 0 now may be 1 later.
    gpu = np.logical_or.reduce([ads.has(name) & (ads.numbers(name) != 0) for name in GPU_REQUESTS])
    named = [value if isinstance(value, str) else ads.text(QOS, row) for row, value in enumerate(values_of(side, QOS))]
    users = np.where(ads.has("User"), ads.strings("User"), queue.owner)
    labels = (np.unique(values, return_inverse=True)[1] for values in (seconds, gpu, named, users.tolist()))
    lists_identities = any(qos.users.identities for qos in policy.classes)
    verdict_of, first = joint(*labels, *(ads.column(name).codes for name in IDENTITY_ATTRIBUTES if lists_identities))
    verdicts = [
        judge(policy, user=queue.user(row), gpu=bool(gpu[row]), minutes=seconds[row] / 60, qos=named[row])
        for row in first.tolist()
    ]
    maxima = {qos.name: qos.max_minutes * 60 for qos in policy.classes if not qos.unlimited}
    maximum = np.array([maxima.get(found.qos or "", np.inf) for found in verdicts])[verdict_of]
    limit = np.where(is_stated & np.isfinite(maximum), seconds, maximum)
    overrun = np.isin(queue.numbers("JobStatus"), _STARTED) & (_run_time(queue, pool.now) > limit)
    concerned = queue.numbers("JobUniverse") != _SCHEDULER_UNIVERSE
    return Classified(queue, verdicts, verdict_of, concerned, overrun)


def _run_time(queue: Queue, now: int) -> Numbers:
    """Returns the seconds of each job's present run, without the time for which it was suspended."""
    since = queue.numbers("LastSuspensionTime")
    suspended = np.nan_to_num(queue.numbers("CumulativeSuspensionTime")) + np.where(since > 0, now - since, 0)
    return now - queue.numbers("JobCurrentStartDate") - suspended


def _seconds(jobs: Side, default: int) -> tuple[Numbers, Mask]:
    """Each job's time as the schedd reads it, which is NaN if it is no number; and whether the job states one."""
    seconds, is_stated = np.full(len(jobs.ads), float(default)), np.zeros(len(jobs.ads), bool)
    for name, unit in reversed(RUNTIMES):
        numbers, defined = numbers_of(jobs, name), jobs.ads.has(name).copy()
        odd = np.flatnonzero(defined & np.isnan(numbers))
        defined[odd] = [value is not UNDEFINED for value in values_of(jobs, name, odd)]
        seconds = np.where(defined, numbers * unit, seconds)
        is_stated |= defined
    return seconds, is_stated
