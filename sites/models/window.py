"""Windows: another tier for a site, or for one class of its nodes, from one time to another."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from poolpolicy.core.units import utc
from sites.models.site import Site
from sites.models.tier import Tier


class Window(models.Model):
    class State(models.TextChoices):
        UPCOMING = "upcoming"
        ACTIVE = "active"
        SPENT = "spent"
        OVER = "over"

    counted_fields = ("core_hours_used", "gpu_hours_used")

    site = models.ForeignKey(Site, models.CASCADE, related_name="windows")
    node_class = models.CharField(max_length=64, blank=True)
    # A tier may be deleted once its windows are over, and they then keep its name.
    tier = models.ForeignKey(Tier, models.SET_NULL, null=True, related_name="windows")
    tier_name = models.CharField(max_length=64)
    starts = models.DateTimeField()
    ends = models.DateTimeField()
    core_hours = models.FloatField(null=True, blank=True)
    gpu_hours = models.FloatField(null=True, blank=True)
    reason = models.TextField()
    author = models.CharField(max_length=200)
    core_hours_used = models.FloatField(default=0)
    gpu_hours_used = models.FloatField(default=0)
    # The site's first revision that had it.
    first_revision = models.PositiveIntegerField(default=0)
    # When a spent budget ended it, and the site's revision that took it out.
    spent_at = models.DateTimeField(null=True, blank=True)
    spent_revision = models.PositiveIntegerField(default=0)
    # The last event that the webhooks were told of it.
    announced = models.CharField(max_length=32, blank=True)
    # The tier that its files last had, by which its overrun is counted.
    counted_tier = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["starts", "id"]

    def __str__(self) -> str:
        return f"of {self.place} from {utc(self.starts.timestamp())}"

    def get_absolute_url(self) -> str:
        return reverse("window", args=[self.pk])

    @classmethod
    def live(cls) -> models.QuerySet["Window"]:
        """Returns the coming and the active ones, which are those in the files."""
        return cls.objects.filter(ends__gt=timezone.now(), spent_at=None).select_related("site", "tier")

    @property
    def place(self) -> str:
        return f"class {self.node_class} at {self.site}" if self.node_class else f"site {self.site}"

    @property
    def shown_tier(self) -> str:
        return self.tier.name if self.tier else self.tier_name

    @property
    def state(self) -> str:
        if self.spent_at:
            return self.State.SPENT
        now = timezone.now()
        return self.State.OVER if now >= self.ends else self.State.ACTIVE if now >= self.starts else self.State.UPCOMING

    @property
    def budgets(self) -> list[tuple[str, float, float | None]]:
        """Returns the unit, the hours used and the hours promised, for cores and, if they count, for GPUs."""
        of_gpus = [("GPU-hours", self.gpu_hours_used, self.gpu_hours)] * bool(self.gpu_hours or self.gpu_hours_used)
        return [("core-hours", self.core_hours_used, self.core_hours), *of_gpus]

    @property
    def share_used(self) -> float:
        return max((used / promised for _, used, promised in self.budgets if promised), default=0)

    @property
    def core_hours_overrun(self) -> float:
        return max(self.core_hours_used - self.core_hours, 0) if self.core_hours else 0

    @property
    def gpu_hours_overrun(self) -> float:
        return max(self.gpu_hours_used - self.gpu_hours, 0) if self.gpu_hours else 0

    def as_data(self) -> dict[str, Any]:
        names = ("node_class", "starts", "ends", "core_hours", "gpu_hours")
        return {"tier": self.shown_tier} | {name: getattr(self, name) for name in names}
