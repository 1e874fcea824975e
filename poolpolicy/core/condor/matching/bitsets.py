"""Sets of slots as Python integers, whose bit i stands for position i."""

import numpy as np
from numpy.typing import NDArray

from poolpolicy.core.condor.ads.table import Mask, Rows


def of(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def mask(bits: int, size: int) -> Mask:
    data = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(bool)


def words(bits: int, size: int) -> NDArray[np.uint64]:
    """Returns 64 positions in each."""
    return np.frombuffer(bits.to_bytes((size + 63) // 64 * 8, "little"), np.uint64)


def without(bits: int, others: int) -> int:
    """Python is slower at `bits & ~others`, since it makes a negative number of the same length."""
    return bits ^ (bits & others)


def positions(bits: int) -> Rows:
    return np.flatnonzero(mask(bits, bits.bit_length()))


def first(bits: int) -> int:
    return (bits ^ (bits - 1)).bit_length() - 1 if bits else -1


def span(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)
