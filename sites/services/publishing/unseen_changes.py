"""What a publish would send that its author may not have seen: other people's edits, and what a rollback took out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from poolpolicy.core.accounts.access import is_command
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.errors import ConflictError
from sites.models import Group, Pool, Qos, Site, Tier
from sites.models.published_policies import all_published, published_of, published_pool_policy
from sites.models.shared import Shared, Sharing
from sites.policy.codec import from_data
from sites.policy.effects import (
    HOME_DOMAINS,
    MEMBERS,
    Effect,
    class_path,
    effects_between,
    effects_on,
    parts_changed,
    user_lists,
)
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.policy.who import GROUP_PREFIX, groups_in
from sites.services.polls.home_domains import ACTOR as FIRST_POLL

Policy = SitePolicy | PoolPolicy
_SHOWN = 8
_WAY_ON = "Read the preview, and pass its digest to publish all of that."


def refuse_unseen(actor: User, draft: Site | Pool, policy: Policy) -> None:
    """Refuses a publish without a digest if it would send another account's edit, or undo a rollback."""
    trail = _Trail.of(draft, policy)
    others: defaultdict[tuple[str, str], list[Effect]] = defaultdict(list)
    for effect, entry in trail.makers.items():
        if not _is_own(entry, actor):
            others[entry.actor, entry.object].append(effect)
    sentences = trail.returning() + [
        f"It would send an edit of {edited} by {author} ({_listed(effects)})."
        for (author, edited), effects in others.items()
    ]
    if sentences:
        raise ConflictError(f"Nothing was published. {' '.join(sentences[:_SHOWN])} {_WAY_ON}")


def refuse_unseen_in_shared(actor: User, shared: Shared) -> None:
    """Refuses a publish without a digest if it would send another account's edit of the group or tier."""
    version, fields = shared.versions.first(), shared.draft_fields()
    effects = {
        _without_value(effect)
        for before in Sharing().baselines(shared)
        for name in fields
        for effect in effects_on(name, before[name], fields[name])
    }
    edits = Entry.objects.filter(kind=shared.noun, link=shared.get_absolute_url(), action="update")
    for entry in edits.filter(time__gt=version.time) if version else ():
        made = {effect for name, pair in entry.changes.items() for effect in effects_on(name, *pair)}
        if (sent := sorted(effect for effect in made if _without_value(effect) in effects)) and not _is_own(
            entry, actor
        ):
            raise ConflictError(
                f"Nothing was published. It would send an edit of {entry.object} by {entry.actor} ({_listed(sent)}). "
                f"{_WAY_ON}"
            )
        effects -= set(map(_without_value, made))
    # A group that has no version yet goes out as it is drafted.
    for group in Group.objects.filter(name__in=shared.group_names() if isinstance(shared, Tier) else (), versions=None):
        later = Entry.objects.filter(link=group.get_absolute_url(), pk__gt=_chosen(group, list(edits)), action="update")
        if other := next((entry for entry in later if not _is_own(entry, actor)), None):
            raise ConflictError(
                f"Nothing was published. It would send an edit of {group.title} by {other.actor}. {_WAY_ON}"
            )


def rollback_cautions(draft: Site | Pool, policy: Policy) -> list[str]:
    last = _revised(draft).filter(action__in=["publish", "rollback"]).values_list("action", flat=True).first()
    return _Trail.of(draft, policy).returning() if last == "rollback" else []


