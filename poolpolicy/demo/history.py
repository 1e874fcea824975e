"""A made-up month of the sample pool's figures, for the charts."""

import math
import random
from datetime import timedelta

from django.utils import timezone

from jobs.models import Sample, UsagePeriod
from jobs.services.usage import add_to_period
from jobs.usage.ledger import Ledger


def invent_history(figures: dict[str, int]) -> None:
    """Waves around today's figures."""
    now, rng = timezone.now(), random.Random(1)

    def sample(minutes_ago: int) -> Sample:
        days = minutes_ago / 1440
        varied = {
            name: round(
                value
                * (
                    1
                    + (0.04 if name == "busy" else 0.2)
                    * (
                        math.sin(2 * math.pi * days * (1 + place % 2))
                        + math.sin(days / (place + 1))
                        + rng.gauss(0, 0.08)
                    )
                )
            )
            for place, (name, value) in enumerate(figures.items())
        }
        return Sample(time=now - timedelta(minutes=minutes_ago), figures=varied, hourly=minutes_ago % 60 == 0)

    Sample.objects.bulk_create(map(sample, [*range(10, 1440, 10), *range(1440, 31 * 1440, 60)]))


def invent_usage(hourly: Ledger) -> None:
    """Ten weeks of days that are like this hour, with one on which the server was down."""
    today, rng = timezone.now().date(), random.Random(1)
    for back in range(70, 0, -1):
        day, seen = today - timedelta(days=back), 0.4 if back == 9 else 1
        load = rng.uniform(0.85, 1) * (0.8 if day.weekday() > 4 else 1)
        ledger = Ledger(hourly.keys, hourly.hours * [load, load, 1] * 24 * seen)
        add_to_period(UsagePeriod(first=day, last=day), [ledger], 86400 * seen)
