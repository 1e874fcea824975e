"""The values behind a clause that fails: the job's own, those that the slots have, and those that are missing."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from jobs.matching.shapes import Shapes, near_miss
from jobs.why_idle.figures import shortened
from jobs.why_idle.what_if import references
from poolpolicy.core.condor.ads.table import AdTable, Numbers
from poolpolicy.core.condor.ads.withholding import storable
from poolpolicy.core.condor.classads.literals import number_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.units import count, listed
from sites.policy.job_attributes import read_as_written

_MAX_NOTES = 5
_MAX_VALUES = 4
_MAX_VALUE_CHARACTERS = 80
_MAX_DEPTH = 2


class Values:
    """`noun` is what the other side's ads are."""

    def __init__(self, shapes: Shapes, noun: str = "slot") -> None:
        self._jobs, self._slots, self._noun = shapes.ads, shapes.supply.ads, noun
        self._slot_names, self._job_names = frozenset(self._slots.columns), frozenset(self._jobs.columns)
        self._of_slots: dict[tuple[str, int], tuple[str, str]] = {}

    def of(self, text: str, of_job: bool, shape: int, slots: int, *, only_missing: bool = False) -> str:
        """Returns the notes in parentheses, after a space, or ""."""
        notes = dict.fromkeys(self._notes(text, of_job, shape, slots, only_missing, _MAX_DEPTH))
        return f" ({'; '.join(list(notes)[:_MAX_NOTES])})" if notes else ""

    def on_slots(self, name: str, slots: int) -> str:
        """Returns the values that some slots have for an attribute, with counts, or "" if none has it."""
        return self._slot_values(name.lower(), slots)[0]

    def _notes(self, text: str, of_job: bool, shape: int, slots: int, only_missing: bool, depth: int) -> Iterator[str]:
        for scope, name, written in () if reads_of(text).error else references(text)[: 4 * _MAX_NOTES]:
            if name == "currenttime":
                continue
            on_job, (on_slots, expression) = self._jobs.text(name, shape), self._slot_values(name, slots)
            in_own = bool(on_job if of_job else on_slots)
            is_jobs = of_job == (scope == "my" or (not scope and in_own))
            if not (on_job if is_jobs else on_slots):
                if scope != "my" or not only_missing:
                    yield self._missing(name, written, shape, is_jobs, has_scope=bool(scope))
            elif is_jobs and name in read_as_written(text) and reads_of(on_job).uses:
                yield f"its {written} is an expression, and the rule takes only a plain value"
            elif only_missing:
                continue
            elif depth and reads_of(value := on_job if is_jobs else expression or "0").uses:
                yield from self._notes(value, is_jobs, shape, slots, False, depth - 1)
            elif is_jobs:
                yield f"its {written} is {_shown(name, on_job)}"
            else:
                yield f"{written} is {on_slots}"

    def _missing(self, name: str, written: str, shape: int, is_jobs: bool, *, has_scope: bool) -> str:
        if is_jobs:
            miss = near_miss(name, self._job_names)
            hint = (
                f"; it has {_spelling(self._jobs, miss)}, which looks like a typo"
                if self._jobs.text(miss, shape)
                else ""
            )
            return f"{'the job does not define' if has_scope else 'neither ad defines'} {written}{hint}"
        if name in self._slot_names:
            return f"no such {self._noun} defines {written}"
        miss = near_miss(name, self._slot_names)
        return f"no {self._noun} defines {written}" + (
            f"; did you mean {_spelling(self._slots, miss)}?" if miss else ""
        )

    def _slot_values(self, name: str, slots: int) -> tuple[str, str]:
        """Returns them in words, and the commonest as it is written."""
        if name not in self._slot_names:
            return "", ""
        if (name, slots) not in self._of_slots:
            column = self._slots.columns[name]
            counts = np.bincount(column.at(bitsets.positions(slots)), minlength=1)
            codes = np.flatnonzero(counts[1:]) + 1
            codes = codes[np.argsort(-counts[codes], kind="stable")]
            texts = [column.texts[code] for code in codes[:_MAX_VALUES]]
            parts = [
                f"{_shown(name, text)} on {count(counts[code], self._noun)}"
                for code, text in zip(codes, texts, strict=False)
            ]
            if len(codes) > _MAX_VALUES:
                parts.append(
                    f"{count(len(codes) - _MAX_VALUES, 'other value')} on {counts[codes[_MAX_VALUES:]].sum():,}"
                )
                if counts[codes[0]] == 1:
                    parts = [f"different on each of {count(len(codes), self._noun)}, such as {_shown(name, texts[0])}"]
                if np.isfinite(numbers := self._numbers(name)[codes]).all():
                    low, high = (column.texts[codes[place]] for place in (numbers.argmin(), numbers.argmax()))
                    parts = [f"from {low} to {high} on {count(counts[1:].sum(), self._noun)}"]
            parts += [f"undefined on {counts[0]:,}"] * bool(parts and counts[0])
            self._of_slots[name, slots] = listed(parts, most=_MAX_VALUES + 2), next(iter(texts), "")
        return self._of_slots[name, slots]

    @kept_with_first_argument(64)
    def _numbers(self, name: str) -> Numbers:
        """By the code of the attribute's text."""
        return np.array(list(map(number_of, self._slots.columns[name].texts)), np.float64)


def _shown(name: str, text: str) -> str:
    return "empty" if re.fullmatch(r'"\s*"|\{\s*\}', text) else shortened(storable(name, text), _MAX_VALUE_CHARACTERS)


def _spelling(ads: AdTable, key: str) -> str:
    return ads.columns[key].name
