"""The policies that a publish would make: of a draft, of a group or tier alone, of many drafts, or of a rollback."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from django.core.exceptions import ValidationError

from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.models.shared import CARRIED, RESTORED, InForce, Shared, Sharing
from sites.policy.codec import content_digest, from_data
from sites.policy.effects import Fields, tier_fields, user_lists
from sites.policy.names import MAX_SITE_USERS
from sites.policy.pool import PoolPolicy
from sites.policy.shared import Domains, MembersOf, with_members, with_tier_change
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import with_home_domains
from sites.services.previews.dated import lost_classes, with_windows

Affected = list[tuple[Site, SitePolicy]]


@dataclass(frozen=True)
class Proposal:
    sites: Affected
    pool: PoolPolicy | None = None
    # The new version, if it is a group or tier that is published.
    version: Fields | None = None

    @property
    def policies(self) -> dict[str, SitePolicy | PoolPolicy]:
        return {site.key: policy for site, policy in self.sites} | ({POOL: self.pool} if self.pool else {})

    @property
    def faults(self) -> list[str]:
        """Returns why it cannot be published. Drafts are checked when they are saved, and these are no drafts."""
        found = []
        for site, policy in self.sites:
            if (
                size := max(
                    (
                        len(users.members)
                        for users in (*user_lists(policy).values(), *(w.tier.users for w in policy.windows))
                    ),
                    default=0,
                )
            ) > MAX_SITE_USERS:
                found.append(f"A list of site {site} would have {size:,} names; the limit is {MAX_SITE_USERS:,}.")
            found += lost_classes(policy)
            if not all(tier.is_sound for tier in policy.tiers.values()):
                found.append(
                    f"Site {site} has rolled back the tier's attribute or list, which this change needs. Publish that "
                    "site with the tier instead."
                )
        return found

    @property
    def digest(self) -> str:
        newest = revisions.latest_of(self.policies)
        return digest_of(
            [self.version, [seen_digest(policy, newest.get(key)) for key, policy in self.policies.items()]]
        )


def seen_digest(policy: SitePolicy | PoolPolicy, published: Revision | None) -> str:
    """After a rollback it covers what is published too, so that no preview from before the rollback can undo it."""
    digest = content_digest(policy)
    is_rolled_back = published is not None and RESTORED in published.facts and published.digest != digest
    return digest_of([digest, published.digest])[:16] if published and is_rolled_back else digest


def of_drafts(sites: Sequence[Site], pool: Pool | None = None) -> Proposal:
    groups, ordered = all_groups(), sorted(set(sites) if len(sites) > 1 else sites, key=str)
    return Proposal(with_windows([(site, site.policy(groups)) for site in ordered]), pool.policy() if pool else None)


def proposal_of(draft: Site | Shared) -> Proposal:
    """The draft may be unsaved."""
    return of_drafts([draft]) if isinstance(draft, Site) else of_shared(draft, draft.draft_fields())


def of_shared(shared: Shared, fields: Fields, *, is_whole_list: bool = False) -> Proposal:
    """Applies what differs in `fields` from what each policy was last sent.

    With `is_whole_list`, a group also loses any former member whom a rollback has brought back.
    """
    sharing, homes, groups = Sharing(), all_groups().home_domains, Group.objects.in_bulk(field_name="name")
    changed: list[tuple[InForce, SitePolicy | PoolPolicy]] = []

    def members_of(user: InForce, name: str) -> Collection[str]:
        group = groups.get(name)
        return (sharing.last_sent(group, user) or group.draft_fields())["members"] if group else ()

    @cache
    def former_members() -> set[str]:
        edits = Entry.objects.filter(kind=shared.noun, link=shared.get_absolute_url()).values_list("changes", flat=True)
        return {name for changes in edits.iterator() for names in changes.get("members", ()) for name in names or ()}

    # A group that is being typed may have another name than the stored one.
    stored = type(shared)._default_manager.get(pk=shared.pk)
    for user in sharing.users_of(stored):
        policy, before = user.policy, sharing.last_sent(stored, user)
        known: MembersOf = partial(members_of, user)
        if isinstance(stored, Tier) and isinstance(policy, SitePolicy):
            policy = policy.with_tiers(partial(_changed_tier, stored.name, before, fields, known, homes))
        else:
            old, new = set(before["members"] if before else ()), set(fields["members"])
            removed = (old | _strays(policy, str(stored), known, former_members) if is_whole_list else old) - new
            policy = with_members(policy, str(stored), new - old, removed, known, homes)
        if policy != user.policy:
            changed.append((user, policy))
    sites = [(user.site, policy) for user, policy in changed if isinstance(policy, SitePolicy)]
    # A site whose own policy stays as it is may have a window that does not.
    dated = {window.site.key for window in sharing.windows_using(stored)} - {site.key for site, _ in sites}
    only_dated = [
        (each.site, each.policy)
        for key, each in sharing.in_force.items()
        if key in dated and isinstance(each.policy, SitePolicy)
    ]
    ahead = {stored.shared_key: fields}
    pairs = zip(with_windows(only_dated, ahead), with_windows(only_dated), strict=True)
    sites = with_windows(sites, ahead) + [new for new, old in pairs if new != old]
    return Proposal(sites, next((policy for _, policy in changed if isinstance(policy, PoolPolicy)), None), fields)


def of_rollback(draft: Site | Pool | Shared, number: int) -> Proposal:
    """An old policy is taken as it was resolved then, with today's home domains. Revision 0 is the neutral one."""
    if isinstance(draft, Shared):
        if (version := draft.versions.filter(number=number).first()) is None:
            raise ValidationError({"revision": f"There is no version {number}. The History tab lists them."})
        return of_shared(draft, version.fields)
    key = draft.key if isinstance(draft, Site) else POOL
    newest, old = revisions.latest(key), Revision.objects.filter(channel=key, number=number).defer("files").first()
    if newest is None or (number and old is None):
        raise ValidationError({"revision": f"There is no revision {number}. The History tab lists them."})
    homes = all_groups().home_domains
    if isinstance(draft, Pool):
        return Proposal([], with_home_domains(from_data(old.policy, PoolPolicy), homes) if old else PoolPolicy())
    present = from_data(newest.policy, SitePolicy)
    policy = with_home_domains(from_data(old.policy, SitePolicy), homes) if old else SitePolicy(key, "")
    if old:
        policy = policy.with_tiers(lambda tier: replace(tier, name=_present_name(tier.name, old)))
    # An old name or host pattern may be another site's by now.
    return Proposal(with_windows([(draft, replace(policy, name=present.name, hosts=present.hosts))]))


