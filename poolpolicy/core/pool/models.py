"""Stored polls."""

import uuid

from django.db import models


class Snapshot(models.Model):
    """One poll: each kind of ad is a whole table of raw attributes."""

    # Names the snapshot in each process's cache; ids can repeat after a restore.
    token = models.UUIDField(default=uuid.uuid4, unique=True)
    taken_at = models.DateTimeField()
    # Seconds by which the pool's clock was ahead of the one that gave `taken_at`.
    clock_gap = models.BigIntegerField(default=0)
    collector = models.TextField(blank=True)
    problems = models.JSONField(default=list)
    slots = models.BinaryField()
    jobs = models.BinaryField()
    schedds = models.BinaryField()
    negotiators = models.BinaryField()
    accounting = models.BinaryField()

    class Meta:
        ordering = ["-id"]


class PollState(models.Model):
    """The one row that says how the last poll went, even when it stored nothing."""

    tried_at = models.DateTimeField()
    as_of = models.DateTimeField(null=True)
    clock_gap = models.BigIntegerField(default=0)
    problems = models.JSONField(default=list)
    # The last snapshot to be analysed, and why those since have not been.
    analysed_as_of = models.DateTimeField(null=True)
    analysis_failure = models.TextField(blank=True)
    # The last poll that every daemon answered, against which a restarted collector is judged.
    whole_at = models.DateTimeField(null=True)
    whole_collector_started = models.BigIntegerField(null=True)
    whole_slots = models.PositiveIntegerField(default=0)
    whole_schedds = models.PositiveIntegerField(default=0)
    # For each schedd that a poll has listed in the last hour, the epoch time of the last such poll.
    schedds_seen = models.JSONField(default=dict)


class QueueReading(models.Model):
    """One schedd's part of the poll that is under way, which any poll worker may take."""

    address = models.TextField()
    version = models.TextField()
    is_taken = models.BooleanField(default=False)
    # When it is done, one of these is set.
    jobs = models.BinaryField(null=True)
    failure = models.TextField(blank=True)
