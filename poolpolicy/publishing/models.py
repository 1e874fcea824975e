"""Channels, their immutable revisions, the targets that revisions go to, and the tokens that pull them."""

from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from poolpolicy.accounts.access import require
from poolpolicy.accounts.models import Role, User
from poolpolicy.publishing import addresses
from poolpolicy.publishing.drafts import Draft
from poolpolicy.publishing.files import FILE_NAMES
from poolpolicy.web.background import start_on_commit

SCHEMA_VERSION = 1


class Channel(models.Model):
    key = models.CharField(max_length=32, primary_key=True)
    # Of the newest revision; 0 before the first.
    number = models.PositiveIntegerField(default=0)
    # The highest number that a node or target has shown, or that a dropped revision had.
    highest_seen = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class Hold(models.Model):
    """Keeps a channel's revisions from going out until a person has decided."""

    class Cause(models.TextChoices):
        READ_ONLY = "read-only", "Changed while the server was read-only"
        RESTORE = "restore", "Restored from a backup"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="holds")
    cause = models.CharField(max_length=16, choices=Cause.choices)
    since = models.DateTimeField(default=timezone.now)
    # The newest revision that the hold does not cover; 0 if it covers all.
    cleared = models.PositiveIntegerField(default=0)
    # Targets and blocks that were changed meanwhile, by "model:id", each as it was before. Null for a new one.
    originals = models.JSONField(default=dict)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["channel", "cause"], name="one_hold_for_each_cause")]

    def __str__(self) -> str:
        return f"{self.cause} hold on {self.channel_id}"


class ReadOnlyServer(models.Model):
    """A row exists while the server last started read-only. Commands beside it do not have its settings."""

    def __str__(self) -> str:
        return "read-only server"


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
        SSH = "ssh", "A folder on other hosts, by ssh"
        GIT = "git", "A git repository"

    noun = "target"
    data_fields = ("channel", "kind", "file", "hosts", "url", "branch", "path", "reconfig")
    # The fields that one kind alone has.
    kind_of_field = {"hosts": Kind.SSH, "url": Kind.GIT, "branch": Kind.GIT}

    channel = models.ForeignKey(Channel, models.PROTECT, related_name="targets")
    kind = models.CharField(max_length=16, choices=Kind.choices, default=Kind.FOLDER)
    file = models.CharField(max_length=32, choices=[(name, name) for name in FILE_NAMES], default="condor")
    hosts = models.JSONField(default=list, blank=True, help_text="Each as [user@]host[:port].")
    url = models.CharField(
        "repository", max_length=500, blank=True, help_text="Such as git@git.example.org:ops/puppet.git. No password."
    )
    branch = models.CharField(max_length=200, blank=True, help_text="Created if need be. Empty means main.")
    path = models.CharField(
        "folder",
        max_length=500,
        blank=True,
        validators=[RegexValidator(r"\A[^\x00-\x1f\x7f$\"'`\\]*\Z", "A path may hold no quote, $, \\ or line break.")],
        help_text="One that exists, such as /etc/condor/config.d. For git, one inside the repository, or empty.",
    )
    reconfig = models.BooleanField("After delivery, tell the daemons to read it", default=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        if self.kind == self.Kind.GIT:
            return f"{self.file_path} on {self.branch} of {self.url}"
        if self.kind == self.Kind.SSH and self.hosts:
            more = len(self.hosts) - 1
            return f"{self.file_path} on {self.hosts[0]}" + (f" and {more:,} more" if more else "")
        return str(self.file_path)

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        start_on_commit("sweep")

    def get_absolute_url(self) -> str:
        return f"/policy/targets/{self.pk}/"

    @property
    def file_name(self) -> str:
        return FILE_NAMES[self.file]

    @property
    def file_path(self) -> PurePosixPath:
        return PurePosixPath(self.path, self.file_name)

    def authorize(self, actor: User) -> None:
        require(actor, Role.ADMIN)

    def clean(self) -> None:
        cleaners: dict[str, Any] = {
            "hosts": addresses.clean_hosts,
            "url": addresses.clean_url,
            "branch": addresses.clean_branch,
            "path": self._clean_path,
        }
        errors = {}
        for name, cleaner in cleaners.items():
            kind = self.kind_of_field.get(name, self.kind)
            try:
                if kind == self.kind:
                    setattr(self, name, cleaner(getattr(self, name)))
                elif getattr(self, name):
                    errors[name] = f"This is for {kind} targets. Empty it, or change the kind from {self.kind}."
            except ValueError as error:
                errors[name] = str(error)
        if errors:
            raise ValidationError(errors)
        for other in Target.objects.exclude(pk=self.pk).filter(kind=self.kind, path=self.path, branch=self.branch):
            if other.file_name == self.file_name and other._places() & self._places():
                raise ValidationError({"path": f"Another target writes {other}; each would overwrite the other."})

    def _clean_path(self, path: str) -> str:
        folder = PurePosixPath(path)
        if self.kind == self.Kind.GIT:
            if {"..", ".git"} & {part.lower() for part in folder.parts}:
                raise ValueError("Give a folder inside the repository, such as files/condor, without “..” or “.git”.")
            return "/".join(part for part in folder.parts if "/" not in part)
        if not folder.is_absolute() or ".." in folder.parts:
            raise ValueError("Give the folder's full path, such as /etc/condor/config.d, without “..”.")
        return str(folder)

    def _places(self) -> set[object]:
        """Where the path lies: the hosts, else the repository, else the worker."""
        return {addresses.parse_host(host).endpoint for host in self.hosts} or {self.url.removesuffix(".git")}


class Delivery(models.Model):
    """How far a target has got. Work is due whenever this lags the channel, so a lost message only delays it."""

    target = models.OneToOneField(Target, models.CASCADE, primary_key=True, related_name="delivery")
    target_version = models.CharField(max_length=32, blank=True)
    tried = models.PositiveIntegerField(default=0)
    delivered = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    # After a partial delivery of the revision tried, the hosts that still lack it.
    hosts_left = models.JSONField(default=list)
    reconfig_tries_left = models.PositiveSmallIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"delivery to {self.target}"


class PullToken(models.Model):
    """Reads one file of one channel, and nothing else. Only a digest of the secret is kept."""

    channel = models.ForeignKey(Channel, models.PROTECT, related_name="pull_tokens")
    file = models.CharField(max_length=32)
    name = models.CharField(max_length=100, help_text="Who holds it, such as “rack 12”.")
    prefix = models.CharField(max_length=16)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)
    last_used = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"
