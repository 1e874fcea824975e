"""A site's policy, with its tier and groups resolved: what a revision stores, and what rendering reads.

Give a new field a default. Old revisions then open, and no digest changes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from poolpolicy.core.units import count, size, utc
from sites.policy.identities import is_set_by_schedd
from sites.policy.who import DENIES, EVERYONE, LAID_OVER, NOBODY, Who

SIZE_FIELDS = ("job_min_cpus", "job_max_cpus", "job_min_memory_mb", "job_max_memory_mb", "job_max_minutes")
# The fields of a draft that cut a node into slots, and so are settled when the node reads its config.
SLOT_FIELDS = ("layout", "hide_gpus", "cpus", "memory_mb", "disk_mb", "reserved_cpus", "resource_slots")
# The fields that a node class can override.
CLASS_FIELDS = (
    *("tier", "allowed_users", "denied_users", "gpu_jobs_only"),
    *SLOT_FIELDS,
    *("high_priority_users", "never_suspend"),
    *SIZE_FIELDS,
    "extra_start",
)


@dataclass(frozen=True)
class TierPolicy:
    name: str = "open"
    mode: str = "open"
    job_attribute: str = ""
    job_values: tuple[str, ...] = ()
    users: Who = EVERYONE
    evict: bool = False

    @property
    def reserves(self) -> bool:
        """Whether qualifying jobs wait for a busy slot rather than take it."""
        return self.mode == "preferred" and not self.evict

    @property
    def is_sound(self) -> bool:
        """Every draft is. A change that is made to a tier which has been rolled back may leave it otherwise."""
        return bool(self.job_attribute) or (not self.job_values and (self.mode == "open" or not self.users.is_everyone))

    @property
    def who_qualifies(self) -> str:
        if not self.job_attribute:
            return str(self.users)
        values = " or ".join(self.job_values[:4]) + (" and others" if len(self.job_values) > 4 else "")
        jobs = (
            f"jobs with {'' if is_set_by_schedd(self.job_attribute) else '+'}{self.job_attribute} = {values or 'true'}"
        )
        return jobs if self.users.is_everyone else f"{jobs} from {self.users}"


@dataclass(frozen=True)
class WindowPolicy:
    """Another tier from one epoch time up to another. With no class, it is for every node."""

    number: int
    starts: int
    ends: int
    tier: TierPolicy
    node_class: str = ""
    # Seconds by which the pool's clock was ahead of ours. Another gap does not make it another window.
    clock_gap: int = field(default=0, compare=False)

    @property
    def on_nodes(self) -> tuple[int, int]:
        """Its start and end by the pool's clock."""
        return self.starts + self.clock_gap, self.ends + self.clock_gap

    @property
    def span(self) -> str:
        return f"from {utc(self.starts)} until {utc(self.ends)}"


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
    high_priority_users: Who = EVERYONE
    never_suspend: Who = NOBODY


@dataclass(frozen=True)
class SitePolicy:
    key: str
    name: str
    tier: TierPolicy = TierPolicy()
    hosts: tuple[str, ...] = ()
    allowed_users: Who = EVERYONE
    denied_users: Who = field(default=NOBODY, metadata=DENIES)
    gpu_jobs_only: bool = False
    layout: LayoutPolicy = LayoutPolicy()
    # True for the neutral policy that is published to stop managing the site.
    released: bool = False
    job_min_cpus: int | None = None
    job_max_cpus: int | None = None
    job_min_memory_mb: int | None = None
    job_max_memory_mb: int | None = None
    job_max_minutes: int | None = None
    # The pool's time for a job that states none. It is set only beside `job_max_minutes`.
    default_minutes: int | None = None
    extra_start: str = ""
    classes: tuple[NodeClass, ...] = ()
    # In order of time. They are laid over the policy whenever it is rendered, and are no part of a draft or a digest.
    windows: tuple[WindowPolicy, ...] = field(default=(), metadata=LAID_OVER)

    @cached_property
    def by_class(self) -> dict[str, SitePolicy]:
        """The policy that holds in each class, and last, under "", on the nodes that are in none."""
        own = replace(self, classes=())
        variants = {each.name: each.laid_over(own) for each in self.classes} | {"": own}
        return {
            name: replace(
                each, windows=tuple(replace(w, node_class="") for w in self.windows if w.node_class in ("", name))
            )
            for name, each in variants.items()
        }

    @property
    def undated(self) -> SitePolicy:
        return replace(self, windows=()) if self.windows else self

    def at(self, time: float) -> SitePolicy:
        """Returns the policy without windows that holds at that time."""
        policy = self.undated
        for window in self.windows:
            if window.starts <= time < window.ends:
                policy = policy._during(window)
        return policy

    def _during(self, window: WindowPolicy) -> SitePolicy:
        if not window.node_class:
            return self.with_tiers(lambda _: window.tier)
        classes = tuple(
            replace(
                each,
                overridden=tuple(dict.fromkeys(("tier", *each.overridden))),
                values=replace(each.values, tier=window.tier),
            )
            if each.name == window.node_class
            else each
            for each in self.classes
        )
        return replace(self, classes=classes)

    @property
    def all_tiers(self) -> list[TierPolicy]:
        """Each that holds on any node at any time."""
        return [*self.tiers.values(), *(window.tier for window in self.windows)]

    @property
    def tiers(self) -> dict[str, TierPolicy]:
        """The site's own tier under "", and that of each class which has another."""
        return {"": self.tier} | {each.name: each.values.tier for each in self.classes if "tier" in each.overridden}

    @property
    def layouts(self) -> list[LayoutPolicy]:
        return [each.layout for each in self.by_class.values()]

    def with_tiers(self, change: Callable[[TierPolicy], TierPolicy]) -> SitePolicy:
        classes = tuple(
            replace(each, values=each.values.with_tiers(change)) if "tier" in each.overridden else each
            for each in self.classes
        )
        return replace(self, tier=change(self.tier), classes=classes)


@dataclass(frozen=True)
class NodeTest:
    """What picks the nodes of a class. All the tests that are given must hold."""

    hosts: tuple[str, ...] = ()
    entries: tuple[str, ...] = ()
    min_gpus: int | None = None
    min_memory_mb: int | None = None

    def __str__(self) -> str:
        parts = [
            f"a host name like {' or '.join(self.hosts)}" * bool(self.hosts),
            f"an entry like {' or '.join(self.entries)}" * bool(self.entries),
            f"at least {count(self.min_gpus, 'GPU')}" if self.min_gpus else "",
            f"at least {size(self.min_memory_mb)} of memory" if self.min_memory_mb else "",
        ]
        return " and ".join(filter(None, parts))


@dataclass(frozen=True)
class NodeClass:
    name: str
    test: NodeTest = NodeTest()
    # The fields of the draft that it overrides. `values` has them, and the default for every other.
    overridden: tuple[str, ...] = ()
    values: SitePolicy = SitePolicy("", "")

    def laid_over(self, site: SitePolicy) -> SitePolicy:
        names = ["kind" if name == "layout" else name for name in self.overridden]
        names += ["default_minutes"] * ("job_max_minutes" in names)
        of_layout = {name: value for name, value in vars(self.values.layout).items() if name in names}
        others = {name: getattr(self.values, name) for name in names if name not in of_layout}
        others["denied_users"] = site.denied_users.together_with(self.values.denied_users)
        return replace(site, layout=replace(site.layout, **of_layout), **others)
