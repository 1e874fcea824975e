"""Policy in the terms of its drafts' fields, and a change as its single effects."""

import json
from typing import Any, NamedTuple

from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import EVERYONE, Who

Fields = dict[str, Any]
# Added to the path of a user list, these name what its groups and bare names stood for.
MEMBERS, HOME_DOMAINS = " members", " home domains"


class Effect(NamedTuple):
    """A name added to a list (+), one removed from it (-), or a new value (=)."""

    path: str
    sign: str
    item: str

    def __str__(self) -> str:
        return f"{self.path} {'= ' if self.sign == '=' else self.sign}{self.item}"


def effects_on(path: str, before: Any, after: Any) -> set[Effect]:
    if before == after:
        return set()
    old, new = (set(value) if isinstance(value, list) else set() for value in (before, after))
    found = {Effect(path, "+", name) for name in new - old} | {Effect(path, "-", name) for name in old - new}
    if not (isinstance(before, list) and isinstance(after, list)):
        found.add(Effect(path, "=", "a list" if isinstance(after, list) else json.dumps(after)))
    return found


def effects_between(old: SitePolicy | PoolPolicy, new: SitePolicy | PoolPolicy) -> set[Effect]:
    before, after = _flat(old), _flat(new)
    return {effect for path in before | after for effect in effects_on(path, before.get(path), after.get(path))}


def merged_into(draft: Fields, before: Fields, after: Fields) -> Fields:
    """The values that change in the draft when the change from `before` to `after` is made to it too.

    A list keeps the draft's other names. Any other value that the draft has already changed stays.
    """
    merged = {}
    for field, present in draft.items():
        old, new = before.get(field, present), after.get(field, present)
        if present == old:
            merged[field] = new
        elif isinstance(old, list) and isinstance(new, list) and isinstance(present, list):
            merged[field] = with_list_change(present, old, new)
    return {field: value for field, value in merged.items() if value != draft[field]}


def with_list_change(names: list[str], before: list[str], after: list[str]) -> list[str]:
    """Returns the names, with those added and removed that are from `before` to `after`."""
    gone, known = set(before) - set(after), {*before, *names}
    changed = [name for name in names if name not in gone] + [name for name in after if name not in known]
    return list(after) if set(changed) == set(after) else changed


def site_fields(policy: SitePolicy) -> Fields:
    """As the site's draft would give them."""
    return _as_written(_site_values(policy))


def tier_fields(tier: TierPolicy) -> Fields:
    return _as_written(vars(tier))


def qos_fields(qos: QosPolicy) -> Fields:
    return _as_written(vars(qos))


def pool_fields(policy: PoolPolicy) -> Fields:
    return {field: value for field, value in vars(policy).items() if field != "classes"}


def user_lists(policy: SitePolicy | PoolPolicy) -> dict[str, Who]:
    return {path: value for path, value in _values(policy).items() if isinstance(value, Who) and value != EVERYONE}


def _site_values(policy: SitePolicy) -> Fields:
    own = {field: value for field, value in vars(policy).items() if field not in ("key", "released")}
    layout = {field: value for field, value in vars(policy.layout).items() if field != "kind"}
    return own | layout | {"tier": policy.tier.name, "layout": policy.layout.kind}


def _values(policy: SitePolicy | PoolPolicy) -> Fields:
    if isinstance(policy, SitePolicy):
        return _site_values(policy) | {f"tier.{field}": value for field, value in vars(policy.tier).items()}
    classes = {f"qos.{qos.name}.{field}": value for qos in policy.classes for field, value in vars(qos).items()}
    return pool_fields(policy) | classes


def _flat(policy: SitePolicy | PoolPolicy) -> Fields:
    flat = _as_written(_values(policy))
    for path, users in user_lists(policy).items():
        flat |= {path + MEMBERS: list(users.members), path + HOME_DOMAINS: users.home_domains}
    return flat


def _as_written(values: Fields) -> Fields:
    def written(value: Any) -> Any:
        value = (None if value.is_everyone else value.entries) if isinstance(value, Who) else value
        return list(value) if isinstance(value, tuple) else value

    return {field: written(value) for field, value in values.items()}
