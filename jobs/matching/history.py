"""What a job's earlier starts say of it: that it dies again and again, or has to cool down."""

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows
from poolpolicy.core.condor.matching.side import joint

COOL_DOWN = "JobCoolDownExpiration"
LOOP_STARTS = 3
# A job that runs longer than this between evictions is making its way through pilots, and is in no loop.
LOOP_SECONDS = 600
_OF_A_LOOP = (
    "NumJobStarts",
    "NumShadowStarts",
    "ExitCode",
    "ExitSignal",
    "ExitBySignal",
    "OnExitRemove",
    "VacateReason",
)
_CRON = ("CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")


def starts(jobs: AdTable) -> Numbers:
    """Returns how often each job's program has started or, if it seldom got that far, how often that was tried."""
    ran, tried = (np.nan_to_num(jobs.numbers(name), posinf=0) for name in ("NumJobStarts", "NumShadowStarts"))
    return np.where(ran >= 2, ran, np.maximum(ran, tried))


def in_restart_loop(jobs: AdTable) -> Mask:
    if not ((times := starts(jobs)) >= 2).any():
        return np.zeros(len(jobs), bool)
    has_failed = (np.nan_to_num(jobs.numbers("ExitCode")) != 0) | (jobs.numbers("ExitBySignal") == 1)
    has_failed &= jobs.numbers("ExitCode") != jobs.numbers("SuccessCheckpointExitCode")
    is_brief = ~(jobs.numbers("RemoteWallClockTime") / LOOP_SECONDS > times)
    is_periodic = np.logical_or.reduce([jobs.has(name) for name in _CRON])
    return np.where(has_failed, times >= 2, (times >= LOOP_STARTS) & is_brief & ~is_periodic)


def histories(jobs: AdTable, now: int) -> Rows:
    """Returns labels that differ between jobs of which different things are said."""
    looping, cooling = in_restart_loop(jobs), jobs.numbers(COOL_DOWN) >= now
    codes = [jobs.column(name).codes * looping for name in _OF_A_LOOP if looping.any()]
    return joint(looping.astype(np.intp), jobs.column(COOL_DOWN).codes * cooling, *codes)[0]
