"""The config that daemons have told us, and the obstacles in it that someone has accepted."""

from django.db import models


class DaemonConfig(models.Model):
    """Stored once for all the daemons that have it."""

    digest = models.CharField(max_length=32, primary_key=True)
    knobs = models.JSONField()


class ConfigReading(models.Model):
    kind = models.CharField(max_length=16)
    name = models.TextField()
    site_key = models.CharField(max_length=32, blank=True, db_index=True)
    epoch = models.TextField()
    time = models.DateTimeField()
    config = models.ForeignKey(DaemonConfig, models.CASCADE, null=True, related_name="readings")
    problem = models.TextField(blank=True)
    # Set by an edit of its site.
    is_due = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "name"], name="one_reading_of_a_daemon")]


class AcceptedObstacles(models.Model):
    """One row for a site or the pool. The audit log has who accepted each, and its words."""

    channel = models.CharField(max_length=32, primary_key=True)
    keys = models.JSONField(default=list)
