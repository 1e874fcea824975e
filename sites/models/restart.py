"""Requests to restart a node peacefully, and how far each has got."""

from django.db import models
from django.utils import timezone

from sites.models.block import Block
from sites.models.site import Site


class Restart(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        FINISHING_JOBS = "finishing jobs"
        RESTARTED = "restarted"
        FAILED = "failed"

    site = models.ForeignKey(Site, models.CASCADE, related_name="restarts")
    node = models.TextField()
    author = models.CharField(max_length=150)
    reason = models.TextField()
    time = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State.choices, default=State.PENDING, db_index=True)
    detail = models.TextField(blank=True)
    # The startd's DaemonStartTime, by its own clock. A later one proves the restart.
    started = models.BigIntegerField()
    try_at = models.DateTimeField(default=timezone.now)
    # Keeps new jobs off the machine until the startd has had its command.
    block = models.OneToOneField(Block, models.SET_NULL, null=True, related_name="restart")
    is_block_shown = models.BooleanField(default=False)
    # When a poll last showed the node while it finished its jobs. If it then stays away, it is gone.
    last_seen = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-time", "node"]

    @property
    def tone(self) -> str:
        return {"restarted": "good", "failed": "bad"}.get(self.state, "info")
