"""Sites: machines under one policy."""

import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.publishing.drafts import refuse_in_use
from poolpolicy.publishing.models import Revision, Target
from sites.fields import NamesField
from sites.models.group import USERS_HELP, Groups, WithUserLists, resolve, resolve_or_everyone
from sites.models.tier import Tier, default_tier
from sites.names import MAX_SITE_USERS, NameCheck
from sites.policy import SitePolicy


def new_key() -> str:
    return f"s{secrets.token_hex(6)}"


class Site(WithUserLists):
    noun = "site"
    data_fields = ("name", "tier", "hosts", "allowed_users", "denied_users", "gpu_jobs_only")
    user_lists = ("allowed_users", "denied_users")

    # Permanent, so that a renamed site keeps its nodes. It also names the site's channel.
    key = models.CharField(max_length=32, unique=True, default=new_key, editable=False)
    name = models.CharField(
        max_length=100,
        unique=True,
        validators=[NameCheck("label")],
        help_text="Slots that advertise this name, as GLIDEIN_Site, belong here.",
    )
    tier = models.ForeignKey(Tier, models.PROTECT, related_name="sites")
    hosts = NamesField(
        kind="host pattern",
        limit=1000,
        default=list,
        help_text="Machines that advertise no site belong here if they fit a pattern, such as wn*.example.org.",
    )
    allowed_users = NamesField(kind="user", limit=MAX_SITE_USERS, null=True, help_text=USERS_HELP)
    denied_users = NamesField(kind="user", limit=MAX_SITE_USERS, default=list, help_text="Wins over every other list.")
    gpu_jobs_only = models.BooleanField("slots with GPUs take only jobs that ask for GPUs", default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/sites/{self.pk}/"

    def clean_fields(self, exclude: Any = None) -> None:
        self.tier_id = self.tier_id or default_tier()
        super().clean_fields(exclude)

    def check_delete(self) -> None:
        if Revision.objects.filter(channel=self.key).exists():
            raise ValidationError({"name": f"Site {self} has revisions, so it cannot be deleted."})
        refuse_in_use("name", f"Site {self}", [f"target {t}" for t in Target.objects.filter(channel=self.key)])

    def policy(self, groups: Groups) -> SitePolicy:
        return SitePolicy(
            key=self.key,
            name=self.name,
            tier=self.tier.policy(groups),
            hosts=tuple(self.hosts),
            allowed_users=resolve_or_everyone(self.allowed_users, groups),
            denied_users=resolve(self.denied_users, groups),
            gpu_jobs_only=self.gpu_jobs_only,
        )
