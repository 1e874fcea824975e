"""A made-up month of the sample pool's figures, for the charts."""

import math
import random
from datetime import timedelta

from django.utils import timezone

from jobs.models import Sample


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
