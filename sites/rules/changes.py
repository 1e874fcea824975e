"""The difference between two policies, in words and as a diff of their files."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from poolpolicy.core.units import size
from sites.policy.site import LayoutPolicy, PoolPolicy, QosPolicy, SitePolicy, TierPolicy, UserList
from sites.qos.verdict import span, time_range

_LAYOUT_WORDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "kind": ("The layout changes", str),
    "hide_gpus": ("GPUs change", lambda hidden: "hidden" if hidden else "shown"),
    "cpus": ("A node's cores change", lambda cores: cores or "the node's own"),
    "memory_mb": ("A node's memory changes", lambda amount: size(amount) if amount else "the node's own"),
    "disk_mb": ("A node's disk changes", lambda amount: size(amount) if amount else "the node's own"),
    "reserved_cpus": ("Reserved cores change", str),
    "resource_slots": ("Resource slots change", lambda text: text or "none"),
}


def site_changes(old: SitePolicy | None, new: SitePolicy) -> list[str]:
    if new.released:
        return ["The site is released: its file has no layout, and lets every job in."]
    words = (
        ["The site comes under policy again."]
        if old and old.released
        else []
        if old
        else ["The site gets its first file."]
    )
    old = old or SitePolicy(new.key, new.name, hosts=new.hosts)
    if old.name != new.name:
        words.append(f"The name changes from {old.name} to {new.name}. Pilots that advertise either get this policy.")
    if _tier_words(old.tier) != _tier_words(new.tier):
        words.append(f"The tier changes from {_tier_words(old.tier)} to {_tier_words(new.tier)}.")
    elif old.tier.job_values != new.tier.job_values:
        words.append(f"The tier's values change to {', '.join(new.tier.job_values)}.")
    # A renamed tier may name the same groups, with other members.
    if old.tier.name == new.tier.name or str(old.tier.users) == str(new.tier.users):
        words += users_changes("Qualifying users", old.tier.users, new.tier.users)
    words += users_changes("Allowed users", old.allowed_users, new.allowed_users)
    words += users_changes("Denied users", old.denied_users, new.denied_users)
    if old.gpu_jobs_only != new.gpu_jobs_only:
        words.append(f"Slots with GPUs take {'only GPU jobs' if new.gpu_jobs_only else 'any job'}.")
    words += _layout_changes(old.layout, new.layout)
    if old.hosts != new.hosts:
        words.append(f"The host patterns change to {', '.join(new.hosts) or 'none'}.")
    return words


def _layout_changes(old: LayoutPolicy, new: LayoutPolicy) -> list[str]:
    words = []
    for field, (title, show) in _LAYOUT_WORDS.items():
        if (before := getattr(old, field)) != (after := getattr(new, field)):
            words.append(f"{title} from {show(before)} to {show(after)}.")
    words += users_changes("High-priority users", old.high_priority_users, new.high_priority_users)
    return words + users_changes("Users who are never suspended", old.never_suspend, new.never_suspend)


def needs_restart(old: SitePolicy | None, new: SitePolicy, *, gains_nodes: bool) -> bool:
    """A node that has had no file of the site's starts from its own slots."""

    def slots_of(layout: LayoutPolicy) -> tuple[object, ...]:
        if layout.kind == "keep":
            return (layout.hide_gpus,)
        return tuple(getattr(layout, field) for field in _LAYOUT_WORDS if field != "hide_gpus")

    own, wanted = slots_of(LayoutPolicy()), slots_of(new.layout)
    return wanted != (slots_of(old.layout) if old else own) or (gains_nodes and wanted != own)


def pool_changes(old: PoolPolicy, new: PoolPolicy) -> list[str]:
    words = []
    if old.early_preemption != new.early_preemption:
        words.append(f"Preferred jobs {'may' if new.early_preemption else 'no longer'} reserve busy slots.")
    if old.reservation_minutes != new.reservation_minutes:
        words.append(f"A job waits up to {new.reservation_minutes:,} minutes for a reserved slot.")
    if old.qos_mode != new.qos_mode:
        words.append(f"QoS classes are {'enforced' if new.qos_mode == 'enforce' else 'only reported'}.")
    if old.default_minutes != new.default_minutes:
        words.append(
            f"A job without a time is classed as one of {span(new.default_minutes)}, not {span(old.default_minutes)}."
        )
    before, after = ({qos.name: qos for qos in pool.classes} for pool in (old, new))
    words += [f"Class {name} is removed." for name in before if name not in after]
    for name, qos in after.items():
        if name not in before:
            words.append(f"Class {name} is added: {_qos_words(qos)}, for {qos.users or 'everyone'}.")
            continue
        if replace(before[name], users=qos.users) != qos:
            words.append(f"Class {name} changes from {_qos_words(before[name])} to {_qos_words(qos)}.")
        words += users_changes(f"The users of class {name}", before[name].users, qos.users)
    return words


def _qos_words(qos: QosPolicy) -> str:
    return f"{qos.kind} jobs of {time_range(qos)}{' (automatic)' if qos.automatic else ''}"


def users_changes(title: str, old: UserList | None, new: UserList | None) -> list[str]:
    if old == new:
        return []
    if old and new and old.home_domains != new.home_domains:
        others = users_changes(title, replace(old, home_domains=new.home_domains), new)
        if not any("@" not in name for name in set(old.members) & set(new.members)):
            return others
        before, after = (_domain_words(users.home_domains) for users in (old, new))
        return [f"{title}: a name without a domain means a user of {after}, and no longer of {before}.", *others]
    if old is None or new is None or old.members == new.members:
        return [f"{title} change from {old or 'everyone'} to {new or 'everyone'}."]
    sides = {"gain": set(new.members) - set(old.members), "lose": set(old.members) - set(new.members)}
    return [f"{title} {verb} {UserList.of(*sorted(names))}." for verb, names in sides.items() if names]


def _domain_words(domains: tuple[str, ...] | None) -> str:
    return "any domain" if domains is None else " or ".join(domains) or "no domain"


def file_diff(old: str, new: str, old_title: str, new_title: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), old_title, new_title, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _tier_words(tier: TierPolicy) -> str:
    if tier.mode == "open":
        return tier.name if tier.name == "open" else f"{tier.name} (runs every job)"
    verb = "only" if tier.mode == "restricted" else "evicts for" if tier.evict else "prefers"
    return f"{tier.name} ({verb} {tier.who_qualifies})"
