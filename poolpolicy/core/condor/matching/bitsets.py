"""Sets of slots as Python integers, whose bit i stands for position i."""

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Rows

Key = tuple[int, int]
# One digit of a Python integer, so that dividing by it is quick.
_PRIME = 1_073_741_789


def of(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def mask(bits: int, size: int) -> Mask:
    data = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(bool)


def key(bits: int) -> Key:
    """For a dict. Python's own hash of an integer is the same for sets whose positions lie 61 apart."""
    return bits % _PRIME, bits


def without(bits: int, others: int) -> int:
    """Python is slower at `bits & ~others`, since it makes a negative number of the same length."""
    return bits ^ (bits & others)


def positions(bits: int) -> Rows:
    return np.flatnonzero(mask(bits, bits.bit_length()))


def first(bits: int) -> int:
    return (bits ^ (bits - 1)).bit_length() - 1 if bits else -1


def span(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)
