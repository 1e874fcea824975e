"""Policy for the whole pool."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing.drafts import Draft
from sites.models.fields import NamesField
from sites.models.group import all_groups
from sites.models.qos import MAX_MINUTES, Qos
from sites.models.remit import require_whole_pool
from sites.policy.names import MAX_HOME_DOMAINS
from sites.policy.pool import PoolPolicy


class Pool(Draft):
    class QosMode(models.TextChoices):
        REPORT = "report", "Report: classify jobs, and stop nobody"
        ENFORCE = "enforce", "Enforce: refuse jobs at submit, and hold those that overrun"

    noun = "pool"
    # Those that a revision of the pool holds. The home domains are published as part of each user list.
    published_fields = ("early_preemption", "reservation_minutes", "qos_mode", "default_minutes", "stamps_in_history")
    data_fields = (*published_fields, "home_domains")

    early_preemption = models.BooleanField(
        "let preferred jobs reserve busy slots",
        default=False,
        help_text="Turns on the negotiator's preemption for the whole pool, which the preferred tier needs.",
    )
    reservation_minutes = models.PositiveIntegerField(
        "longest wait for a reserved slot",
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 60)],
        help_text="After this the job looks for another. It waits even if another slot frees up first.",
    )
    qos_mode = models.CharField("QoS mode", max_length=16, choices=QosMode.choices, default=QosMode.REPORT)
    default_minutes = models.PositiveIntegerField(
        "time of a job that gives none",
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_MINUTES)],
        help_text="It picks the class of such a job. On HTCondor the job may then run up to that class's maximum.",
    )

    stamps_in_history = models.BooleanField(
        "put each job's site, class and tier in its history",
        default=False,
        help_text="As MachineAttrPoolPolicyTier0 and so on, where condor_history and condor_adstash find them.",
    )
    home_domains = NamesField(
        kind="domain",
        limit=MAX_HOME_DOMAINS,
        null=True,
        help_text="In a list that grants, a name without a domain means a user of one of these. "
        "Each site takes a change at its next publish.",
    )
    # Set by the first complete poll, after which only a person changes the home domains.
    seen = models.BooleanField(default=False, editable=False)

    def __str__(self) -> str:
        return "settings"

    def authorize(self, actor: User) -> None:
        require_whole_pool(actor)

    @classmethod
    def load(cls) -> "Pool":
        return cls.objects.get_or_create(pk=1)[0]

    def policy(self) -> PoolPolicy:
        groups = all_groups()
        classes = sorted((qos.policy(groups) for qos in Qos.objects.all()), key=lambda qos: qos.name)
        settings = {name: getattr(self, name) for name in self.published_fields}
        return PoolPolicy(**settings, classes=tuple(classes))
