"""Sites: machines under one policy."""

import copy
import math
import secrets
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.fields.json import KT
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.drafts import refuse_in_use
from poolpolicy.core.publishing.models import Revision, Target
from poolpolicy.core.units import listed
from poolpolicy.core.web.database import CodePoints
from sites.layouts.plan import check_layout
from sites.layouts.resources import LayoutError, format_resource_slots, parse_resource_slots
from sites.models.classes import ClassesField, in_class, node_test
from sites.models.fields import NamesField
from sites.models.group import USERS_HELP, Groups, WithUserLists, all_groups
from sites.models.qos import MAX_MINUTES
from sites.models.reading import ConfigReading
from sites.models.remit import require_sites, require_whole_pool
from sites.models.tier import Tier, default_tier
from sites.names import NameCheck
from sites.nodes.census import gpus_by_host, one_ad_of_each_node
from sites.nodes.classes import fits
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.slots import Slots
from sites.policy.clause import clean_clause
from sites.policy.effects import Fields
from sites.policy.names import MAX_SITE_USERS
from sites.policy.site import CLASS_FIELDS, SIZE_FIELDS, SLOT_FIELDS, LayoutPolicy, NodeClass, SitePolicy, TierPolicy
from sites.policy.submit_names import HIGH_PRIORITY

# An edit has the config of the site's nodes read again, unless that was done this recently.
_RECENT = timedelta(minutes=1)
# These are for people, and no part of the policy.
DESCRIPTIVE_FIELDS = ("contact", "notes", "labels")


def new_key() -> str:
    return f"s{secrets.token_hex(6)}"


def _from_one_to(most: int) -> list[Any]:
    return [MinValueValidator(1), MaxValueValidator(most)]


def _job_limit(label: str, most: int, help_text: str = "") -> Any:
    return models.PositiveIntegerField(label, null=True, blank=True, validators=_from_one_to(most), help_text=help_text)


class _ManagedSites(models.Manager["Site"]):
    def get_queryset(self) -> models.QuerySet["Site"]:
        return super().get_queryset().filter(archived=False)


