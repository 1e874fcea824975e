"""Adding each poll to the recorded usage and to the windows' budgets."""

from datetime import UTC, date, datetime, time
from functools import cache, lru_cache
from itertools import groupby

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from jobs.models import UsagePeriod
from jobs.usage.ledger import KEYS, PLACE_KEYS, Ledger
from jobs.usage.sampling import Sampled
from poolpolicy.core.condor.ads.pool_tables import PoolAds
from sites.models import Window
from sites.models.published_policies import all_published
from sites.nodes.slots import Slots
from sites.policy.codec import from_data, to_data
from sites.policy.site import TierPolicy

MAX_ROWS_OF_A_DAY = 50_000
YEARS_KEPT = 10
# A poll stands for the time since the one before it, unless that is more than this many intervals.
_MOST_INTERVALS = 3


# The result refers to the slots, so it cannot be kept with them.
@lru_cache(maxsize=1)
def sampled_poll(slots: Slots, pool: PoolAds) -> Sampled:
    return Sampled(slots, pool.jobs, pool.now)


def record_usage(slots: Slots, pool: PoolAds) -> None:
    if (until := pool.taken_at) is None:
        return
    sampled = sampled_poll(slots, pool)
    hourly, today = sampled.in_an_hour(), until.astimezone(UTC).date()
    # On a large pool a poll may take longer than the interval.
    patience = _MOST_INTERVALS * max(settings.POLL_SECONDS, min((timezone.now() - until).total_seconds(), 900))
    with transaction.atomic():
        days = UsagePeriod.objects.select_for_update().filter(is_month=False, first__lte=today)
        last = days.only("counted_until", "patience_seconds").last()
        since = last.counted_until if last else None
        # This holds back a poll that is stored twice, and the polls after the clock has stepped back.
        if since and since >= until:
            return
        if not last or not since or (until - since).total_seconds() > last.patience_seconds:
            since = until
        midnight = datetime.combine(today, time(), UTC)
        for start, end in [(since, midnight)] * (since < midnight) + [(max(since, midnight), until)]:
            _add_to_day(hourly, start, end, patience)
        _add_to_windows(sampled, since, until)
        if not last or not last.counted_until or last.counted_until < midnight:
            close_days(today)


def _add_to_day(hourly: Ledger, start: datetime, end: datetime, patience: float) -> None:
    day, seconds = start.astimezone(UTC).date(), (end - start).total_seconds()
    period = UsagePeriod.objects.filter(first=day, is_month=False).first() or UsagePeriod(first=day, last=day)
    period.counted_until, period.patience_seconds = end, patience
    add_to_period(period, [hourly.times(seconds / 3600)], seconds)


def add_to_period(period: UsagePeriod, parts: list[Ledger], seconds: float) -> None:
    if period.pk:
        earlier, period.seconds_seen = Ledger.with_seconds(period.whole, period.seconds_seen)
        parts = [*parts, earlier]
    whole = Ledger.joined(parts).summed(KEYS)
    whole = whole if period.is_month else whole.at_most(MAX_ROWS_OF_A_DAY)
    period.whole, period.by_place = whole.to_bytes(), whole.summed(PLACE_KEYS).to_bytes()
    period.seconds_seen += seconds
    period.save()


def close_days(today: date) -> None:
    """Adds the finished days to their months, and deletes what is too old."""
    months = UsagePeriod.objects.filter(is_month=True)
    done = months.aggregate(last=Max("last", default=date.min))["last"]
    days = UsagePeriod.objects.filter(is_month=False, first__gt=done, first__lt=today)
    for first, some in groupby(days.iterator(31), lambda day: day.first.replace(day=1)):
        month, of_month = months.filter(first=first).first() or UsagePeriod(first=first, is_month=True), list(some)
        month.last = of_month[-1].last
        opened = [Ledger.with_seconds(day.whole, day.seconds_seen) for day in of_month]
        add_to_period(month, [ledger for ledger, _ in opened], sum(seconds for _, seconds in opened))
    UsagePeriod.objects.filter(first__lt=today.replace(year=today.year - YEARS_KEPT, day=1)).only("id").delete()


def _add_to_windows(sampled: Sampled, since: datetime, until: datetime) -> None:
    slots, rows = sampled.slots, sampled.rows
    qualifying = cache(sampled.qualifying)
    windows = list(Window.objects.filter(starts__lt=until, ends__gt=since).select_related("site"))
    published = all_published(window.site.key for window in windows).values() if windows else ()
    tiers = {each.number: each.tier for site in published for each in site.policy.windows}
    for window in windows:
        tier = tiers.get(window.pk) or from_data(window.counted_tier, TierPolicy)
        counts = (slots.site[rows] == window.site.name) & qualifying(tier)
        if window.node_class:
            counts &= slots.node_class[rows] == window.node_class
        if window.spent_at:
            # The overrun is what the window had started, and what slots still start that have it in their file.
            began = slots.amount("JobStart")[rows] - (sampled.now - until.timestamp())
            counts &= (began <= window.spent_at.timestamp()) | (
                (window.first_revision <= slots.revision[rows]) & (slots.revision[rows] < window.spent_revision)
            )
        hours = (min(until, window.ends) - max(since, window.starts)).total_seconds() / 3600
        Window.objects.filter(pk=window.pk).update(
            counted_tier=to_data(tier),
            core_hours_used=F("core_hours_used") + hours * float(sampled.cores[counts].sum()),
            gpu_hours_used=F("gpu_hours_used") + hours * float(sampled.gpus[counts].sum()),
        )
