"""Hours by who used them and where, held by column so that years of them can be summed at once."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from poolpolicy.core.blobs import UnreadableError, seal, unseal
from poolpolicy.core.condor.ads.table import AdTable, Numbers, Strings
from poolpolicy.core.condor.matching.side import joint

KEYS = ("site", "node_class", "tier", "user", "project", "vo", "accounting_group")
# The keys that a slot has even when it is idle.
PLACE_KEYS = KEYS[:3]
AMOUNTS = ("core_hours", "gpu_hours", "provisioned_core_hours")
OTHER = "(other)"

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Ledger:
    """`keys` holds plain text, and `hours` a column for each of AMOUNTS."""

    keys: AdTable
    hours: Numbers

    @classmethod
    def joined(cls, parts: Sequence[Ledger]) -> Ledger:
        hours = np.concatenate([np.zeros((0, len(AMOUNTS))), *(part.hours for part in parts)])
        return cls(AdTable.concatenate([part.keys for part in parts]), hours)

    @classmethod
    def from_bytes(cls, data: bytes) -> Ledger:
        data = unseal(data)
        length = int.from_bytes(data[:8])
        hours = np.frombuffer(zlib.decompress(data[8 + length :]), "<f8").reshape(len(AMOUNTS), -1).T
        return cls(AdTable.from_bytes(data[8 : 8 + length]), hours)

    @classmethod
    def with_seconds(cls, data: bytes | memoryview, seconds_seen: float) -> tuple[Ledger, float]:
        """Opens a stored period. One that is damaged counts as a gap, in which nothing was seen."""
        try:
            return cls.from_bytes(bytes(data)), seconds_seen
        except UnreadableError as error:
            logger.warning("A period of usage cannot be read, and counts as a gap: %s.", error)
            return cls.joined([]), 0

    def to_bytes(self) -> bytes:
        keys = self.keys.to_bytes()
        return seal(len(keys).to_bytes(8) + keys + zlib.compress(self.hours.T.astype("<f8").tobytes(), 1))

    def __len__(self) -> int:
        return len(self.keys)

    def times(self, factor: float) -> Ledger:
        return Ledger(self.keys, self.hours * factor)

    def labelled(self, **keys: str) -> Ledger:
        return Ledger(self.keys.with_values(np.arange(len(self)), keys), self.hours)

    def where(self, key: str, test: Callable[[str], bool]) -> Ledger:
        kept = self.keys.column(key).map(test, bool)
        return Ledger(self.keys.where(kept), self.hours[kept])

    def summed(self, by: Sequence[str]) -> Ledger:
        """Returns a row for each combination of these keys."""
        columns = [self.keys.column(key) for key in by]
        groups, first = joint(np.zeros(len(self), np.intp), *(column.codes for column in columns))
        hours = np.array([np.bincount(groups, amounts, len(first)) for amounts in self.hours.T], np.float64).T
        return Ledger(AdTable(len(first), {column.name: column.take(first) for column in columns}), hours)

    def at_most(self, rows: int) -> Ledger:
        """Past that many rows, the smallest lose their people, and keep their place and their hours."""
        if len(self) <= rows:
            return self
        smallest = np.argsort(-self.hours[:, 0], kind="stable")[rows:]
        smallest = smallest[self.hours[smallest, :2].any(axis=1)]
        return Ledger(self.keys.with_values(smallest, dict.fromkeys(KEYS[3:], OTHER)), self.hours).summed(KEYS)

    def values(self, key: str) -> Strings:
        return self.keys.column(key).map(str, object)
