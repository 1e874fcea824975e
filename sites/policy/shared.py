"""A change of a group or tier, made to a published policy. All else in that policy stays as it is."""

from collections.abc import Callable, Collection
from dataclasses import replace

from sites.policy.effects import Fields, with_list_change
from sites.policy.site import TierPolicy
from sites.policy.who import EVERYONE, GROUP_PREFIX, P, Who, with_lists

# Gives the members that a group has in the policy at hand.
MembersOf = Callable[[str], Collection[str]]
Domains = tuple[str, ...] | None


def with_members(
    policy: P, group: str, added: Collection[str], removed: Collection[str], members_of: MembersOf, homes: Domains
) -> P:
    """A removed name stays in a list that has it by name, or through another group."""

    def changed(users: Who, grants: bool) -> Who:
        if group not in users.groups:
            return users
        staying = _names_of([entry for entry in users.entries if entry != GROUP_PREFIX + group], members_of)
        members = {name for name in users.members if name not in removed or name in staying}.union(added)
        return _with_names(users, members, homes if grants else None)

    return with_lists(policy, changed)


def with_tier_change(
    tier: TierPolicy, before: Fields, after: Fields, members_of: MembersOf, homes: Domains
) -> TierPolicy:
    values = {field: value for field, value in after.items() if value != before[field]}
    if "job_values" in values:
        values["job_values"] = tuple(with_list_change(list(tier.job_values), before["job_values"], after["job_values"]))
    if "users" in values:
        values["users"] = _with_entries(tier.users, before["users"], after["users"], members_of, homes)
    return replace(tier, **values)


def _with_entries(
    users: Who, before: list[str] | None, after: list[str] | None, members_of: MembersOf, homes: Domains
) -> Who:
    if after is None or (users.is_everyone and before is not None):
        return EVERYONE
    entries = after if before is None else with_list_change(list(users.entries), before, after)
    gone, new = set(users.entries) - set(entries), set(entries) - set(users.entries)
    # A published list does not say which group a name came from, so one that no entry accounts for goes with any.
    loses_group, staying = bool(Who(tuple(gone)).groups), _names_of(entries, members_of)
    members = {name for name in users.members if name in staying or not (loses_group or name in gone)}
    return _with_names(
        replace(users, entries=tuple(entries), is_everyone=False), members | _names_of(new, members_of), homes
    )


def _names_of(entries: Collection[str], members_of: MembersOf) -> set[str]:
    names = {entry for entry in entries if not entry.startswith(GROUP_PREFIX)}
    return names.union(*map(members_of, Who(tuple(entries)).groups))


def _with_names(users: Who, members: set[str], homes: Domains) -> Who:
    """A list keeps its home domains. One that gets its first name without a domain takes today's."""
    return replace(users, members=tuple(sorted(members))).at_home(users.home_domains if users.has_bare_names else homes)
