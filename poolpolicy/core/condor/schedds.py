"""What we note about schedds: which are the pool's own, and each user's limit on running jobs."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Column

# Set on a job whose user has a MaxJobsRunning in the schedd's user ads, which HTCondor has had since 25.4.
USER_LIMIT_COLUMN = "PoolPolicyUserLimit"
USER_LIMITS_SINCE = (25, 4)


def is_own(name: str, patterns: Sequence[str]) -> bool:
    """With no patterns every schedd is. Any other only flocks here."""
    return not patterns or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def with_user_limits(jobs: AdTable, users: AdTable) -> AdTable:
    limits = {users.text("User", row): users.text("MaxJobsRunning", row) for row in range(len(users))}
    if not any(limits.values()):
        return jobs
    of_jobs = jobs.column("User").map(lambda user: limits.get(user, ABSENT) if user else ABSENT, object)
    return jobs.with_columns([Column.of(USER_LIMIT_COLUMN, of_jobs.tolist())])
