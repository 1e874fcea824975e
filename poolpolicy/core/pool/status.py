"""Whether what we know of the pool is whole and fresh."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.schedds import is_own
from poolpolicy.core.pool import snapshots
from poolpolicy.core.pool.models import PollState
from poolpolicy.core.units import duration, listed
from poolpolicy.core.web.health import SERVICES, services_down
from poolpolicy.core.web.steps import step_of

# A schedd that the collector no longer lists makes the figures incomplete for this long.
VANISHED_SECONDS = 3600
_LONGEST_STEP = 900


@dataclass(frozen=True)
class PoolStatus:
    as_of: datetime | None
    problems: tuple[str, ...]
    # These go in the banner too, but make no figure wrong.
    notices: tuple[str, ...] = ()
    # How far the first poll has got, until its results are there.
    step: str = ""

    @property
    def complete(self) -> bool:
        return self.as_of is not None and not self.problems


def current_status(shown: PoolAds | None = None) -> PoolStatus:
    """`shown` is the poll that is being read, which may be older than the newest."""
    state, shown = PollState.objects.first(), shown or snapshots.pinned.get()
    down = services_down()
    # On SQLite a full disk silences every service, and is the one thing to mend.
    down = {"disk": down["disk"]} if len(down) == len(SERVICES) else down
    notices = tuple(down.pop(name) for name in ("tasks", "disk") if name in down)
    if state is None:
        return PoolStatus(None, tuple(down.values()), notices, step_of("poll", within=_LONGEST_STEP))
    problems = list(dict.fromkeys([*down.values(), *state.problems, *(_of_an_older(shown, state) if shown else ())]))
    if vanished := _vanished(state):
        problems.append(
            f"The collector no longer lists {'schedds' if vanished[1:] else 'schedd'} {listed(vanished)}, so any jobs "
            "there are missing here. That holds for an hour, or until it is dismissed under Policy, Pool rollout."
        )
    if state.analysis_failure:
        problems.append(_unanalysed(state))
    silence = (timezone.now() - state.tried_at).total_seconds()
    if not down and abs(silence) > _patience():
        since = f"for {duration(silence)}" if silence > 0 else "since this server's clock stepped back"
        problems.append(f"No poll has ended {since}. Check that beat, a worker and the queue are running.")
    step = "" if state.analysed_as_of or problems else step_of("poll", within=_LONGEST_STEP)
    return PoolStatus(
        shown.taken_at if shown else state.as_of, tuple(problems), notices + _clock_notices(state.clock_gap), step
    )


def _patience() -> float:
    return 3 * settings.POLL_SECONDS + 3 * settings.DAEMON_TIMEOUT_SECONDS


def _of_an_older(shown: PoolAds, state: PollState) -> Iterator[str]:
    """Yields what is wrong with a poll, though nothing may be with the newest."""
    yield from shown.problems
    if not shown.taken_at or not state.as_of or shown.taken_at == state.as_of:
        return
    had = {*shown.schedds.strings("Name").tolist(), *_vanished(state)}
    if lacking := sorted(name for name in state.schedds_seen.keys() - had if is_own(name, settings.OWN_SCHEDDS)):
        yield f"The poll that is shown lacks the jobs of {listed(lacking)}. The next has them."
    if (lag := (state.as_of - shown.taken_at).total_seconds()) > _patience():
        yield f"The poll that is shown is {duration(lag)} older than the newest, which is still being opened."


def vanished_schedds() -> list[str]:
    return _vanished(state) if (state := PollState.objects.first()) else []


def _vanished(state: PollState) -> list[str]:
    polled = state.as_of.timestamp() if state.as_of else 0
    return sorted(
        name
        for name, at in state.schedds_seen.items()
        if abs(at - polled) > 0.001 and is_own(name, settings.OWN_SCHEDDS)
    )


def clock_gap() -> int:
    """Returns the seconds to add to a time of this server's to get the pool's."""
    return PollState.objects.values_list("clock_gap", flat=True).first() or 0


def _clock_notices(gap: int) -> tuple[str, ...]:
    notice = (
        f"This server's clock is {duration(abs(gap))} {'behind' if gap > 0 else 'ahead of'} the pool's. Ads are judged "
        "by the pool's clock, and pages show this server's. Set the one that is wrong."
    )
    return (notice,) if gap else ()


def _unanalysed(state: PollState) -> str:
    shown = "missing"
    if state.analysed_as_of:
        shown = f"{duration((timezone.now() - state.analysed_as_of).total_seconds())} old"
    return (
        f"The analysis of the pool failed ({state.analysis_failure}), so jobs and capacity are {shown}. "
        "Each poll tries again; the poll worker's log has the cause."
    )
