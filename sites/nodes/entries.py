"""A factory entry, and the slot ad that stands in for its pilots until the pool has shown one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.units import size
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME


@dataclass(frozen=True)
class PilotKind:
    """A size of None is not stated: the pilot takes what it finds."""

    # What its pilots advertise as their entry. The entries of a set share one such name.
    name: str
    cpus: int | None = None
    memory_mb: int | None = None
    gpus: int | None = 0
    seconds: int | None = None
    # The ClassAd text of what else its pilots advertise.
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def has_gpus(self) -> bool:
        return self.gpus != 0

    @property
    def size_name(self) -> str:
        """Returns a name for a class of such entries, such as 8c-20GB."""
        memory = re.sub("[ ,]", "", size(self.memory_mb)) if self.memory_mb else ""
        gpus = f"{self.gpus or ''}gpu" * self.has_gpus
        return "-".join(filter(None, [gpus, f"{self.cpus}c" if self.cpus else "wholenode", memory]))


def stand_ins(kinds: Sequence[tuple[str, PilotKind]], now: int) -> AdTable:
    """Returns an ad for each site's name and kind. It lacks whatever the entry does not state."""
    return AdTable.from_ads(_stand_in(site, kind, now) for site, kind in kinds)


def _stand_in(site: str, kind: PilotKind, now: int) -> dict[str, str]:
    sizes = {"Cpus": kind.cpus, "Memory": kind.memory_mb, "GPUs": kind.gpus}
    stated = {name: str(amount) for name, amount in sizes.items() if amount is not None}
    life = {"GLIDEIN_ToDie": str(now + kind.seconds), "DaemonStartTime": str(now)} if kind.seconds else {}
    return {
        **kind.attributes,
        # An entry that lists GPUs without a number has at least one. As a literal, that would be taken for its size.
        **{"TotalGPUs": "1", "TotalSlotGPUs": "MY.TotalGPUs"},
        **{prefix + name: text for name, text in stated.items() for prefix in ("", "Total", "TotalSlot")},
        **life,
        stamps.STAND_IN: "true",
        stamps.SITE: quote(site),
        "GLIDEIN_Site": kind.attributes.get("GLIDEIN_Site", quote(site)),
        ENTRY_NAME: quote(kind.name),
        "Name": quote(f"slot1@entry-{kind.name}"),
        "State": quote(stamps.AWAY),
        "PartitionableSlot": "true",
        "Start": "true",
        "WithinResourceLimits": " && ".join(f"(TARGET.Request{name} ?: 0) <= MY.{name}" for name in stated) or "true",
        "Requirements": "START && WithinResourceLimits",
    }
