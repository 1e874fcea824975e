"""A machine or a site that takes no new job for a while."""

from django.db import models
from django.utils import timezone

from sites.models.site import Site
from sites.names import NameCheck


class Block(models.Model):
    # With a machine, the site that the machine belonged to when it was blocked, if any.
    site = models.ForeignKey(Site, models.CASCADE, null=True, blank=True, related_name="blocks")
    machine = models.CharField(max_length=253, blank=True, validators=[NameCheck("machine")])
    reason = models.TextField()
    author = models.CharField(max_length=200)
    created = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField()
    # The first revision of the pool's files that holds it.
    pool_revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["expires", "id"]

    def __str__(self) -> str:
        return f"of machine {self.machine}" if self.machine else f"of site {self.site}"

    @classmethod
    def active(cls) -> models.QuerySet["Block"]:
        return cls.objects.filter(expires__gt=timezone.now()).select_related("site")

    @property
    def sentence(self) -> str:
        state = "blocked" if self.machine else "paused"
        return f"{state} by {self.author} until {self.expires:%Y-%m-%d %H:%M} UTC ({self.reason[:200]})"