@dataclass(frozen=True)
class _Trail:
    """What the audit log says of the effects that publishing would have."""

    key: str
    policy: Policy
    effects: set[Effect]
    # The newest edit behind each effect, for those that were made since the last publish.
    makers: dict[Effect, Entry]
    rollbacks: list[Entry]

    @classmethod
    def of(cls, draft: Site | Pool, policy: Policy) -> "_Trail":
        key = draft.key if isinstance(draft, Site) else POOL
        published, revised = _published(draft), _revised(draft)
        # Held revisions that were dropped never went out.
        numbers = set(Revision.objects.filter(channel=key).values_list("number", flat=True))
        kept = (entry for entry in revised.filter(action="publish").iterator() if _numbers(entry)[1] in numbers)
        last_publish = next((entry.pk for entry in kept), 0)
        effects = effects_between(published, policy)
        makers = _makers(effects, _edits(draft, published, policy, last_publish), policy) if effects else {}
        return cls(key, policy, effects, makers, list(revised.filter(action="rollback", pk__gt=last_publish)))

    def returning(self) -> list[str]:
        sentences = []
        for rollback in self.rollbacks:
            stored = Revision.objects.filter(channel=self.key, number__in=_numbers(rollback)).order_by("number")
            policies = [from_data(policy, type(self.policy)) for policy in stored.values_list("policy", flat=True)]
            taken_out = effects_between(policies[1], policies[0]) if len(policies) == 2 else set()
            # Whoever has made the same edit again since means it.
            redone = {effect for effect, entry in self.makers.items() if entry.pk > rollback.pk}
            if back := sorted(e for e in taken_out & self.effects - redone if not _comes_with(e, redone)):
                sentences.append(
                    f"Publishing would bring back what {rollback.actor} rolled back in revision "
                    f"{_numbers(rollback)[1]} ({_listed(back)}){_sources(back, self.policy)}."
                )
        return sentences


def _is_own(edit: Entry, actor: User) -> bool:
    """A command acts as an admin, so a script may apply a file and then publish it with an admin's token."""
    return edit.actor in (actor.username, FIRST_POLL.username) or (actor.is_admin and is_command(edit.actor))


def _comes_with(effect: Effect, choices: set[Effect]) -> bool:
    """Whether it follows from choosing a tier, or from adding a group to a list."""
    return any(
        (choice.path.rpartition(".")[2] == "tier" and effect.path.startswith(f"{choice.path}."))
        or (choice.sign == "+" and choice.item.startswith(GROUP_PREFIX) and effect.path == choice.path + MEMBERS)
        for choice in choices
    )


def _published(draft: Site | Pool) -> Policy:
    if isinstance(draft, Pool):
        return published_pool_policy()
    published = published_of(draft.key)
    return published.policy if published else SitePolicy(draft.key, draft.name)


def _revised(draft: Site | Pool) -> QuerySet[Entry]:
    return Entry.objects.filter(kind=draft.noun, link__startswith=draft.url_of_page("history"))


def _numbers(revised: Entry) -> list[int]:
    """Returns the numbers of the revision before the entry's, and of its own."""
    return [number or 0 for number in revised.changes.get("revision", [0, 0])]


def _edits(draft: Site | Pool, published: Policy, policy: Policy, last_publish: int) -> list[Entry]:
    """The edits that may be unpublished, newest first."""
    edits = Entry.objects.filter(action__in=["create", "update", "delete"])
    own = Q(kind=Site.noun, link=draft.get_absolute_url()) if isinstance(draft, Site) else Q(kind=Qos.noun)
    found = list(edits.filter(own | Q(kind=Pool.noun), pk__gt=last_publish))
    shared: list[Tier | Group] = [*draft.tiers] if isinstance(draft, Site) else []
    for each in [*shared, *Group.objects.filter(name__in=groups_in(policy)).only("name")]:
        since = (
            last_publish if _uses(published, each) else _last_publish_of(each) or _chosen(each, found) or last_publish
        )
        found += edits.filter(kind=each.noun, link=each.get_absolute_url(), pk__gt=since)
    return sorted(found, key=lambda entry: -entry.pk)


def _last_publish_of(shared: Tier | Group) -> int:
    """The id of its own last publish, or of that of anything else that uses it, or 0."""
    sites = all_published(Site.objects.values_list("key", flat=True)).values()
    users = Q(kind=Site.noun, name__in=[site.policy.name for site in sites if _uses(site.policy, shared)])
    if _uses(published_pool_policy(), shared):
        users |= Q(kind=Pool.noun)
    users |= Q(kind=shared.noun, link=shared.url_of_page("history"))
    return Entry.objects.filter(users, action__in=["publish", "sync"]).values_list("pk", flat=True).first() or 0


