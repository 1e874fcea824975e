"""Sets of slots as Python integers, whose bit i stands for position i."""

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Rows


def of(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def mask(bits: int, size: int) -> Mask:
    data = np.frombuffer(bits.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(bool)


def positions(bits: int) -> Rows:
    return np.flatnonzero(mask(bits, bits.bit_length()))


def first(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def span(start: int, stop: int) -> int:
    return (1 << stop) - (1 << start)
