"""The stored analysis of a snapshot."""

from django.db import models

from poolpolicy.core.pool.models import Snapshot

# Results are derived, so one in another format is worked out again rather than migrated.
FORMAT = 4


class Result(models.Model):
    snapshot = models.OneToOneField(Snapshot, models.CASCADE, primary_key=True)
    format = models.PositiveSmallIntegerField()
    summary = models.BinaryField()
    # Remembered pilots that stood in for absent ones.
    away = models.BinaryField()
    # What only one job's or slot's page needs.
    detail = models.BinaryField()
    supply = models.BinaryField()

    class Meta:
        ordering = ["-snapshot_id"]