def _changed_tier(
    name: str, before: Fields | None, after: Fields, members_of: MembersOf, homes: Domains, tier: TierPolicy
) -> TierPolicy:
    is_this_one = tier.name == (before["name"] if before else name)
    return with_tier_change(tier, before or tier_fields(tier), after, members_of, homes) if is_this_one else tier


def _present_name(tier_name: str, old: Revision) -> str:
    """A published policy knows its tier by name, so a rollback past a rename must not bring the old name back."""
    carried = {
        int(key[5:]): each["fields"] for key, each in old.facts.get(CARRIED, {}).items() if key.startswith("tier:")
    }
    sharing = Sharing()
    for tier in Tier.objects.all():
        then = tier.versions.filter(time__lte=old.time).first() or tier.versions.last()
        fields, now = (
            carried.get(tier.pk) or (then and then.fields),
            sharing.last_sent(tier, sharing.in_force.get(old.channel_id)),
        )
        if now and fields and fields["name"] == tier_name:
            return now["name"]
    return tier_name


def _strays(
    policy: SitePolicy | PoolPolicy, group: str, members_of: MembersOf, former: Callable[[], set[str]]
) -> set[str]:
    """Returns the group's names that a rollback has brought back, which no entry of their list accounts for."""
    found: set[str] = set()
    for users in user_lists(policy).values():
        if group in users.groups and (
            strays := set(users.members).difference(users.entries, *map(members_of, users.groups))
        ):
            found |= strays if len(users.groups) == 1 else strays & former()
    return found
