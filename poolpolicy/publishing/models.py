"""Channels, their immutable revisions, and the targets that revisions go to."""

from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from poolpolicy.accounts.access import require
from poolpolicy.accounts.models import Role, User
from poolpolicy.publishing.drafts import Draft
from poolpolicy.publishing.files import FILE_NAMES

SCHEMA_VERSION = 1


class Channel(models.Model):
    key = models.CharField(max_length=32, primary_key=True)
    # Of the newest revision; 0 before the first.
    number = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class Revision(models.Model):
    channel = models.ForeignKey(Channel, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    schema = models.PositiveSmallIntegerField(default=SCHEMA_VERSION)
    policy = models.JSONField()
    digest = models.CharField(max_length=32)
    files = models.JSONField()
    # What its publisher worked out from the revisions before it.
    facts = models.JSONField(default=dict)
    author = models.CharField(max_length=200)
    reason = models.TextField()
    time = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["channel", "number"], name="revision_numbers_are_distinct")]

    def __str__(self) -> str:
        return f"revision {self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A revision is immutable. Publish another.")
        super().save(*args, **kwargs)


class Target(Draft):
    class Kind(models.TextChoices):
        FOLDER = "folder", "A folder on the worker"

    noun = "target"
    data_fields = ("channel", "kind", "file", "path", "reconfig")

    channel = models.ForeignKey(Channel, models.PROTECT, related_name="targets")
    kind = models.CharField(max_length=16, choices=Kind.choices, default=Kind.FOLDER)
    file = models.CharField(max_length=32, choices=[(name, name) for name in FILE_NAMES], default="condor")
    path = models.CharField(
        "folder",
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"\A[^\x00-\x1f\x7f$\"'`\\]*\Z", "A path may hold no quote, $, \\ or line break.")],
        help_text="Such as /etc/condor/config.d. It must exist.",
    )
    reconfig = models.BooleanField("After delivery, tell the daemons to read it", default=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(PurePosixPath(self.path, self.file_name))

    def get_absolute_url(self) -> str:
        return f"/policy/targets/{self.pk}/"

    @property
    def file_name(self) -> str:
        return FILE_NAMES[self.file]

    def authorize(self, actor: User) -> None:
        require(actor, Role.ADMIN)

    def clean(self) -> None:
        folder = PurePosixPath(self.path)
        if not folder.is_absolute() or ".." in folder.parts:
            raise ValidationError({"path": "Give the folder's full path, such as /etc/condor/config.d, without “..”."})
        self.path = str(folder)
        others = Target.objects.exclude(pk=self.pk).filter(kind=self.kind, path=self.path)
        if any(other.file_name == self.file_name for other in others):
            raise ValidationError({"path": f"Another target writes {self}; each would overwrite the other."})


class Delivery(models.Model):
    """How far a target has got. Work is due whenever this lags the channel, so a lost message only delays it."""

    target = models.OneToOneField(Target, models.CASCADE, primary_key=True, related_name="delivery")
    target_version = models.CharField(max_length=32, blank=True)
    tried = models.PositiveIntegerField(default=0)
    delivered = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"delivery to {self.target}"
