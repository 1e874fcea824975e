"""Groups and tiers, which many policies share. Each has published versions of its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django.apps import apps
from django.db import models
from django.db.models import Max
from django.utils import timezone

from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.header import POOL
from sites.policy.codec import from_data
from sites.policy.effects import Fields
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.policy.who import GROUP_PREFIX

# Among a revision's facts: the drafts of groups and tiers that went out with it, ahead of their own versions.
CARRIED = "carried"
# Among a revision's facts, until the draft is next published: the time of the revision that a rollback restored.
RESTORED = "restored"


class SharedVersion(models.Model):
    group = models.ForeignKey("Group", models.CASCADE, null=True, related_name="versions")
    tier = models.ForeignKey("Tier", models.CASCADE, null=True, related_name="versions")
    number = models.PositiveIntegerField()
    fields = models.JSONField()
    # As in the audit log: publish, rollback or sync.
    action = models.CharField(max_length=16, default="publish")
    author = models.CharField(max_length=200)
    reason = models.TextField()
    time = models.DateTimeField(default=timezone.now)
    # Made on a read-only server, so it is dropped if the revisions from there are.
    is_trial = models.BooleanField(default=False)

    class Meta:
        ordering = ["-number"]

    def __str__(self) -> str:
        return f"version {self.number}"


class Shared(Draft):
    # What a version holds. Any other field is in force once it is saved.
    published_fields: ClassVar[tuple[str, ...]]
    versions: Any

    class Meta:
        abstract = True

    @property
    def shared_key(self) -> str:
        return f"{self.noun}:{self.pk}"

    @property
    def title(self) -> str:
        return f"{self.noun} {self}"

    def draft_fields(self) -> Fields:
        return {name: getattr(self, name) for name in self.published_fields}

    @property
    def has_edits(self) -> bool:
        """Whether a Discard would change the draft."""
        return (version := self.versions.first()) is not None and version.fields != self.draft_fields()

    def is_in(self, policy: SitePolicy | PoolPolicy, fields: Fields | None) -> bool:
        """Whether a policy uses it, given the `fields` that the policy was last sent."""
        raise NotImplementedError


@dataclass(frozen=True)
class InForce:
    """The published policy of a site, or of the pool."""

    site: Any
    policy: SitePolicy | PoolPolicy
    facts: dict[str, Any]

    @property
    def title(self) -> str:
        return f"site {self.site}" if self.site else "the pool"


class Sharing:
    """Which published policies use each group and tier, and what each was last sent of it."""

    @cached_property
    def in_force(self) -> dict[str, InForce]:
        sites = {site.key: site for site in apps.get_model("supply", "Site").objects.select_related("tier")}
        newest = revisions.latest_of([*sites, POOL])
        return {
            key: InForce(
                sites.get(key),
                from_data(found.policy, PoolPolicy) if key == POOL else from_data(found.policy, SitePolicy).undated,
                found.facts,
            )
            for key in (*sites, POOL)
            if (found := newest.get(key)) and not found.policy.get("released")
        }

    def version_of(self, shared: Shared) -> SharedVersion | None:
        return self._versions.get(shared.shared_key)

    def last_sent(self, shared: Shared, user: InForce | None = None) -> Fields | None:
        """A rollback does not change this, which is why it stands when the group or tier is published again."""
        version = self.version_of(shared)
        carried = user.facts.get(CARRIED, {}).get(shared.shared_key) if user else None
        if carried and carried["after"] >= (version.number if version else 0):
            return carried["fields"]
        return version.fields if version else None

    def users_of(self, shared: Shared) -> list[InForce]:
        return [user for user in self.in_force.values() if shared.is_in(user.policy, self.last_sent(shared, user))]

    def windows_using(self, shared: Shared) -> list[Any]:
        """Returns the coming and active windows that have the tier, or a tier that is published with the group."""

        def has_it(tier: Shared) -> bool:
            users = (self.last_sent(tier) or {}).get("users") or ()
            return tier.shared_key == shared.shared_key or (
                shared.noun == "group" and f"{GROUP_PREFIX}{shared}" in users
            )

        return [window for window in self._windows if has_it(window.tier)]

    @cached_property
    def _windows(self) -> list[Any]:
        return list(apps.get_model("supply", "Window").live().exclude(tier=None))

    def baselines(self, shared: Shared) -> list[Fields]:
        """Returns its published version, and each draft of it that a policy has been sent since."""
        found: list[Fields] = []
        for user in (None, *(user for user in self.in_force.values() if CARRIED in user.facts)):
            if (fields := self.last_sent(shared, user)) and fields not in found:
                found.append(fields)
        return found

    @cached_property
    def _versions(self) -> dict[str, SharedVersion]:
        newest = SharedVersion.objects.order_by().values("group", "tier").annotate(last=Max("pk")).values("last")
        return {
            f"group:{version.group_id}" if version.group_id else f"tier:{version.tier_id}": version
            for version in SharedVersion.objects.filter(pk__in=newest)
        }
