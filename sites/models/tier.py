"""Tiers: open, preferred or restricted, and who qualifies."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing.drafts import refuse_in_use
from sites.models.fields import NamesField
from sites.models.group import USERS_HELP, Groups, WithUserLists
from sites.models.remit import require_published_sites, require_sites, require_whole_pool
from sites.names import NameCheck
from sites.policy.names import MAX_SITE_USERS
from sites.policy.site import TierPolicy

DEFAULT_TIER = "open"


class Tier(WithUserLists):
    class Mode(models.TextChoices):
        OPEN = "open", "Open: runs every job"
        PREFERRED = "preferred", "Preferred: qualifying jobs reserve the next slot"
        RESTRICTED = "restricted", "Restricted: runs only qualifying jobs"

    noun = "tier"
    data_fields = ("name", "mode", "job_attribute", "job_values", "users", "evict")

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("label")])
    mode = models.CharField(max_length=16, choices=Mode.choices)
    job_attribute = models.CharField(
        max_length=64,
        blank=True,
        validators=[NameCheck("attribute")],
        help_text="A qualifying job has this in its submit file, such as IsProduction or Purpose.",
    )
    job_values = NamesField(
        kind="label",
        limit=100,
        default=list,
        help_text="The attribute must be one of these strings, separated by commas. With none, it must be true.",
    )
    users = NamesField("qualifying users", kind="user", limit=MAX_SITE_USERS, null=True, help_text=USERS_HELP)
    evict = models.BooleanField("evict running jobs for a qualifying one (preferred only)", default=False)

    class Meta:
        ordering = ["name"]

    def authorize(self, actor: User) -> None:
        if self.name == DEFAULT_TIER:
            require_whole_pool(actor)
        require_sites(actor, self.sites.all() if self.pk else [])
        require_published_sites(actor, lambda site: site.tier.name == self.name)

    def clean(self) -> None:
        super().clean()
        if self.mode != self.Mode.OPEN and not self.job_attribute and self.users is None:
            message = f"A {self.mode} tier needs a job attribute or a list of users; otherwise every job qualifies."
            raise ValidationError({"job_attribute": message, "users": message})
        if self.job_values and not self.job_attribute:
            raise ValidationError({"job_attribute": "Name the attribute that must have one of these values."})

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        if before.get("name") == DEFAULT_TIER and (self.name, self.mode) != (DEFAULT_TIER, self.Mode.OPEN):
            raise ValidationError({"mode": "New sites start in this tier, so it keeps its name and mode. Add another."})

    def check_delete(self) -> None:
        refuse_in_use("name", f"Tier {self}", [f"site {site}" for site in self.sites.all()])
        if self.name == DEFAULT_TIER:
            raise ValidationError({"name": "New sites start in this tier, so it cannot be deleted."})

    def policy(self, groups: Groups) -> TierPolicy:
        return self.resolved(TierPolicy, groups)


def default_tier() -> int:
    return Tier.objects.get_or_create(name=DEFAULT_TIER, defaults={"mode": Tier.Mode.OPEN})[0].pk
