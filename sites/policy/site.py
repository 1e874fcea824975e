"""A site's policy, with its tier and groups resolved: what a revision stores, and what rendering reads.

Give a new field a default. Old revisions then open, and no digest changes.
"""

from dataclasses import dataclass, field

from sites.policy.identities import is_set_by_schedd
from sites.policy.who import DENIES, EVERYONE, NOBODY, Who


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
