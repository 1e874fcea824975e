"""Summing the recorded usage over some days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property, partial
from typing import Any

import numpy as np
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from jobs.models import UsagePeriod
from jobs.services.own_view import is_own
from jobs.usage.ledger import AMOUNTS, KEYS, PLACE_KEYS, Ledger
from poolpolicy.core.web.paging import LazyRows

TIME_KEYS = ("day", "month")
GROUPINGS = (*KEYS, *TIME_KEYS)
DEFAULT_DAYS = 30
MAX_ROWS = 2_000_000


@dataclass(frozen=True, eq=False)
class Report:
    first: date
    last: date
    by: Sequence[str]
    # The amounts that it has. Nobody's cores are provisioned but a site's.
    amounts: Sequence[str]
    ledger: Ledger
    coverage: float

    @cached_property
    def rows(self) -> LazyRows:
        """By time if that is a key, and then the largest first."""
        keys = {key: self.ledger.keys.column(key) for key in self.by}
        hours = self.ledger.hours[:, : len(self.amounts)]
        times = [np.argsort(np.argsort(keys[key].texts))[keys[key].codes] for key in TIME_KEYS if key in keys]
        order = np.lexsort([-hours[:, 0], *times])

        def row(number: int) -> dict[str, Any]:
            named = {key: column.texts[column.code_at(number)] for key, column in keys.items()}
            return named | {
                name: round(value, 6) for name, value in zip(self.amounts, hours[number].tolist(), strict=True)
            }

        return LazyRows(order[hours[order].any(axis=1)], row)

    @property
    def totals(self) -> dict[str, float]:
        return dict(zip(self.amounts, self.ledger.hours.sum(axis=0).tolist(), strict=False))


def usage_report(
    by: Sequence[str], first: date | None = None, last: date | None = None, owner: str | None = None, **only: str
) -> Report:
    """The days are UTC's, and both count. `only` keeps the rows that have those keys.

    `owner` keeps one user's, where a name without a domain is of any domain.
    """
    last = last or max(first or date.min, timezone.now().date())
    first = first or last - timedelta(days=DEFAULT_DAYS - 1)
    if last < first:
        raise ValidationError({"to": f"The last day, {last}, is before the first, {first}."})
    tests: list[tuple[str, Callable[[str], bool]]] = [(key, value.__eq__) for key, value in only.items() if value]
    tests += [] if owner is None else [("user", partial(is_own, owner))]
    by, keys = list(dict.fromkeys(by)), {*by, *dict(tests)}
    column = "by_place" if keys <= {*PLACE_KEYS, *TIME_KEYS} else "whole"
    parts, seen, rows = [], 0.0, 0
    for start, seconds, data in _periods(first, last, by).values_list("first", "seconds_seen", column).iterator(31):
        part, covered = Ledger.with_seconds(data, seconds)
        for key, test in tests:
            part = part.where(key, test)
        parts.append(part.summed([key for key in by if key in KEYS]).labelled(day=f"{start}", month=f"{start:%Y-%m}"))
        seen, rows = seen + covered, rows + len(parts[-1])
        if rows > MAX_ROWS and "day" in by:
            raise ValidationError({"by": f"That makes over {MAX_ROWS:,} rows. Ask for fewer days or keys."})
    amounts = AMOUNTS if keys <= {"site", *TIME_KEYS} else AMOUNTS[:2]
    asked = seconds_between(first, last)
    return Report(first, last, by, amounts, Ledger.joined(parts).summed(by), min(seen / asked, 1) if asked else 0)


def seconds_between(first: date, last: date) -> float:
    """Returns how much of those days has passed."""
    now, start = timezone.now(), datetime.combine(first, time(), UTC)
    return max(min((now - start).total_seconds(), ((last - first).days + 1) * 86400), 0)


def coverage_by_day(first: date, last: date) -> dict[str, float]:
    days = UsagePeriod.objects.filter(is_month=False, first__range=(first, last)).values_list("first", "seconds_seen")
    return {str(day): min(seen / max(seconds_between(day, day), 1), 1) for day, seen in days}


def _periods(first: date, last: date, by: Sequence[str]) -> QuerySet[UsagePeriod]:
    periods = UsagePeriod.objects.filter(first__gte=first, last__lte=last)
    if "day" in by:
        return periods.filter(is_month=False)
    months = periods.filter(is_month=True)
    return periods.filter(
        Q(is_month=True) | ~Exists(months.filter(first__lte=OuterRef("first"), last__gte=OuterRef("first")))
    )
