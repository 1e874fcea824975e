"""The last stage of an analysis: placing the queue on the free slots, within its quotas and limits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from jobs.capacity.allowance import Allowance
from jobs.capacity.filling import CORES, Filling
from jobs.capacity.fit import Fit
from jobs.capacity.stranding import NO_CAUSE, NOBODY, nearest_jobs
from jobs.matching.causes import Cause
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import Mask, Numbers, Rows
from poolpolicy.core.condor.matching import bitsets
from sites.nodes.pairs import pair_rows

_LIMIT, _NO_DEMAND = (list(Cause).index(cause) for cause in (Cause.LIMIT, Cause.NO_DEMAND))


@dataclass(frozen=True, eq=False)
class Placement:
    # By free slot.
    idle: Numbers
    fitting: Numbers
    usable: Numbers
    # By free slot, the place of its cause in Cause, and the shape that it was judged against.
    cause: Rows
    nearest: Rows
    # By job. One that is limited would not start on a new pilot either.
    placed: Mask
    limited: Mask
    # By job, how many that a factory has yet to make of it are neither placed nor limited.
    unplaced_behind: Rows

    @property
    def unplaced(self) -> Mask:
        return ~self.placed & ~self.limited


def place(fit: Fit, supply: Supply, shapes: Rows, behind: Rows, slots: Mask) -> Placement:
    """Puts each job on the first free slot of `slots` that it fits.

    `shapes` has each job's shape, oldest first, and `behind` how many more a factory would make of it.
    """
    open_to = _open_to(fit, shapes, bitsets.of(slots))
    fits = bitsets.mask(reduce(or_, open_to.values(), 0), supply.free_count)
    filling, allowance = Filling(fit, supply, open_to), Allowance(fit.charges)

    # Neighbours of one shape are a run, which ends at the first that finds no slot.
    starts = np.flatnonzero(np.diff(shapes, prepend=-1))
    lengths = np.diff(starts, append=len(shapes))
    wanted = lengths + np.add.reduceat(behind, starts)
    started, allowed = _start(fit, filling, allowance, shapes[starts].tolist(), wanted.tolist())
    place_in_run = np.arange(len(shapes)) - starts.repeat(lengths)
    placed, limited = place_in_run < started.repeat(lengths), place_in_run >= allowed.repeat(lengths)
    unplaced_behind = np.zeros(len(shapes), np.intp)
    unplaced_behind[starts] = (allowed - np.maximum(started, lengths)).clip(0)

    idle = np.where(slots, supply.free_amounts[CORES], 0)
    usable = np.where(slots, idle - filling.left[CORES], 0)
    waiting = np.unique(shapes[starts[started < wanted]]).tolist()
    held_back = {shape for shape in waiting if not allowance.permits(shape)}
    waiting.sort(key=lambda shape: shape not in held_back)
    ranks, nearest = nearest_jobs(fit, filling, waiting, np.flatnonzero(idle > usable))
    fitting = idle * fits
    _count_pairs_once(supply, slots, (idle, fitting, usable), ranks, nearest)
    cause = np.where(ranks == NOBODY, _NO_DEMAND, ranks % 8)
    cause[(ranks == NO_CAUSE) & np.isin(nearest, list(held_back))] = _LIMIT
    return Placement(idle, fitting, usable, cause, nearest, placed, limited, unplaced_behind)


def _open_to(fit: Fit, shapes: Rows, taking_part: int) -> dict[int, int]:
    """Returns the slots that each shape fits. Shapes that fit alike share one tuple of causes, and so one result."""
    against = {shape: fit.against[shape] for shape in np.unique(shapes).tolist()}
    distinct = {id(causes): causes for causes in against.values()}
    left = {key: bitsets.without(taking_part, reduce(or_, causes)) for key, causes in distinct.items()}
    return {shape: left[id(causes)] for shape, causes in against.items()}


def _start(fit: Fit, filling: Filling, allowance: Allowance, shapes: list[int], wanted: list[int]) -> tuple[Rows, Rows]:
    """Returns how many jobs of each run start on the free slots, and how many would with new pilots too."""
    started, allowed = [], []
    for shape, jobs in zip(shapes, wanted, strict=True):
        done = 0
        while done < jobs and filling.open_to[shape] and allowance.permits(shape) and (cores := filling.place(shape)):
            allowance.start(shape, cores)
            done += 1
        started.append(done)
    for shape, jobs, done in zip(shapes, wanted, started, strict=True):
        cores = fit.requests.item(shape, CORES)
        more = allowance.on_new_pilots(shape, jobs - done, cores)
        if fit.could_run[shape]:
            allowance.reserve(shape, more, cores)
        allowed.append(done + more)
    return np.array(started, np.intp), np.array(allowed, np.intp)


def _count_pairs_once(supply: Supply, slots: Mask, cores: tuple[Numbers, ...], ranks: Rows, nearest: Rows) -> None:
    """A pair's core counts only when neither slot is claimed, and then as the better of the two."""
    pairs = supply.pairs
    claimed = pairs[supply.slots.claimed[pair_rows(supply.slots)].any(axis=1)].ravel()
    whole = pairs[(pairs >= 0).all(axis=1)]
    low, high = whole[slots[whole].all(axis=1)].T
    for figure in cores:
        figure[claimed[claimed >= 0]] = 0
        figure[low], figure[high] = np.maximum(figure[low], figure[high]), 0
    nearest[low] = np.where(ranks[high] < ranks[low], nearest[high], nearest[low])
    ranks[low] = np.minimum(ranks[low], ranks[high])
