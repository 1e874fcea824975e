"""Judging what is left of each slot against the unplaced job that comes nearest to fitting it."""

from collections import defaultdict, deque
from functools import lru_cache
from operator import ge

import numpy as np

from jobs.capacity.filling import Filling
from jobs.capacity.fit import Fit
from jobs.matching.causes import CAUSES
from jobs.matching.supply import STANDARD_RESOURCES
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.matching import bitsets

NOBODY = 255
# For each combination of causes: fewer causes first, then the earlier cause. The remainder by 8 is that cause.
_RANKS = bytes(causes.bit_count() * 8 + bitsets.first(causes or 128) for causes in range(256))
NO_CAUSE = _RANKS[0]
_FLAG_BYTES = 20_000_000
_COMPARED_WITH = 8


def nearest_jobs(fit: Fit, filling: Filling, unplaced: list[int], stranded: Rows) -> tuple[Rows, Rows]:
    """Returns, by free slot, the rank of the causes against the nearest of these shapes, and that shape."""
    left, count = filling.left, filling.left.shape[1]
    best, nearest = np.full(len(stranded), NOBODY, np.uint8), np.full(len(stranded), -1)
    amounts = np.ascontiguousarray(left[: len(STANDARD_RESOURCES), stranded])
    kept = max(16, _FLAG_BYTES // max(len(stranded), 1))

    @lru_cache(maxsize=kept)
    def holds_on(place: int, slots: int) -> np.ndarray:
        return bitsets.mask(slots, count)[stranded].view(np.uint8) * np.uint8(1 << place)

    @lru_cache(maxsize=kept)
    def short_of(resource: int, request: float) -> np.ndarray:
        return (amounts[resource] < request).view(np.uint8) * np.uint8(1 << CAUSES.index(STANDARD_RESOURCES[resource]))

    def against_now(shape: int) -> tuple[int, ...]:
        against = fit.against[shape]
        if closed := filling.leftovers.closed_to(shape):
            return tuple(slots | closed.get(cause, 0) for cause, slots in zip(CAUSES, against, strict=True))
        return against

    causes = np.empty(len(stranded), np.uint8)
    tried: defaultdict[tuple[int, ...], deque[list[float]]] = defaultdict(lambda: deque(maxlen=_COMPARED_WITH))
    for shape in unplaced if len(stranded) else []:
        against, requests = against_now(shape), fit.requests[shape, : len(amounts)].tolist()
        # One that asks for no less than an earlier one, and is otherwise alike, is nearer to no slot.
        if any(all(map(ge, requests, earlier)) for earlier in tried[against]):
            continue
        tried[against].append(requests)
        causes.fill(0)
        for resource, request in enumerate(requests):
            causes |= short_of(resource, request)
        for place, slots in enumerate(against):
            if slots:
                causes |= holds_on(place, slots)
        ranks = np.frombuffer(causes.tobytes().translate(_RANKS), np.uint8)
        if (better := ranks < best).any():
            best[better], nearest[better] = ranks[better], shape
    all_ranks, shapes = np.full(count, NOBODY), np.full(count, -1)
    all_ranks[stranded], shapes[stranded] = best, nearest
    return all_ranks, shapes
