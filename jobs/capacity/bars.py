"""Stacked bars of idle cores."""

from dataclasses import dataclass

from jobs.capacity.figures import Cores
from jobs.matching.causes import CAUSE_TITLES

TITLES = {"usable": "Usable"} | CAUSE_TITLES


@dataclass(frozen=True)
class Segment:
    key: str
    title: str
    cores: int
    # In per cent of the bar's width.
    start: float
    width: float


def segments(cores: Cores, scale: int) -> list[Segment]:
    found, start = [], 0.0
    for key, amount in ({"usable": cores.usable_cores} | cores.stranded).items():
        if amount:
            found.append(Segment(key, TITLES[key], amount, round(start, 2), round(100 * amount / scale, 2)))
            start += 100 * amount / scale
    return found
