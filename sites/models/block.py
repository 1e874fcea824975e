"""A machine or site that takes no new job for a while, or a user who is banned or capped for a while."""

from datetime import datetime, timedelta
from enum import StrEnum

from django.db import models
from django.utils import timezone

from poolpolicy.core.publishing.models import HeldEdit
from poolpolicy.core.units import count
from sites.models.site import Site
from sites.names import NameCheck


class Block(models.Model):
    class Kind(StrEnum):
        MACHINE, SITE, BAN, CAP = "machine", "site", "ban", "cap"

    # With a machine, the site that the machine belonged to when it was blocked, if any.
    site = models.ForeignKey(Site, models.CASCADE, null=True, blank=True, related_name="blocks")
    machine = models.CharField(max_length=253, blank=True, validators=[NameCheck("machine")])
    user = models.CharField(max_length=420, blank=True, default="", validators=[NameCheck("account")])
    max_cores = models.PositiveIntegerField(null=True, blank=True)
    reason = models.TextField()
    author = models.CharField(max_length=200)
    created = models.DateTimeField(default=timezone.now)
    # Set for a downtime, which was made ahead of its start.
    later = models.DateTimeField(null=True, blank=True)
    drain = models.BooleanField(default=True)
    expires = models.DateTimeField()
    # The first revision of the pool's files that holds it.
    pool_revision = models.PositiveIntegerField(default=0)
    vacate_after_minutes = models.PositiveIntegerField(null=True, blank=True)
    # The runs that have been told to leave, each as its slot, job and start.
    vacated = models.JSONField(default=list, blank=True)
    empty_since = models.DateTimeField(null=True, blank=True)
    # Whether the negotiators were last seen to hold a cap.
    is_applied = models.BooleanField(default=False)
    # Why the worker could not set a cap, or vacate.
    trouble = models.TextField(blank=True, default="")

    class Meta:
        ordering = ["expires", "id"]

    def __str__(self) -> str:
        if self.user:
            return f"of user {self.user}" + (f" above {count(self.max_cores, 'core')}" if self.max_cores else "")
        return f"of machine {self.machine}" if self.machine else f"of site {self.site}"

    @classmethod
    def active(cls) -> models.QuerySet["Block"]:
        return cls.objects.filter(expires__gt=timezone.now()).select_related("site")

    @classmethod
    def not_held(cls) -> models.QuerySet["Block"]:
        """Returns the active ones, without those that were added on a read-only server and still wait."""
        return cls.active().exclude(pk__in=HeldEdit.objects.filter(model=cls._meta.label_lower).values("object_id"))

    @classmethod
    def before_held_edits(cls) -> list["Block"]:
        """Returns the active ones as if nothing had been added or lifted on a read-only server."""
        formers = (edit.former for edit in HeldEdit.objects.filter(model=cls._meta.label_lower))
        return [*cls.not_held(), *(old for old in formers if isinstance(old, Block) and old.expires > timezone.now())]

    @property
    def kind(self) -> Kind:
        if self.user:
            return self.Kind.CAP if self.max_cores else self.Kind.BAN
        return self.Kind.MACHINE if self.machine else self.Kind.SITE

    @property
    def starts(self) -> datetime:
        return self.later or self.created

    @property
    def is_upcoming(self) -> bool:
        return self.later is not None and self.later > timezone.now()

    def covers_time(self, time: datetime) -> bool:
        return self.starts <= time < self.expires

    @property
    def vacates_at(self) -> datetime | None:
        return None if self.vacate_after_minutes is None else self.starts + timedelta(minutes=self.vacate_after_minutes)

    @property
    def sentence(self) -> str:
        capped = f"capped at {count(self.max_cores or 0, 'core')}"
        state = {"machine": "blocked", "site": "paused", "ban": "banned", "cap": capped}[self.kind]
        since = f" from {self.later:%Y-%m-%d %H:%M} UTC" if self.later else ""
        # Without parentheses of its own, a reason can be told from the words around it.
        reason = self.reason[:200].replace("(", "[").replace(")", "]")
        return f"{state} by {self.author}{since} until {self.expires:%Y-%m-%d %H:%M} UTC ({reason})"


class Ceiling(models.Model):
    """A ceiling that a cap has lowered at one negotiator. -1 is none. It outlives the cap until it is put back."""

    negotiator = models.CharField(max_length=500)
    submitter = models.CharField(max_length=500)
    earlier = models.IntegerField()
    # What the negotiator last showed, and what it was then sent. Any other value is someone else's doing.
    seen = models.IntegerField()
    sent = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["negotiator", "submitter"], name="one_ceiling_for_each_submitter")
        ]

    def __str__(self) -> str:
        return f"ceiling of {self.submitter}"
