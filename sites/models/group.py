"""Named sets of pool users, and what every model with user lists shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing.drafts import Draft, refuse_in_use
from sites.models.fields import NamesField
from sites.models.published_policies import published_pool_policy
from sites.models.remit import remit_of, require_published_sites, require_whole_pool
from sites.names import MAX_USERS, NameCheck
from sites.policy.site import GROUP_PREFIX, UserList

USERS_HELP = (
    "alice (of a home domain), alice@domain, alice@* or group:NAME, separated by commas, spaces or lines. "
    "Letter case counts."
)


@dataclass(frozen=True)
class Groups:
    """What the names in a user list stand for: each group's members, and the pool's home domains."""

    members: Mapping[str, list[str]]
    home_domains: tuple[str, ...] | None

    def with_group(self, group: "Group") -> "Groups":
        return replace(self, members={**self.members, group.name: group.members})


class Group(Draft):
    noun = "group"
    data_fields = ("name", "members")

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("word")])
    members = NamesField(
        kind="account",
        limit=MAX_USERS,
        default=list,
        help_text="alice, alice@domain or alice@*, separated by commas, spaces or lines. Letter case counts.",
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/policy/groups/{self.pk}/"

    def authorize(self, actor: User) -> None:
        super().authorize(actor)
        if self.pk and remit_of(actor) is not None:
            for user in users_of_group(self.name):
                user.authorize(actor)
            require_published_sites(actor, lambda site: site.names_group(self.name))
            if published_pool_policy().classes_naming_group(self.name):
                require_whole_pool(actor)

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        users = list(users_of_group(before["name"])) if before else []
        if users and before["name"] != self.name:
            refuse_in_use("name", f"The name {before['name']}", [f"{user.noun} {user}" for user in users])
        groups = all_groups().with_group(self)
        for user in users:
            try:
                user.check_lists(groups)
            except ValidationError as error:
                raise ValidationError({"members": f"In {user.noun} {user}: {error.messages[0]}"}) from None

    def check_delete(self) -> None:
        refuse_in_use("name", f"Group {self}", [f"{user.noun} {user}" for user in users_of_group(self.name)])


class WithUserLists(Draft):
    user_lists: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    def clean(self) -> None:
        self.check_lists(all_groups())

    def group_names(self) -> set[str]:
        return {name for field in self.user_lists for name in _group_names(getattr(self, field))}

    def check_lists(self, groups: Groups) -> None:
        for field in self.user_lists:
            entries = getattr(self, field) or []
            if unknown := [name for name in _group_names(entries) if name not in groups.members]:
                raise ValidationError({field: f"There is no group {unknown[0]}. Add it under Policy first."})
            size, limit = len(resolve(entries, groups).members), self._meta.get_field(field).limit  # type: ignore[union-attr]
            if size > limit:
                raise ValidationError({field: f"With its groups the list has {size:,} names; the limit is {limit:,}."})


def all_groups() -> Groups:
    homes = apps.get_model("supply", "Pool").objects.values_list("home_domains", flat=True).first()
    return Groups(dict(Group.objects.values_list("name", "members")), None if homes is None else tuple(homes))


def users_of_group(name: str) -> Iterator[WithUserLists]:
    for model in apps.get_models():
        if issubclass(model, WithUserLists):
            yield from (draft for draft in model._default_manager.all() if name in draft.group_names())


def resolve(entries: list[str], groups: Groups) -> UserList:
    members = {entry for entry in entries if not entry.startswith(GROUP_PREFIX)}
    members.update(*(groups.members[name] for name in _group_names(entries)))
    return UserList(tuple(entries), tuple(sorted(members)))


def resolve_or_everyone(entries: list[str] | None, groups: Groups) -> UserList | None:
    """For a list that grants."""
    return None if entries is None else resolve(entries, groups).at_home(groups.home_domains)


def _group_names(entries: list[str] | None) -> list[str]:
    return [entry.removeprefix(GROUP_PREFIX) for entry in entries or [] if entry.startswith(GROUP_PREFIX)]
