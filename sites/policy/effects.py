"""Policy in the terms of its drafts' fields, and a change as its single effects."""

import json
from dataclasses import fields
from typing import Any, NamedTuple

from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.site import CLASS_FIELDS, NodeClass, SitePolicy, TierPolicy
from sites.policy.who import EVERYONE, Who

Fields = dict[str, Any]
# Added to the path of a user list, these name what its groups and bare names stood for.
MEMBERS, HOME_DOMAINS = " members", " home domains"
CLASSES = "classes"
# The value of a field that a class does not override. Null would not do, since it can be an override.
_INHERITED = "as the site"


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
    if path == CLASSES:
        return {effect for part in parts_changed(path, before, after) for effect in effects_on(*part)}
    old, new = (set(value) if isinstance(value, list) else set() for value in (before, after))
    found = {Effect(path, "+", name) for name in new - old} | {Effect(path, "-", name) for name in old - new}
    if not (isinstance(before, list) and isinstance(after, list)):
        found.add(Effect(path, "=", "a list" if isinstance(after, list) else json.dumps(after)))
    return found


def parts_changed(field: str, before: Any, after: Any) -> list[tuple[str, Any, Any]]:
    """Returns each path that a change of a draft's field reaches, with its value before and after."""
    if field != CLASSES:
        return [(field, before, after)]
    old, new = _by_path(before or []), _by_path(after or [])
    return [(path, old.get(path, _INHERITED), new.get(path, _INHERITED)) for path in old | new]


def class_path(name: str, field: str) -> str:
    return f"{CLASSES}.{name}.{field}" if name else field


def effects_between(old: SitePolicy | PoolPolicy, new: SitePolicy | PoolPolicy) -> set[Effect]:
    before, after = _flat(old), _flat(new)

    def at(values: Fields, path: str) -> Any:
        is_override = path.startswith(f"{CLASSES}.") and path.rpartition(".")[2] in CLASS_FIELDS
        return values.get(path, _INHERITED if is_override else None)

    return {effect for path in before | after for effect in effects_on(path, at(before, path), at(after, path))}


def merged_into(draft: Fields, before: Fields, after: Fields) -> Fields:
    """The values that change in the draft when the change from `before` to `after` is made to it too.

    A list keeps the draft's other names. Any other value that the draft has already changed stays.
    """
    merged = {}
    for field, present in draft.items():
        old, new = before.get(field, present), after.get(field, present)
        if present == old:
            merged[field] = new
        elif field == CLASSES:
            merged[field] = _merged_classes(present, old or [], new or [])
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
    classes = [
        {"name": each.name, **_as_written(vars(each.test)), "overrides": _as_written(_overrides(each))}
        for each in policy.classes
    ]
    return _as_written(_site_values(policy)) | {CLASSES: classes}


def tier_fields(tier: TierPolicy) -> Fields:
    return _as_written(vars(tier))


def qos_fields(qos: QosPolicy) -> Fields:
    return _as_written(vars(qos))


def pool_fields(policy: PoolPolicy) -> Fields:
    return {field: value for field, value in vars(policy).items() if field != "classes"}


def user_lists(policy: SitePolicy | PoolPolicy) -> dict[str, Who]:
    return {path: value for path, value in _values(policy).items() if isinstance(value, Who) and value != EVERYONE}


def _site_values(policy: SitePolicy) -> Fields:
    own = {
        each.name: getattr(policy, each.name)
        for each in fields(policy)
        if each.name not in ("key", "released", "windows", CLASSES)
    }
    layout = {field: value for field, value in vars(policy.layout).items() if field != "kind"}
    return own | layout | {"tier": policy.tier.name, "layout": policy.layout.kind}


def _overrides(node_class: NodeClass) -> Fields:
    return {field: value for field, value in _site_values(node_class.values).items() if field in node_class.overridden}


def _by_path(classes: list[Fields]) -> Fields:
    paths = {class_path(each["name"], field): value for each in classes for field, value in _as_one(each).items()}
    return paths | {"order of classes": " ".join(each["name"] for each in classes)}


def _as_one(node_class: Fields) -> Fields:
    tests = {field: value for field, value in node_class.items() if field not in ("name", "overrides")}
    return tests | node_class["overrides"]


def _merged_classes(*lists: list[Fields]) -> list[Fields]:
    present, old, new = ({each["name"]: each for each in classes} for classes in lists)
    merged = []
    for name in with_list_change(list(present), list(old), list(new)):
        if all(name in each for each in (present, old, new)):
            draft, *others = (
                dict.fromkeys(CLASS_FIELDS, _INHERITED) | _as_one(each[name]) for each in (present, old, new)
            )
            values = draft | merged_into(draft, *others)
            overrides = {field: value for field in CLASS_FIELDS if (value := values.pop(field)) != _INHERITED}
            merged.append({"name": name, **values, "overrides": overrides})
        else:
            merged.append(present.get(name) or new[name])
    return merged


def _values(policy: SitePolicy | PoolPolicy) -> Fields:
    if isinstance(policy, SitePolicy):
        own = [{"name": each.name, **vars(each.test), "overrides": _overrides(each)} for each in policy.classes]
        tiers = {
            class_path(name, f"tier.{field}"): value
            for name, tier in policy.tiers.items()
            for field, value in vars(tier).items()
        }
        return _site_values(policy) | _by_path(own) | tiers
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
