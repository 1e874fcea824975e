"""What is unpublished in groups and tiers, and which of them lie behind a difference between two policies."""

from dataclasses import dataclass, replace
from datetime import datetime

from poolpolicy.core.publishing.header import POOL
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.models.shared import RESTORED, Shared, Sharing
from sites.policy.effects import Fields, user_lists
from sites.policy.identities import in_words
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import EVERYONE, Who
from sites.services.previews.proposals import Proposal

Policy = SitePolicy | PoolPolicy


@dataclass(frozen=True)
class Cause:
    """`version` is the one to go back to, if there is one."""

    shared: Shared
    version: int | None


def version_changes(shared: Shared, before: Fields, after: Fields) -> list[str]:
    words = []
    for name, new in after.items():
        old, title = before[name], str(shared._meta.get_field(name).verbose_name).partition(" (")[0]  # type: ignore[union-attr]
        if isinstance(old, list) and isinstance(new, list):
            sides = {"gain": set(new) - set(old), "lose": set(old) - set(new)}
            words += [f"{title.capitalize()} {verb} {_shown(sorted(names))}." for verb, names in sides.items() if names]
        elif old != new:
            words.append(f"{title.capitalize()}: {_shown(old)} becomes {_shown(new)}.")
    return words


def changes_since(shared: Shared, baselines: list[Fields], fields: Fields) -> list[str]:
    """Returns how the fields differ from the published version, or from a draft that a site went out with."""
    return list(dict.fromkeys(words for before in baselines for words in version_changes(shared, before, fields)))


def pending_shared() -> list[tuple[Shared, list[str]]]:
    sharing = Sharing()
    return [
        (each, words)
        for each in (*Tier.objects.all(), *Group.objects.all())
        if (words := changes_since(each, sharing.baselines(each), each.draft_fields()))
    ]


class Causes:
    def __init__(self) -> None:
        self._sharing, self._groups = Sharing(), Group.objects.in_bulk(field_name="name")
        self._tiers, self._members = list(Tier.objects.all()), all_groups()

    def of_draft(self, draft: Site | Pool) -> list[Cause]:
        """Returns those by which the draft differs from what is published."""
        if (published := self._sharing.in_force.get(draft.key if isinstance(draft, Site) else POOL)) is None:
            return []
        policy = draft.policy(self._members) if isinstance(draft, Site) else draft.policy()
        restored = published.facts.get(RESTORED)
        return self._between(published.policy, policy, datetime.fromisoformat(restored) if restored else None)

    def of_rollback(self, proposal: Proposal, restored: datetime | None) -> list[Cause]:
        """Returns those whose change a rollback of a site or of the pool takes out there alone."""
        [(key, policy)] = proposal.policies.items()
        published = self._sharing.in_force.get(key)
        return self._between(policy, published.policy, restored) if published else []

    def _between(self, old: Policy, new: Policy, restored: datetime | None = None) -> list[Cause]:
        """`restored` is the time of the revision that someone wants back."""
        found: list[Shared] = [self._groups[name] for name in self._group_names(old, new) if name in self._groups]
        if isinstance(old, SitePolicy) and isinstance(new, SitePolicy):
            pairs = [(tier, new.tiers[name]) for name, tier in old.tiers.items() if name in new.tiers]
            changed = [
                {before.name, after.name} for before, after in pairs if _as_written(before) != _as_written(after)
            ]
            found[:0] = [tier for tier in self._tiers if any(names <= self._names_of(tier) for names in changed)]
        return [Cause(each, _version_at(each, restored)) for each in found]

    def _names_of(self, tier: Tier) -> set[str]:
        return {tier.name, *(fields["name"] for fields in self._sharing.baselines(tier))}

    def _group_names(self, old: Policy, new: Policy) -> list[str]:
        names: set[str] = set()
        for path, after in user_lists(new).items():
            before = user_lists(old).get(path, EVERYONE)
            shared, others = set(before.groups) & set(after.groups), set(before.groups) ^ set(after.groups)
            differing = (set(before.members) ^ set(after.members)).difference(
                before.entries, after.entries, *map(self._ever_in, others)
            )
            names |= {name for name in shared if differing & self._ever_in(name)} or (shared if differing else set())
        return sorted(names)

    def _ever_in(self, name: str) -> set[str]:
        if (group := self._groups.get(name)) is None:
            return set()
        return set(group.members).union(*(fields["members"] for fields in self._sharing.baselines(group)))


def _version_at(shared: Shared, time: datetime | None) -> int | None:
    versions = shared.versions.filter(time__lte=time) if time else shared.versions.none()
    return versions.values_list("number", flat=True).first()


def _as_written(tier: TierPolicy) -> object:
    return replace(tier, users=Who(tier.users.entries, is_everyone=tier.users.is_everyone))


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(in_words, value)) or "nobody"
    return {None: "everyone", True: "yes", False: "no", "": "none"}.get(value, str(value))  # type: ignore[call-overload]
