"""Whether what we know of the pool is whole and fresh."""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from poolpolicy.condor.units import duration
from poolpolicy.pool.models import PollState


@dataclass(frozen=True)
class PoolStatus:
    as_of: datetime | None
    problems: tuple[str, ...]

    @property
    def complete(self) -> bool:
        return self.as_of is not None and not self.problems


def current_status() -> PoolStatus:
    state = PollState.objects.first()
    if state is None:
        return PoolStatus(None, ())
    problems = list(state.problems)
    silence = (timezone.now() - state.tried_at).total_seconds()
    if silence > 3 * settings.POLL_SECONDS + 3 * settings.DAEMON_TIMEOUT_SECONDS:
        problems.append(
            f"No poll has ended for {duration(silence)}. Check that beat, a worker and the queue are running."
        )
    return PoolStatus(state.as_of, tuple(problems))
