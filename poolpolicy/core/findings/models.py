"""Findings, webhooks, and the messages that wait for them."""

import base64
import secrets
import uuid
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.findings.observation import Severity
from poolpolicy.core.publishing.addresses import is_loopback
from poolpolicy.core.publishing.drafts import Draft, digest_of

EVENTS = ("finding.opened", "finding.resolved", "revision.published", "window.started", "window.ended")
MAX_WEBHOOKS = 20


class Finding(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        RESOLVED = "resolved"

    # A finding that has not yet been seen in enough polls has no state, and is shown nowhere.
    state = models.CharField(max_length=16, choices=State.choices, blank=True, db_index=True)
    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=32, db_index=True)
    severity = models.CharField(max_length=16)
    subject = models.TextField()
    message = models.TextField()
    url = models.TextField()
    link = models.TextField()
    sources = models.JSONField(default=list)
    machines = models.JSONField(default=list)
    since = models.DateTimeField(default=timezone.now)
    last_seen = models.DateTimeField(default=timezone.now)
    resolved_at = models.DateTimeField(null=True, blank=True)
    polls_seen = models.PositiveIntegerField(default=0)
    polls_missed = models.PositiveIntegerField(default=0)
    polls_to_resolve = models.PositiveIntegerField()
    acknowledged_by = models.CharField(max_length=200, blank=True)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.kind} of {self.subject}"

    @classmethod
    def worst_first(cls, *states: str) -> models.QuerySet["Finding"]:
        rank = models.Case(*(models.When(severity=each, then=place) for place, each in enumerate(Severity)))
        return cls.objects.filter(state__in=states).order_by(*[rank] * (states != (cls.State.RESOLVED,)), "-id")

    @property
    def tone(self) -> str:
        return "plain" if self.resolved_at else {"critical": "bad", "warning": "warn"}.get(self.severity, "info")


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def every_event() -> list[str]:
    return list(EVENTS)


class Webhook(Draft):
    noun = "webhook"
    data_fields = ("url", "events")

    url = models.CharField("address", max_length=2000, help_text="Such as an incoming webhook of Slack or Mattermost.")
    events = models.JSONField(default=every_event, blank=True)
    # It is needed for signing, so it cannot be kept as a digest.
    secret = models.CharField(max_length=64, default=new_secret, editable=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        """The rest of a chat's address is its password, and viewers read the audit log."""
        return f"{urlsplit(self.url).hostname} ({digest_of(self.url)[:6]})" if self.url else ""

    def as_data(self) -> dict[str, Any]:
        return {"url": str(self), "events": self.events}

    def authorize(self, actor: User) -> None:
        require(actor, Role.ADMIN)

    def clean(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or not self.url.isprintable() or " " in self.url:
            raise ValidationError({"url": "Give a whole address, such as https://chat.example.org/hooks/abc."})
        if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
            raise ValidationError({"url": "Anyone on the network could read what goes over http://. Use https://."})
        if not isinstance(self.events, list) or not all(event in EVENTS for event in self.events):
            raise ValidationError({"events": f"Give a list with any of: {', '.join(EVENTS)}."})
        if self._state.adding and Webhook.objects.count() >= MAX_WEBHOOKS:
            raise ValidationError({"url": f"There are {MAX_WEBHOOKS} webhooks already, which is the limit."})
        self.events = [event for event in EVENTS if event in self.events]


class Message(models.Model):
    """One event for one webhook. It waits while it has a `due` time."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="messages")
    # A receiver knows a repeat by this.
    token = models.UUIDField(default=uuid.uuid4)
    type = models.CharField(max_length=32)
    text = models.TextField()
    body = models.TextField()
    created = models.DateTimeField(default=timezone.now)
    due = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    @property
    def state(self) -> str:
        return "delivered" if self.delivered_at else "waiting" if self.due else "given up"
