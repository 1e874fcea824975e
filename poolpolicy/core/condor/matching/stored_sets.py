"""Data that holds sets of slots, as bytes. The sets are most of it, and neither compress nor read quickly as text."""

import json
import zlib
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from poolpolicy.core.condor.matching import bitsets

# Returns the number that stands for a set in the data.
NumberOf = Callable[[int], int]
_LENGTH_BYTES = 8


def pack(describe: Callable[[NumberOf], Any]) -> bytes:
    """`describe` returns the data, in the types of JSON."""
    numbers: dict[bitsets.Key, int] = {}
    # Hashing a set reads all of it, and most are met many times. Each is kept, so that its id stays its own.
    met: dict[int, tuple[int, int]] = {}

    def number_of(bits: int) -> int:
        if id(bits) not in met:
            met[id(bits)] = numbers.setdefault(bitsets.key(bits), len(numbers)), bits
        return met[id(bits)][0]

    data = describe(number_of)
    sets = [bits.to_bytes((bits.bit_length() + 7) // 8, "little") for _, bits in numbers]
    head = zlib.compress(json.dumps([data, list(map(len, sets))], separators=(",", ":")).encode(), 1)
    return b"".join([len(head).to_bytes(_LENGTH_BYTES), head, *sets])


def unpack(packed: bytes) -> tuple[Any, Sequence[int]]:
    """Returns the data, and the sets by their numbers."""
    view = memoryview(packed)
    start = _LENGTH_BYTES + int.from_bytes(view[:_LENGTH_BYTES])
    data, lengths = json.loads(zlib.decompress(view[_LENGTH_BYTES:start]))
    return data, [int.from_bytes(view[a:b], "little") for a, b in pairwise(accumulate(lengths, initial=start))]
