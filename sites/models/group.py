"""Named sets of pool users, and what every model with user lists shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing.drafts import Draft, refuse_in_use
from sites.models.fields import NamesField
from sites.models.published_policies import published_pool_policy
from sites.models.remit import remit_of, require_published_sites, require_whole_pool
from sites.names import NameCheck
from sites.policy.names import MAX_USERS
from sites.policy.who import EVERYONE, GROUP_PREFIX, P, Who, groups_in, with_home_domains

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

    def who(self, entries: list[str] | None) -> Who:
        """Returns the list with its groups' members, and no home domains yet. None is everyone."""
        written = EVERYONE if entries is None else Who(tuple(entries))
        names = {entry for entry in written.entries if not entry.startswith(GROUP_PREFIX)}
        return replace(written, members=tuple(sorted(names.union(*(self.members[name] for name in written.groups)))))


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

    def authorize(self, actor: User) -> None:
        super().authorize(actor)
        if self.pk and remit_of(actor) is not None:
            for user in users_of_group(self.name):
                user.authorize(actor)
            require_published_sites(actor, lambda site: self.name in groups_in(site))
            if self.name in groups_in(published_pool_policy()):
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
    class Meta:
        abstract = True

    def clean(self) -> None:
        self.check_lists(all_groups())

    @property
    def user_lists(self) -> list[NamesField]:
        return [field for field in self._meta.fields if isinstance(field, NamesField) and field.kind == "user"]

    def group_names(self) -> set[str]:
        return {name for field in self.user_lists for name in Who(getattr(self, field.name) or ()).groups}

    def check_lists(self, groups: Groups) -> None:
        for field in self.user_lists:
            entries = getattr(self, field.name) or []
            if unknown := [name for name in Who(tuple(entries)).groups if name not in groups.members]:
                raise ValidationError({field.name: f"There is no group {unknown[0]}. Add it under Policy first."})
            if (size := len(groups.who(entries).members)) > field.limit:
                message = f"With its groups the list has {size:,} names; the limit is {field.limit:,}."
                raise ValidationError({field.name: message})

    def resolved(self, kind: type[P], groups: Groups, /, **given: Any) -> P:
        """Returns a policy whose fields, but for those `given`, come from the draft's fields of the same names."""
        names = (field.name for field in fields(kind) if field.name in self.data_fields)  # type: ignore[arg-type]
        values = {name: getattr(self, name) for name in names if name not in given}
        values |= {field.name: groups.who(values[field.name]) for field in self.user_lists if field.name in values}
        frozen = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
        return with_home_domains(kind(**frozen | given), groups.home_domains)


def all_groups() -> Groups:
    homes = apps.get_model("supply", "Pool").objects.values_list("home_domains", flat=True).first()
    return Groups(dict(Group.objects.values_list("name", "members")), None if homes is None else tuple(homes))


def users_of_group(name: str) -> Iterator[WithUserLists]:
    for model in apps.get_models():
        if issubclass(model, WithUserLists):
            yield from (draft for draft in model._default_manager.all() if name in draft.group_names())
