"""Recorded usage."""

from django.db import models


class UsagePeriod(models.Model):
    """A UTC day, or the finished days of a month, which are kept again so that a long report reads few rows."""

    first = models.DateField()
    last = models.DateField()
    is_month = models.BooleanField(default=False)
    seconds_seen = models.FloatField(default=0)
    # The time of the last poll that was counted, and how long the next may take to follow it.
    counted_until = models.DateTimeField(null=True)
    patience_seconds = models.FloatField(default=0)
    # Ledgers: by every key, and by place alone.
    whole = models.BinaryField()
    by_place = models.BinaryField()

    class Meta:
        ordering = ["first"]
        constraints = [models.UniqueConstraint(fields=["first", "is_month"], name="one_row_for_each_period")]