class Site(WithUserLists):
    class Layout(models.TextChoices):
        KEEP = "keep", "Keep: leave the slots as each node has them"
        PARTITIONABLE = "partitionable", "Partitionable: one slot that jobs share out"
        STATIC = "static", "Static: one slot for each core"
        SUSPENDABLE = "suspendable", "Suspendable: a low and a high slot for each core"

    noun = "site"
    data_fields = ("name", "tier", "hosts", *CLASS_FIELDS[1:], "classes", *DESCRIPTIVE_FIELDS)
    # Set while an export that holds twins is applied to a database that has neither.
    may_be_twin = False

    # Permanent, so that a renamed site keeps its nodes. It also names the site's channel.
    key = models.CharField(max_length=32, unique=True, default=new_key, editable=False)
    name = models.CharField(
        max_length=100,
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
    denied_users = NamesField(
        kind="user",
        limit=MAX_SITE_USERS,
        default=list,
        help_text="Wins over every other list. A name without a domain is denied from any domain.",
    )
    gpu_jobs_only = models.BooleanField("slots with GPUs take only jobs that ask for GPUs", default=False)

    layout = models.CharField(max_length=16, choices=Layout.choices, default=Layout.KEEP)
    hide_gpus = models.BooleanField("hide the nodes' GPUs", default=False)
    cpus = models.PositiveIntegerField("cores", null=True, blank=True, validators=_from_one_to(4096))
    memory_mb = models.PositiveIntegerField("memory", null=True, blank=True, validators=_from_one_to(2**27))
    disk_mb = models.PositiveIntegerField("disk", null=True, blank=True, validators=_from_one_to(2**30))
    reserved_cpus = models.PositiveIntegerField("reserved cores", default=0, validators=[MaxValueValidator(4096)])
    resource_slots = models.CharField(
        max_length=4000, blank=True, help_text="A node has no GPUs unless a row names them; without a number, all."
    )
    high_priority_users = NamesField(
        "who may send high-priority jobs",
        kind="user",
        limit=MAX_SITE_USERS,
        null=True,
        help_text=f"Their jobs with +{HIGH_PRIORITY} = true run on the high slots.",
    )
    never_suspend = NamesField(
        kind="user", limit=MAX_SITE_USERS, default=list, help_text="These users' jobs run on, such as a probe's."
    )

    job_min_cpus = _job_limit("least cores", 4096)
    job_max_cpus = _job_limit("most cores", 4096)
    job_min_memory_mb = _job_limit("least memory", 2**27)
    job_max_memory_mb = _job_limit("most memory", 2**27)
    job_max_minutes = _job_limit(
        "longest run time", MAX_MINUTES, "As the job states it. One that states none counts as the pool's default."
    )
    extra_start = models.TextField(
        "custom clause",
        blank=True,
        default="",
        help_text='A ClassAd test that every job must pass too, such as TARGET.ProjectName == "dune".',
    )

    classes = ClassesField("node classes", default=list)
    contact = models.CharField(max_length=500, blank=True, default="", help_text="Whom to ask about this site.")
    notes = models.TextField(blank=True, default="", validators=[MaxLengthValidator(10_000)])
    labels = NamesField(
        kind="label", limit=50, default=list, help_text="To filter the list of sites by, such as tier-2, EU."
    )

    archived = models.BooleanField(default=False, editable=False)

    objects = _ManagedSites()
    with_archived = models.Manager()

    class Meta:
        ordering = [CodePoints("name")]
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=models.Q(archived=False), name="site_names_are_distinct")
        ]

    def authorize(self, actor: User) -> None:
        if self._state.adding:
            require_whole_pool(actor)
        else:
            require_sites(actor, [self])

    def check_change(self, actor: User, before: Mapping[str, Any]) -> None:
        # These decide which machines and pilots the site covers.
        if (before.get("name"), before.get("hosts")) != (self.name, self.hosts):
            require_whole_pool(actor)

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        ConfigReading.objects.filter(site_key=self.key, time__lt=timezone.now() - _RECENT).update(is_due=True)

    def clean_fields(self, exclude: Any = None) -> None:
        self.tier_id = self.tier_id or default_tier()
        super().clean_fields(exclude)

    def clean(self) -> None:
        self._check_name()
        super().clean()
        self._check_rules()
        self.classes = [self._checked_class(each) for each in self.classes]

    @property
    def tiers(self) -> list[Tier]:
        """Its own, and then those of its classes."""
        names = {each["overrides"].get("tier") for each in self.classes} - {None, self.tier.name}
        return [self.tier, *(Tier.objects.filter(name__in=names) if names else ())]

    def group_names(self) -> set[str]:
        return super().group_names().union(*(own.group_names() for _, own in self._overriding()))

    def names_like_groups(self, groups: Groups) -> list[str]:
        hints = (
            f"In class {name}: {text}" for name, own in self._overriding() for text in own.names_like_groups(groups)
        )
        return [*super().names_like_groups(groups), *hints]

    def check_lists(self, groups: Groups) -> None:
        super().check_lists(groups)
        for name, own in self._overriding():
            with in_class(name):
                own.check_lists(groups)

    def _overriding(self) -> Iterator[tuple[str, "Site"]]:
        """Yields each class's name, and a site that has its overrides, but for the tier, and nothing else."""
        for each in self.classes:
            yield (
                each["name"],
                Site(key="", **{name: value for name, value in each["overrides"].items() if name != "tier"}),
            )

    def _checked_class(self, node_class: Fields) -> Fields:
        """A class must be as sound as a site with the same values."""
        overrides, whole = node_class["overrides"], copy.copy(self)
        with in_class(node_class["name"]):
            if node_class["min_gpus"] and set(overrides) & set(SLOT_FIELDS):
                raise ValidationError(self._why_no_layout(node_class))
            if "tier" in overrides and not Tier.objects.filter(name=overrides["tier"]).exists():
                raise ValidationError(f"There is no tier {overrides['tier']}. Add it under Policy first.")
            vars(whole).update({name: value for name, value in overrides.items() if name != "tier"})
            whole.clean_fields(
                exclude={field.name for field in self._meta.fields if field.name not in overrides} | {"tier"}
            )
            whole._check_rules()
        return node_class | {
            "overrides": {name: value if name == "tier" else getattr(whole, name) for name, value in overrides.items()}
        }

    def _why_no_layout(self, node_class: Fields) -> str:
        known = Directory((KnownSite(0, self.key, self.name, tuple(self.hosts)),), settings.SITE_ATTRIBUTES)
        nodes = one_ad_of_each_node(Slots(snapshots.latest().slots, known), self.name)
        hosts = list(gpus_by_host(nodes.where(fits(node_test(node_class), nodes))))
        return (
            "A node does not know its GPUs while it reads its config, so a class that is picked by GPUs cannot "
            "override the layout. "
            f"Pick it by its hosts instead{f': {listed(hosts, most=200)}' if hosts else ''}."
        )

    def _check_rules(self) -> None:
        try:
            check_layout(self._layout_policy(all_groups()))
        except LayoutError as error:
            raise ValidationError({error.field: str(error)}) from None
        for least, most in (SIZE_FIELDS[:2], SIZE_FIELDS[2:4]):
            if (getattr(self, least) or 0) > (getattr(self, most) or math.inf):
                raise ValidationError({least: "The least is above the most, so no job could run here."})
        try:
            self.extra_start = clean_clause(
                self.extra_start, [spec.name for spec in parse_resource_slots(self.resource_slots)]
            )
        except ValueError as error:
            raise ValidationError({"extra_start": str(error)}) from None

    def _check_name(self) -> None:
        newest = Revision.objects.filter(number=models.F("channel__number"), channel__in=Site.objects.values("key"))
        drafts = dict(Site.objects.filter(name__iexact=self.name).values_list("key", "name"))
        published = dict(newest.filter(policy__name__iexact=self.name).values_list("channel", KT("policy__name")))
        # Stored sites whose names differ only in letter case stay editable under those names.
        is_new = self.name not in (drafts.pop(self.key, None), published.pop(self.key, None)) and not self.may_be_twin
        refusals = (
            (drafts, "There is a site {} already."),
            (published, "Another site is still published as {}. Publish its new name first."),
        )
        for names, refusal in refusals:
            if name := next((name for name in names.values() if name == self.name or is_new), None):
                hint = "" if name == self.name else " Letter case does not tell sites apart."
                raise ValidationError({"name": refusal.format(name) + hint})

    def has_label(self, label: str) -> bool:
        return label.strip().casefold() in map(str.casefold, self.labels)

    def check_delete(self) -> None:
        refuse_in_use("name", f"Site {self}", [f"target {t}" for t in Target.objects.filter(channel=self.key)])

    def policy(self, groups: Groups) -> SitePolicy:
        classes = []
        for stored, (name, own) in zip(self.classes, self._overriding(), strict=True):
            tier = Tier.objects.get(name=stored["overrides"]["tier"]) if "tier" in stored["overrides"] else None
            values = own._policy(groups, tier.policy(groups) if tier else TierPolicy())
            classes.append(
                NodeClass(
                    name,
                    node_test(stored),
                    tuple(field for field in CLASS_FIELDS if field in stored["overrides"]),
                    values,
                )
            )
        return self._policy(groups, self.tier.policy(groups), tuple(classes))

    def _policy(self, groups: Groups, tier: TierPolicy, classes: tuple[NodeClass, ...] = ()) -> SitePolicy:
        parts = {"tier": tier, "layout": self._layout_policy(groups), "classes": classes}
        minutes = groups.default_minutes if self.job_max_minutes else None
        return self.resolved(SitePolicy, groups, key=self.key, default_minutes=minutes, **parts)

    def _layout_policy(self, groups: Groups) -> LayoutPolicy:
        resource_slots = format_resource_slots(parse_resource_slots(self.resource_slots))
        return self.resolved(LayoutPolicy, groups, kind=self.layout, resource_slots=resource_slots)
