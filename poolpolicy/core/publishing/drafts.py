"""The one way to change an editable object: authorize, validate, save and audit, in one transaction."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from django.core.exceptions import ObjectDoesNotExist, PermissionDenied, ValidationError
from django.db import models
from django.urls import reverse

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.web.errors import ConflictError, StaleError


class Draft(models.Model):
    noun: ClassVar[str]
    # What the API, the audit log and the ETag cover.
    data_fields: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.name)  # type: ignore[attr-defined]

    def get_absolute_url(self) -> str:
        return self.url_of_page()

    def url_of_page(self, tab: str = "", *more: object) -> str:
        """Returns the address of the object's page, or of one of its tabs, such as "history"."""
        name = "-".join([*self.noun.lower().split(), *tab.split()])
        return reverse(name, args=[*[self.pk] * (self.noun != "pool"), *more])

    def as_data(self) -> dict[str, Any]:
        values = {name: getattr(self, name, None) for name in self.data_fields}
        return {name: str(value) if isinstance(value, models.Model) else value for name, value in values.items()}

    @property
    def version(self) -> str:
        return digest_of(self.as_data())

    def authorize(self, actor: User) -> None:
        require(actor, Role.COORDINATOR)

    def authorize_whole(self, actor: User) -> None:
        """Refuse someone who may change only a part of the object, and so may not delete it."""
        self.authorize(actor)

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        """Refuse a change that is valid in itself, but not from `before`, which is empty for a new object."""

    def check_delete(self) -> None:
        """Refuse to delete what is in use."""


D = TypeVar("D", bound=Draft)


def digest_of(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


def save(*, actor: User, draft: D, values: Mapping[str, Any], version: str | None = None, reason: str = "") -> D:
    """Create `draft`, or change the stored object that it stands for. Returns the saved object."""
    with policy_lock():
        if draft._state.adding:
            draft.authorize(actor)
            before = {}
        else:
            draft = reload(actor, draft, version)
            before = draft.as_data()
        apply(draft, values)
        draft.check_change(actor, before)
        draft.save()
        record(
            actor=actor,
            action="update" if before else "create",
            kind=draft.noun,
            name=str(draft),
            before=before,
            after=draft.as_data(),
            reason=reason,
            link=draft.get_absolute_url(),
        )
    return draft


def apply(draft: Draft, values: Mapping[str, Any]) -> None:
    """Set and validate, without saving."""
    for name, value in values.items():
        setattr(draft, name, value)
    # Checks across fields may assume that each field is sound.
    draft.clean_fields()
    draft.full_clean()


def delete(*, actor: User, draft: Draft, version: str | None = None, reason: str = "") -> None:
    with policy_lock():
        draft = reload(actor, draft, version)
        draft.authorize_whole(actor)
        draft.check_delete()
        record(actor=actor, action="delete", kind=draft.noun, name=str(draft), before=draft.as_data(), reason=reason)
        draft.delete()


def may_edit(actor: User, draft: Draft, *, whole: bool = False) -> bool:
    try:
        (draft.authorize_whole if whole else draft.authorize)(actor)
    except PermissionDenied:
        return False
    return True


def refuse_in_use(field: str, what: str, users: list[str]) -> None:
    if users:
        listed = ", ".join(users[:8]) + (f" and {len(users) - 8} more" if len(users) > 8 else "")
        raise ValidationError({field: f"{what} is in use by {listed}. Change those first."})


def reload(actor: User, draft: D, version: str | None) -> D:
    """Returns the object as it is stored now, if the actor may change it and it still has that version."""
    try:
        current = type(draft)._default_manager.get(pk=draft.pk)
    except ObjectDoesNotExist:
        raise ConflictError(f"The {draft.noun} {draft} was deleted meanwhile.") from None
    current.authorize(actor)
    if version is not None and version != current.version:
        raise StaleError(
            f"The {current.noun} {current} changed after you read it. Read it again, then repeat your change."
        )
    return current
