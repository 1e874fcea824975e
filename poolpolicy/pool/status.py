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
    if state.analysis_failure:
        problems.append(_unanalysed(state))
    silence = (timezone.now() - state.tried_at).total_seconds()
    if silence > 3 * settings.POLL_SECONDS + 3 * settings.DAEMON_TIMEOUT_SECONDS:
        problems.append(
            f"No poll has ended for {duration(silence)}. Check that beat, a worker and the queue are running."
        )
    return PoolStatus(state.as_of, tuple(problems))


def _unanalysed(state: PollState) -> str:
    shown = "missing"
    if state.analysed_as_of:
        shown = f"{duration((timezone.now() - state.analysed_as_of).total_seconds())} old"
    return (
        f"The analysis of the pool failed ({state.analysis_failure}), so jobs and capacity are {shown}. "
        "Each poll tries again; the poll worker's log has the cause."
    )
