"""Policy with every tier and group resolved: what a revision stores, and what rendering reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

GROUP_PREFIX = "group:"
ANY_DOMAIN = "@*"


@dataclass(frozen=True)
class UserList:
    """`entries` as they were written, and the `members` that they stood for."""

    entries: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    # The domains that a member without one belongs to. None is any domain.
    home_domains: tuple[str, ...] | None = None

    @classmethod
    def of(cls, *names: str) -> UserList:
        return cls(names, names)

    @classmethod
    def from_data(cls, data: dict[str, list[str]]) -> UserList:
        homes = data.get("home_domains")
        return cls(tuple(data["entries"]), tuple(data["members"]), None if homes is None else tuple(homes))

    def at_home(self, domains: tuple[str, ...] | None) -> UserList:
        """The list as one that grants. Where every member has a domain, the home domains are no part of it."""
        return replace(self, home_domains=domains if any("@" not in name for name in self.members) else None)

    @cached_property
    def of_any_domain(self) -> tuple[str, ...]:
        bare = [name for name in self.members if "@" not in name] if self.home_domains is None else []
        starred = [name.removesuffix(ANY_DOMAIN) for name in self.members if name.endswith(ANY_DOMAIN)]
        return tuple(dict.fromkeys([*bare, *starred]))

    @cached_property
    def of_home_domains(self) -> tuple[str, ...]:
        return () if self.home_domains is None else tuple(name for name in self.members if "@" not in name)

    @cached_property
    def with_domain(self) -> tuple[str, ...]:
        return tuple(name for name in self.members if "@" in name and not name.endswith(ANY_DOMAIN))

    def holds(self, user: str) -> bool:
        """A user who is given without a domain is taken to be of a home domain."""
        owner, _, domain = user.partition("@")
        is_home = not domain or domain.lower() in map(str.lower, self.home_domains or ())
        return owner in self.of_any_domain or user in self.with_domain or (is_home and owner in self.of_home_domains)

    def __str__(self) -> str:
        names = [entry.replace(GROUP_PREFIX, "group ") for entry in self.entries]
        if len(names) > 4:
            return f"{', '.join(names[:3])} and {len(names) - 3} others"
        return ", ".join(names) or "nobody"


def users_from_data(data: dict[str, list[str]] | None) -> UserList | None:
    """None is everyone."""
    return None if data is None else UserList.from_data(data)


@dataclass(frozen=True)
class TierPolicy:
    name: str = "open"
    mode: str = "open"
    job_attribute: str = ""
    job_values: tuple[str, ...] = ()
    users: UserList | None = None
    evict: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> TierPolicy:
        return replace(cls(**data), job_values=tuple(data["job_values"]), users=users_from_data(data["users"]))

    @property
    def reserves(self) -> bool:
        """Whether qualifying jobs wait for a busy slot rather than take it."""
        return self.mode == "preferred" and not self.evict

    @property
    def who_qualifies(self) -> str:
        if not self.job_attribute:
            return str(self.users)
        values = " or ".join(self.job_values[:4]) + (" and others" if len(self.job_values) > 4 else "")
        jobs = f"jobs with +{self.job_attribute} = {values or 'true'}"
        return jobs if self.users is None else f"{jobs} from {self.users}"


@dataclass(frozen=True)
class LayoutPolicy:
    """A size of None is what each node's own config lends."""

    kind: str = "keep"
    hide_gpus: bool = False
    cpus: int | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None
    reserved_cpus: int = 0
    resource_slots: str = ""
    high_priority_users: UserList | None = None
    never_suspend: UserList = UserList()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> LayoutPolicy:
        return replace(
            cls(**data),
            high_priority_users=users_from_data(data["high_priority_users"]),
            never_suspend=UserList.from_data(data["never_suspend"]),
        )


@dataclass(frozen=True)
class SitePolicy:
    key: str
    name: str
    tier: TierPolicy = TierPolicy()
    hosts: tuple[str, ...] = ()
    allowed_users: UserList | None = None
    denied_users: UserList = UserList()
    gpu_jobs_only: bool = False
    layout: LayoutPolicy = LayoutPolicy()
    # A neutral policy, published to let go of the site.
    released: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> SitePolicy:
        nested: dict[str, Any] = {
            "tier": TierPolicy.from_data(data["tier"]),
            "layout": LayoutPolicy.from_data(data["layout"]),
            "hosts": tuple(data["hosts"]),
            "allowed_users": users_from_data(data["allowed_users"]),
            "denied_users": UserList.from_data(data["denied_users"]),
        }
        return cls(**data | nested)

    def at_home(self, domains: tuple[str, ...] | None) -> SitePolicy:
        """The policy with these home domains in every list that grants."""
        tier, layout = self.tier, self.layout
        return replace(
            self,
            tier=replace(tier, users=tier.users and tier.users.at_home(domains)),
            allowed_users=self.allowed_users and self.allowed_users.at_home(domains),
            layout=replace(
                layout,
                high_priority_users=layout.high_priority_users and layout.high_priority_users.at_home(domains),
                never_suspend=layout.never_suspend.at_home(domains),
            ),
        )

    def names_group(self, name: str) -> bool:
        layout = self.layout
        lists = self.tier.users, self.allowed_users, self.denied_users, layout.high_priority_users, layout.never_suspend
        return any(users and GROUP_PREFIX + name in users.entries for users in lists)


@dataclass(frozen=True)
class PilotsPolicy:
    """The revision of each site that the pilots' file holds, by the site's key."""

    sites: dict[str, int]


@dataclass(frozen=True)
class QosPolicy:
    """A class takes times above `min_minutes`, up to and including `max_minutes`."""

    name: str
    kind: str
    min_minutes: int
    max_minutes: int
    users: UserList | None = None
    automatic: bool = False
    unlimited: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> QosPolicy:
        return replace(cls(**data), users=users_from_data(data["users"]))

    def takes_kind(self, gpu: bool) -> bool:
        return self.kind in ("any", "gpu" if gpu else "cpu")


@dataclass(frozen=True)
class PoolPolicy:
    early_preemption: bool = False
    reservation_minutes: int = 30
    default_minutes: int = 60
    qos_mode: str = "report"
    classes: tuple[QosPolicy, ...] = ()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> PoolPolicy:
        return replace(cls(**data), classes=tuple(map(QosPolicy.from_data, data["classes"])))

    def at_home(self, domains: tuple[str, ...] | None) -> PoolPolicy:
        classes = (replace(qos, users=qos.users and qos.users.at_home(domains)) for qos in self.classes)
        return replace(self, classes=tuple(classes))

    def classes_naming_group(self, name: str) -> list[str]:
        return [qos.name for qos in self.classes if qos.users and GROUP_PREFIX + name in qos.users.entries]
