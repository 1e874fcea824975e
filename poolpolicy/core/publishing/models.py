"""Channels, their immutable revisions, the targets that revisions go to, and the tokens that pull them."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import serializers
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.publishing import addresses
from poolpolicy.core.publishing.drafts import Draft, digest_of
from poolpolicy.core.publishing.files import FILE_NAMES
from poolpolicy.core.web.background import start_on_commit

SCHEMA_VERSION = 1


class Channel(models.Model):
    key = models.CharField(max_length=32, primary_key=True)
    # Of the newest revision; 0 before the first.
    number = models.PositiveIntegerField(default=0)
    # The highest number that a node or target has shown, or that a dropped revision had.
    highest_seen = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key

    @property
    def cleared(self) -> int:
        """The number of the newest revision that was not made on a read-only server, or has been sent since."""
        return next((hold.cleared for hold in self.holds.all() if hold.cause == Hold.Cause.READ_ONLY), self.number)

    @property
    def awaits_comparison(self) -> bool:
        return any(hold.cause == Hold.Cause.RESTORE for hold in self.holds.all())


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

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["channel", "cause"], name="one_hold_for_each_cause")]


class ReadOnlyServer(models.Model):
    """A row exists while the server last started read-only. Commands beside it do not have its settings."""

    @classmethod
    def applies(cls) -> bool:
        return not settings.DEMO and (settings.READ_ONLY or cls.objects.exists())


class HeldEdit(models.Model):
    """A target or block that was changed on a read-only server, with what it takes to undo that."""

    model = models.CharField(max_length=100)
    object_id = models.PositiveBigIntegerField()
    # The object as it was, in Django's JSON format. Empty if it is new.
    original = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["model", "object_id"], name="one_held_edit_for_each_object")]

    @classmethod
    def note(cls, changed: models.Model, before: models.Model | None) -> None:
        """Holds the change if the server is read-only. Otherwise someone means it, so any earlier hold on it ends."""
        key = {"model": changed._meta.label_lower, "object_id": changed.pk}
        if ReadOnlyServer.applies():
            cls.objects.get_or_create(
                **key, defaults={"original": serializers.serialize("json", [before]) if before else ""}
            )
        else:
            cls.objects.filter(**key).delete()

    @property
    def present(self) -> models.Model | None:
        return apps.get_model(self.model)._default_manager.filter(pk=self.object_id).first()

    @property
    def former(self) -> models.Model | None:
        """None also if something that it refers to has been deleted."""
        for stored in serializers.deserialize("json", self.original or "[]", ignorenonexistent=True):
            links = [link for link in stored.object._meta.fields if link.is_relation]
            with suppress(ObjectDoesNotExist):
                for link in links:
                    getattr(stored.object, link.name)
                return stored.object
        return None

    def undo(self) -> None:
        if former := self.former:
            # What polls have counted meanwhile is no part of the edit.
            for name in getattr(self.present, "counted_fields", ()):
                setattr(former, name, getattr(self.present, name))
            models.Model.save_base(former, raw=True)
        elif present := self.present:
            models.Model.delete(present)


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
        before = Target.objects.filter(pk=self.pk).first()
        super().save(*args, **kwargs)
        # Where nothing has been published, a target sends only what someone later asks for.
        if Channel.objects.get(key=self.channel_id).cleared and (before is None or before.version != self.version):
            HeldEdit.note(self, before)
        start_on_commit("sweep")

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        HeldEdit.objects.filter(model=self._meta.label_lower, object_id=self.pk).delete()
        return super().delete(*args, **kwargs)

    @property
    def file_name(self) -> str:
        return FILE_NAMES[self.file]

    @property
    def file_path(self) -> PurePosixPath:
        return PurePosixPath(self.path, self.file_name)

    @property
    def place(self) -> str:
        """Equal for two versions of a target that write the same file."""
        return digest_of([self.kind, self.hosts, self.url, self.branch, str(self.file_path)])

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

    class Tell(models.TextChoices):
        ALL = "all", "All that read the file"
        BEHIND = "behind", "Those that do not show the revision"

    target = models.OneToOneField(Target, models.CASCADE, primary_key=True, related_name="delivery")
    target_version = models.CharField(max_length=32, blank=True)
    tried = models.PositiveIntegerField(default=0)
    delivered = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    # Whether the revision tried has yet to arrive, or has gone missing since.
    is_unsent = models.BooleanField(default=False)
    # After a partial delivery of the revision tried, the hosts that still lack it.
    hosts_left = models.JSONField(default=list)
    # Of the text that was delivered, and a digest of where it went. Both outlive a change of the target's site.
    checksum = models.CharField(max_length=64, blank=True)
    place = models.CharField(max_length=32, blank=True)
    # For git, the newest commit that is known to hold the delivered file.
    commit = models.CharField(max_length=64, blank=True)
    # When to look whether the file is still there, and for ssh, at which host to go on.
    check_at = models.DateTimeField(null=True)
    next_host = models.PositiveIntegerField(default=0)
    # While a restore holds it: what lies there, in words, with the number of places.
    sights = models.JSONField(default=dict)
    # The daemons that have yet to be told, when they last were, and the machines that refused and are still behind.
    tell = models.CharField(max_length=8, choices=Tell.choices, blank=True)
    told_at = models.DateTimeField(null=True)
    refused_by = models.JSONField(default=list)
    # What was put right since the revision was first delivered.
    note = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    retry_at = models.DateTimeField(null=True)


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
