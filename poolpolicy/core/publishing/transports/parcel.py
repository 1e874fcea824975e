"""A file on its way to a target, and the rules for what it may replace. Every transport asks before it writes."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal

from poolpolicy.core.publishing.header import read_header, read_subject
from poolpolicy.core.publishing.models import Revision, Target
from poolpolicy.core.publishing.transports.outcome import DeliveryError

HEAD_BYTES = 600


def checksum_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Found:
    """What lies where our file goes. `head` is the start of a file's text."""

    kind: Literal["nothing", "file", "other"]
    checksum: str = ""
    head: str = ""

    @property
    def copy_suffix(self) -> str:
        return f"edited-{self.checksum[:12]}"


class Step(Enum):
    LEAVE = auto()
    WRITE = auto()
    COPY_THEN_WRITE = auto()


@dataclass
class Parcel:
    revision: Revision
    file: str
    # The checksum of what this target last delivered to the same place, for whichever site.
    delivered_checksum: str = ""
    # For git, a commit that is known to hold this very file.
    commit: str = ""
    # Only find out what is there.
    is_dry_run: bool = False

    # What the transport met and did.
    was_written: bool = False
    numbers_seen: set[int] = field(default_factory=set)
    sights: Counter[str] = field(default_factory=Counter)
    copies: list[str] = field(default_factory=list)
    _stored: dict[tuple[str, int], Revision | None] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.revision.files[self.file]

    @cached_property
    def checksum(self) -> str:
        return checksum_of(self.text)

    def step_at(self, place: str, found: Found) -> Step:
        """Returns what to do about `found`, or raises DeliveryError if it must not be replaced."""
        channel, number = read_header(found.head) or ("", 0)
        if channel == self.revision.channel_id:
            self.numbers_seen.add(number)
        if self.is_dry_run:
            self.sights[self._describe(found, channel, number)] += 1
            return Step.LEAVE
        if found.checksum == self.checksum:
            return Step.LEAVE
        # An empty file is a placeholder, and holds nothing that could be lost.
        if found.kind == "nothing" or (found.checksum and found.checksum in (self.delivered_checksum, checksum_of(""))):
            return Step.WRITE
        if found.kind == "other":
            raise DeliveryError(f"{place} is a link, a folder or a special file, so it was left alone. Move it away.")
        if not channel:
            raise DeliveryError(
                f"{place} is not PoolPolicy's file, so it was left alone. Move it away, or choose another folder."
            )
        if channel != self.revision.channel_id:
            if self._is_abandoned(found, channel, number):
                return Step.WRITE
            raise DeliveryError(
                f"{place} is another site's file ({read_subject(found.head) or channel}), so it was left alone. If "
                "the place has changed sites, take it out of that site's targets, then move the file away."
            )
        if number > self.revision.number:
            raise DeliveryError(
                f"{place} holds revision {number}, which is newer than {self.revision.number}, so it was left alone. "
                "Check that the draft has all that the file has, and publish again; or move the file away."
            )
        return Step.WRITE if self._is_as_published(found, channel, number) else Step.COPY_THEN_WRITE

    def _describe(self, found: Found, channel: str, number: int) -> str:
        if found.kind == "nothing":
            return "no file"
        if channel != self.revision.channel_id:
            return "another site's file" if channel else "a file that is not ours"
        is_known = found.checksum == self.checksum or self._is_as_published(found, channel, number)
        return f"revision {number}" + ("" if is_known else ", with content that this database lacks")

    def _is_as_published(self, found: Found, channel: str, number: int) -> bool:
        if (channel, number) not in self._stored:
            self._stored[channel, number] = Revision.objects.filter(channel=channel, number=number).first()
        stored = self._stored[channel, number]
        return stored is not None and checksum_of(stored.files.get(self.file, "")) == found.checksum

    def _is_abandoned(self, found: Found, channel: str, number: int) -> bool:
        """Whether it is the neutral file of a released site that no target delivers any more."""
        return (
            self._is_as_published(found, channel, number)
            and Revision.objects.filter(channel=channel, number=number, policy__released=True).exists()
            and not Target.objects.filter(channel=channel).exists()
        )
