"""What is said of an idle or held job: its verdict, the reason, and the sentence."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Verdict(StrEnum):
    """The worst comes first."""

    NEVER = auto()
    UNKNOWN = auto()
    HELD = auto()
    WAITING = auto()
    MATCHES = auto()
    NO_SLOT_NEEDED = auto()


# Each one's value is its name in lower case. The first line has the causes.
Reason = StrEnum(
    "Reason",
    """
    RETIRING LIFETIME MEMORY DISK GPUS CPUS POLICY REQUIREMENTS
    RESOURCE PARALLEL
    NEGOTIATOR FAIR_SHARE GROUP_QUOTA CEILING CONCURRENCY_LIMIT SCHEDD_LIMIT COOL_DOWN RESTART_LOOP
    BUSY UNAVAILABLE PARTNER_BUSY BLOCKED NO_PILOTS NO_SLOTS DRAINING OFFLINE BACKFILL
    LOAD CLOCK DEFERRED WINDOW DOWNTIME
    HELD SCHEDULER_UNIVERSE GRID_UNIVERSE LOCAL_UNIVERSE NOT_ANALYSED
    """,
)


@dataclass(frozen=True)
class Outcome:
    """What is true of every job of one shape. `sites` are those where it could ever run."""

    verdict: Verdict
    reason: Reason
    headline: str
    message: str
    free_slots: int = 0
    sites: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    job_id: str
    schedd: str
    owner: str
    free_slots: int
    verdict: Verdict
    reason: Reason
    message: str
    person: str
