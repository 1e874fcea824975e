"""The audit entry. It holds names, not foreign keys, so that it outlives users and objects."""

from typing import Any, NoReturn

from django.db import models
from django.utils import timezone


class AppendOnly(Exception):
    def __init__(self) -> None:
        super().__init__("Audit entries cannot be changed or deleted.")


class EntryQuerySet(models.QuerySet["Entry"]):
    def update(self, **kwargs: Any) -> NoReturn:
        raise AppendOnly

    def delete(self) -> NoReturn:
        raise AppendOnly


class Entry(models.Model):
    time = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.TextField(db_index=True)
    action = models.TextField()
    kind = models.TextField()
    name = models.TextField()
    changes = models.JSONField(default=dict)
    reason = models.TextField(blank=True)
    link = models.TextField(blank=True)
    request_id = models.CharField(max_length=32, blank=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["kind", "name"])]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.object}"

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            raise AppendOnly
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AppendOnly

    @property
    def object(self) -> str:
        return f"{self.kind} {self.name}".strip()
