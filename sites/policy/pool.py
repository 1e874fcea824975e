"""The policy of the whole pool, as a revision stores it."""

from dataclasses import dataclass

from sites.policy.who import EVERYONE, Who


@dataclass(frozen=True)
class QosPolicy:
    """A class takes times above `min_minutes`, up to and including `max_minutes`."""

    name: str
    kind: str
    min_minutes: int
    max_minutes: int
    users: Who = EVERYONE
    automatic: bool = False
    unlimited: bool = False

    def takes_kind(self, gpu: bool) -> bool:
        return self.kind in ("any", "gpu" if gpu else "cpu")


@dataclass(frozen=True)
class PoolPolicy:
    early_preemption: bool = False
    reservation_minutes: int = 30
    default_minutes: int = 60
    qos_mode: str = "report"
    classes: tuple[QosPolicy, ...] = ()
    stamps_in_history: bool = False


@dataclass(frozen=True)
class PilotsPolicy:
    """The revision of each site that the pilots' file holds, by the site's key."""

    sites: dict[str, int]
