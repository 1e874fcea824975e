"""Tiers: open, preferred or restricted, and who qualifies."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing.drafts import refuse_in_use
from poolpolicy.core.web.database import CodePoints
from sites.models.classes import with_tier_names
from sites.models.fields import NamesField
from sites.models.group import USERS_HELP, Groups, WithUserLists
from sites.models.remit import remit_of, require_published_users, require_sites, require_whole_pool
from sites.models.shared import Shared, Sharing
from sites.names import NameCheck
from sites.policy.effects import Fields, tier_fields
from sites.policy.identities import is_set_by_schedd
from sites.policy.names import MAX_SITE_USERS, SYNTAX, is_name
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy, TierPolicy

DEFAULT_TIER = "open"


class Tier(WithUserLists, Shared):
    class Mode(models.TextChoices):
        OPEN = "open", "Open: runs every job"
        PREFERRED = "preferred", "Preferred: qualifying jobs reserve the next slot"
        RESTRICTED = "restricted", "Restricted: runs only qualifying jobs"

    noun = "tier"
    data_fields = published_fields = ("name", "mode", "job_attribute", "job_values", "users", "evict")

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("label")])
    mode = models.CharField(max_length=16, choices=Mode.choices)
    job_attribute = models.CharField(
        max_length=64,
        blank=True,
        validators=[NameCheck("attribute")],
        help_text="A qualifying job has this in its submit file, such as IsProduction or Purpose.",
    )
    job_values = NamesField(
        kind="value",
        limit=100,
        default=list,
        help_text="The attribute must be one of these strings, separated by commas. prod* is any that starts with "
        "prod. With none, it must be true.",
    )
    users = NamesField("qualifying users", kind="user", limit=MAX_SITE_USERS, null=True, help_text=USERS_HELP)
    evict = models.BooleanField("evict running jobs for a qualifying one (preferred only)", default=False)

    class Meta:
        ordering = [CodePoints("name")]

    def authorize(self, actor: User) -> None:
        if self.name == DEFAULT_TIER:
            require_whole_pool(actor)
        require_sites(actor, self.drafted_in() if self.pk and remit_of(actor) is not None else [])
        require_published_users(actor, self)

    def save(self, *args: Any, **kwargs: Any) -> None:
        # A class names its tier, so it must follow a rename.
        if (stored := Tier.objects.filter(pk=self.pk).first()) and stored.name != self.name:
            for site in stored.drafted_in():
                site.classes = with_tier_names(site.classes, lambda name: self.name if name == stored.name else name)
                site.save(update_fields=["classes"])
        super().save(*args, **kwargs)

    def drafted_in(self) -> list[Any]:
        """Returns the sites whose draft has it, for the whole site or for a class."""
        name = Tier.objects.values_list("name", flat=True).get(pk=self.pk)
        sites = self.sites.model.objects.filter(Q(tier=self) | ~Q(classes=[]))
        return [
            site
            for site in sites
            if site.tier_id == self.pk or any(each["overrides"].get("tier") == name for each in site.classes)
        ]

    def is_in(self, policy: SitePolicy | PoolPolicy, fields: Fields | None) -> bool:
        name = fields["name"] if fields else self.name
        return isinstance(policy, SitePolicy) and any(tier.name == name for tier in policy.tiers.values())

    def clean(self) -> None:
        super().clean()
        if self.mode != self.Mode.OPEN and not self.job_attribute and self.users is None:
            message = f"A {self.mode} tier needs a job attribute or a list of users; otherwise every job qualifies."
            raise ValidationError({"job_attribute": message, "users": message})
        if self.job_values and not self.job_attribute:
            raise ValidationError({"job_attribute": "Name the attribute that must have one of these values."})
        odd = [value for value in self.job_values if not is_name("label", value.replace("*", "x"))]
        if odd and not is_set_by_schedd(self.job_attribute):
            message = f"{odd[0][:80]!r} is allowed only for an attribute that the schedd sets. {SYNTAX['label'].advice}"
            raise ValidationError({"job_values": message})

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        if before.get("name") == DEFAULT_TIER and (self.name, self.mode) != (DEFAULT_TIER, self.Mode.OPEN):
            raise ValidationError({"mode": "New sites start in this tier, so it keeps its name and mode. Add another."})
        # A published policy knows its tier by name.
        if before.get("name") == self.name:
            return
        if (other := tier_published_as(self.name)) is None:
            self._refuse_orphaned_name()
        elif other.pk != self.pk:
            raise ValidationError(
                {"name": f"Tier {other} is still published as {self.name}. Publish its new name first."}
            )

    def _refuse_orphaned_name(self) -> None:
        """After a rollback, a site may be published with a tier that has been deleted. No other may take it over."""

        def is_same(policy: Any) -> bool:
            return all(
                tier_fields(tier) == self.draft_fields() for tier in policy.tiers.values() if tier.name == self.name
            )

        users = [
            user.title
            for user in Sharing().in_force.values()
            if self.is_in(user.policy, None) and not is_same(user.policy)
        ]
        refuse_in_use("name", f"The name {self.name}", [f"{title} as published" for title in users])

    def check_delete(self) -> None:
        drafts, published = [f"site {site}" for site in self.drafted_in()], Sharing().users_of(self)
        users = drafts + [f"{user.title} as published" for user in published if user.title not in drafts]
        refuse_in_use("name", f"Tier {self}", users + [f"the window {each}" for each in Sharing().windows_using(self)])
        if self.name == DEFAULT_TIER:
            raise ValidationError({"name": "New sites start in this tier, so it cannot be deleted."})

    def policy(self, groups: Groups) -> TierPolicy:
        return self.resolved(TierPolicy, groups)


def tier_published_as(name: str) -> Tier | None:
    """Returns the tier that a published policy means by that name, whatever its draft is called by now."""
    sharing, tiers = Sharing(), list(Tier.objects.all())
    published = (tier for tier in tiers if any(fields["name"] == name for fields in sharing.baselines(tier)))
    return next(published, None) or next((tier for tier in tiers if tier.name == name), None)


def drafted_name(published: str) -> str:
    tier = tier_published_as(published)
    return tier.name if tier else ""


def default_tier() -> int:
    return Tier.objects.get_or_create(name=DEFAULT_TIER, defaults={"mode": Tier.Mode.OPEN})[0].pk
