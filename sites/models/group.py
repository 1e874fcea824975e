"""Named sets of pool users, and what every model with user lists shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.memo import remembered
from poolpolicy.core.publishing.drafts import Draft, refuse_in_use
from poolpolicy.core.web.database import CodePoints
from sites.models.fields import NamesField
from sites.models.published_policies import published_pool_policy
from sites.models.remit import remit_of, require_published_users, require_whole_pool
from sites.models.shared import Shared, Sharing
from sites.names import NameCheck
from sites.policy.effects import Fields
from sites.policy.names import MAX_USERS
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.policy.who import EVERYONE, GROUP_PREFIX, P, Who, groups_in, with_home_domains
from sites.sources.addresses import clean_source

USERS_HELP = (
    "alice (of a home domain), alice@domain, alice@*, group:NAME, vo:NAME or token:ISSUER#SUBJECT, separated by "
    "commas, spaces or lines. Letter case counts."
)


@dataclass(frozen=True)
class Groups:
    """What a draft takes from elsewhere: the groups, the home domains, and the published default time."""

    members: Mapping[str, list[str]]
    home_domains: tuple[str, ...] | None
    default_minutes: int

    def with_group(self, group: "Group") -> "Groups":
        return replace(self, members={**self.members, group.name: group.members})

    def who(self, entries: list[str] | None) -> Who:
        """Returns the list with its groups' members, and no home domains yet. None is everyone."""
        written = EVERYONE if entries is None else Who(tuple(entries))
        names = {entry for entry in written.entries if not entry.startswith(GROUP_PREFIX)}
        return replace(written, members=tuple(sorted(names.union(*(self.members[name] for name in written.groups)))))


class Group(Shared):
    noun = "group"
    data_fields = ("name", "members", "owners", "source")
    published_fields = ("members",)

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("word")])
    members = NamesField(
        kind="account",
        limit=MAX_USERS,
        default=list,
        help_text="alice, alice@domain, alice@*, vo:NAME or token:ISSUER#SUBJECT, separated by commas, spaces or "
        "lines. Letter case counts.",
    )
    owners = NamesField(
        kind="login",
        limit=100,
        default=list,
        help_text="Accounts of this dashboard that may change and publish the members, whatever their role.",
    )
    source = models.CharField(
        max_length=2000,
        blank=True,
        default="",
        help_text="An https:// address, or a file on the server, with the members. It is read and published every few "
        "minutes: one name a line, a JSON list, or CSV with a column user or username.",
    )
    # When the source was last read, and why that read waits for a person, if it does.
    synced_at = models.DateTimeField(null=True, blank=True, editable=False)
    held_back = models.TextField(blank=True, default="", editable=False)
    # The digest of the names of that read. Empty if it gave none that a person could accept.
    held_digest = models.CharField(max_length=32, blank=True, default="", editable=False)

    class Meta:
        ordering = [CodePoints("name")]

    def is_in(self, policy: SitePolicy | PoolPolicy, fields: Fields | None) -> bool:
        return self.name in groups_in(policy)

    def authorize(self, actor: User) -> None:
        if not (self.pk and actor.pk and actor.is_active and actor.username in self.owners):
            self.authorize_whole(actor)

    def authorize_whole(self, actor: User) -> None:
        super().authorize(actor)
        if self.pk and remit_of(actor) is not None:
            stored = Group.objects.get(pk=self.pk)
            for user in users_of_group(stored.name):
                user.authorize(actor)
            require_published_users(actor, stored)

    def clean(self) -> None:
        try:
            self.source = clean_source(self.source)
        except ValueError as error:
            raise ValidationError({"source": str(error)}) from None

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        self._check_delegation(actor, before)
        if before and before["name"] != self.name:
            self.authorize_whole(actor)
            Group.objects.get(pk=self.pk).refuse_if_used(f"The name {before['name']}")
        if not (users := users_of_group(self.name) if before else []):
            return
        groups = all_groups().with_group(self)
        for user in users:
            try:
                user.check_lists(groups)
            except ValidationError as error:
                raise ValidationError({"members": f"In {user.noun} {user}: {error.messages[0]}"}) from None

    def check_delete(self) -> None:
        self.refuse_if_used(f"Group {self}")

    def refuse_if_used(self, subject: str) -> None:
        sharing, tiers = Sharing(), apps.get_model("supply", "Tier").objects.all()
        drafts = [f"{user.noun} {user}" for user in users_of_group(self.name)]
        published = [user.title for user in sharing.users_of(self)]
        published += [
            t.title for t in tiers if GROUP_PREFIX + self.name in ((sharing.last_sent(t) or {}).get("users") or ())
        ]
        refuse_in_use("name", subject, drafts + [f"{each} as published" for each in published if each not in drafts])

    def _check_delegation(self, actor: User, before: Mapping[str, Any]) -> None:
        if self.source != before.get("source", ""):
            require(actor, Role.ADMIN)
            self.synced_at, self.held_back, self.held_digest = None, "", ""
        if self.owners != before.get("owners", []):
            # An owner's change reaches every site that ever takes the group.
            require_whole_pool(actor)
            known = User.objects.filter(username__in=self.owners).values_list("username", flat=True)
            if unknown := sorted(set(self.owners) - {*known, *before.get("owners", [])}):
                raise ValidationError({"owners": f"There is no account {unknown[0]}. An admin can add it first."})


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

    def names_like_groups(self, groups: Groups) -> list[str]:
        """Returns a hint for each name that a group has too, since the prefix is easy to forget."""
        return [
            f"{field.verbose_name.capitalize()}: {name} means only a user of that name. For the group, write "
            f"group:{name}."
            for field in self.user_lists
            for name in getattr(self, field.name) or ()
            if name in groups.members and GROUP_PREFIX + name not in getattr(self, field.name)
        ]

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


@remembered
def all_groups() -> Groups:
    homes = apps.get_model("supply", "Pool").objects.values_list("home_domains", flat=True).first()
    minutes = published_pool_policy().default_minutes
    return Groups(dict(Group.objects.values_list("name", "members")), None if homes is None else tuple(homes), minutes)


def users_of_group(name: str) -> Iterator[WithUserLists]:
    for model in apps.get_models():
        if issubclass(model, WithUserLists):
            yield from (draft for draft in model._default_manager.all() if name in draft.group_names())