def _chosen(shared: Tier | Group, edits: list[Entry]) -> int:
    """Returns the id of the edit that brought a tier or group into the draft, or 0."""

    def chooses(field: str, before: object, after: object) -> bool:
        if isinstance(shared, Tier):
            return field.rpartition(".")[2] == "tier" and after == shared.name
        return Effect("", "+", GROUP_PREFIX + shared.name) in effects_on("", before, after)

    parts = [
        (entry.pk, part)
        for entry in edits
        for field, pair in entry.changes.items()
        for part in parts_changed(field, *pair)
        if part[1] != part[2]
    ]
    # A group may have come in with a tier.
    tiers = [pk for pk, (field, *_) in parts if field.rpartition(".")[2] == "tier"]
    return max([pk for pk, part in parts if chooses(*part)] or tiers, default=0)


def _makers(effects: set[Effect], edits: list[Entry], policy: Policy) -> dict[Effect, Entry]:
    newest: dict[Effect, Entry] = {}
    tier_links = {tier.name: tier.get_absolute_url() for tier in Tier.objects.only("name")}
    for entry in edits:
        for path, before, after in _paths_changed(entry, policy, tier_links):
            for effect in effects_on(path, before, after):
                newest.setdefault(_without_value(effect), entry)
    return {effect: newest[_without_value(effect)] for effect in sorted(effects) if _without_value(effect) in newest}


def _without_value(effect: Effect) -> Effect:
    """A value is its last writer's, however that person spelt it."""
    return effect._replace(item="") if effect.sign == "=" else effect


def _paths_changed(entry: Entry, policy: Policy, tier_links: dict[str, str]) -> Iterator[tuple[str, object, object]]:
    lists = user_lists(policy)
    prefixes = [f"qos.{entry.name}." if entry.kind == Qos.noun else ""]
    if entry.kind == Tier.noun and isinstance(policy, SitePolicy):
        # The entry has the name of its day, and the link still leads to the tier.
        prefixes = [
            class_path(name, "tier.") for name, tier in policy.tiers.items() if tier_links.get(tier.name) == entry.link
        ]
    for field, before, after in (part for name, pair in entry.changes.items() for part in parts_changed(name, *pair)):
        if entry.kind == Group.noun:
            using = [path for path, users in lists.items() if GROUP_PREFIX + entry.name in users.entries]
            paths = [path + MEMBERS for path in using if field == "members"]
        elif field == "home_domains":
            paths, before, after = [path + HOME_DOMAINS for path in lists], str(before), str(after)
        else:
            paths = [prefix + field + suffix for prefix in prefixes for suffix in ("", MEMBERS)]
        yield from ((path, before, after) for path in paths)


def _uses(policy: Policy, shared: Tier | Group) -> bool:
    if isinstance(shared, Tier):
        return shared.is_in(policy, None)
    return shared.name in groups_in(policy)


def _sources(effects: list[Effect], policy: Policy) -> str:
    """The shared objects that still hold these effects, as the end of a sentence."""
    paths, lists = {effect.path for effect in effects}, user_lists(policy)
    entries = {entry for path, users in lists.items() if path + MEMBERS in paths for entry in users.entries}
    names = sorted(entry.replace(GROUP_PREFIX, "group ") for entry in entries if entry.startswith(GROUP_PREFIX))
    for name, tier in policy.tiers.items() if isinstance(policy, SitePolicy) else ():
        if any(path.startswith(class_path(name, "tier.")) for path in paths) and f"tier {tier.name}" not in names:
            names.insert(0, f"tier {tier.name}")
    return f", through {' or '.join(names)}" if names else ""


def _listed(effects: list[Effect]) -> str:
    paths = {effect.path for effect in effects}
    shown = [str(effect) for effect in effects if effect.path.removesuffix(MEMBERS) not in paths - {effect.path}]
    return ", ".join(shown[:_SHOWN]) + (f" and {len(shown) - _SHOWN:,} more" if len(shown) > _SHOWN else "")
