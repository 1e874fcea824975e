"""Recording the pool's figures, thinning them, and reading them back for charts."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from jobs.analysis import Analysis
from jobs.capacity.core_states import core_states
from jobs.models import Sample

SPANS = {"day": timedelta(days=1), "week": timedelta(days=7), "month": timedelta(days=31)}
SHORTEST_INTERVAL = timedelta(seconds=55)
HOURLY_KEPT = timedelta(days=35)


def figures_of(analysis: Analysis) -> dict[str, int]:
    capacity = analysis.capacity()
    cores = {"busy": core_states(analysis).totals()["busy"], "usable": capacity.usable_cores}
    return cores | {"stranded": capacity.stranded_cores} | analysis.verdict_counts()


def record_sample(figures: dict[str, int], time: datetime) -> None:
    last = Sample.objects.filter(time__lte=time).values_list("time", flat=True).last()
    if last and time - last < SHORTEST_INTERVAL:
        return
    Sample.objects.create(
        time=time, figures=figures, hourly=not last or last.timestamp() // 3600 < time.timestamp() // 3600
    )
    Sample.objects.filter(time__lt=time - SPANS["day"], hourly=False).delete()
    Sample.objects.filter(time__lt=time - HOURLY_KEPT).delete()


def samples_over(span: str) -> list[dict[str, Any]]:
    samples = Sample.objects.filter(time__gte=timezone.now() - SPANS[span])
    rows = (samples if span == "day" else samples.filter(hourly=True)).values_list("time", "figures")
    return [{"time": int(time.timestamp()), **figures} for time, figures in rows]
