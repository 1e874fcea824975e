"""The daemons whose config is read: every node, a few pilots of each entry, the schedds and the negotiators."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from poolpolicy.core.condor.ads.table import AdTable, Rows
from sites.nodes.preflight.own_config import WANTED, DaemonKind, OwnConfig
from sites.nodes.slots import Slots
from sites.policy import stamps

PILOTS_OF_AN_ENTRY = 2
_LIFE = ("MyAddress", "DaemonStartTime", "DaemonLastReconfigTime")


@dataclass(frozen=True)
class Reader:
    """A daemon that reads a file of ours. `subject` is what an obstacle calls it, since pilots come and go."""

    kind: DaemonKind
    name: str
    subject: str
    address: str
    # Changes whenever the daemon reads its config anew.
    epoch: str

    @property
    def request(self) -> tuple[str, str, str]:
        return self.address, *WANTED[self.kind]


@dataclass(frozen=True)
class Reading:
    """A daemon's config, or else the end of a sentence on why it did not tell it."""

    epoch: str
    time: datetime
    config: OwnConfig | None
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Readings:
    """The last reading of each daemon, by kind and name."""

    known: Mapping[tuple[str, str], Reading] = field(default_factory=dict)

    def of(self, reader: Reader) -> Reading | None:
        return self.known.get((reader.kind, reader.name))

    def config(self, kind: DaemonKind, name: str) -> OwnConfig | None:
        return reading.config if (reading := self.known.get((kind, name))) else None

    def lacks(self, reader: Reader) -> bool:
        """Whether the daemon can be asked, and has not been since it last read its config."""
        return bool(reader.address) and ((reading := self.of(reader)) is None or reading.epoch != reader.epoch)


def readers_among(slots: Slots, rows: Rows, readings: Readings) -> list[Reader]:
    """Pilots that have been read come first, so that the sample changes only when one of them ends."""
    rows = rows[~slots.dynamic[rows] & ~slots.away[rows]]
    found, taken = [], dict[str, int]()
    for name, members in sorted(
        slots.nodes_of(rows).items(), key=lambda node: (DaemonKind.PILOT, node[0]) not in readings.known
    ):
        row = int(members[slots.amount("DaemonLastReconfigTime")[members].argmax()])
        if not slots.pilot[row]:
            found.append(_reader(DaemonKind.NODE, name, name, slots.ads, row))
        elif (
            taken.get(entry := slots.ads.strings("GLIDEIN_Entry_Name")[row] or slots.site[row], 0) < PILOTS_OF_AN_ENTRY
        ):
            taken[entry] = taken.get(entry, 0) + 1
            found.append(_reader(DaemonKind.PILOT, name, f"the pilots of {entry}", slots.ads, row))
    return found


def readers_of(kind: DaemonKind, ads: AdTable) -> list[Reader]:
    """Returns one for each schedd or negotiator in the table."""
    return [_reader(kind, name, f"{kind} {name}", ads, row) for row, name in enumerate(ads.strings("Name").tolist())]


def _reader(kind: DaemonKind, name: str, subject: str, ads: AdTable, row: int) -> Reader:
    digest = stamps.file_digest_of("STARTD" if kind in (DaemonKind.NODE, DaemonKind.PILOT) else kind.upper())
    epoch = " ".join(ads.text(attribute, row) for attribute in (*_LIFE, digest))
    return Reader(kind, name, subject, ads.strings("MyAddress")[row], epoch)
