"""QoS classes: a range of wall time for CPU or GPU jobs, and who may use it."""

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.web.database import CodePoints
from sites.models.fields import NamesField
from sites.models.group import USERS_HELP, Groups, WithUserLists
from sites.models.remit import require_whole_pool
from sites.names import NameCheck
from sites.policy.names import MAX_USERS
from sites.policy.pool import QosPolicy
from sites.qos.verdict import span

MAX_CLASSES = 100
# Twenty years, whose seconds fit the 32 bits that the schedulers give them.
MAX_MINUTES = 20 * 525_600


class Qos(WithUserLists):
    class Kind(models.TextChoices):
        CPU = "cpu", "CPU jobs"
        GPU = "gpu", "GPU jobs"
        ANY = "any", "Both"

    noun = "QoS class"
    data_fields = ("name", "kind", "min_minutes", "max_minutes", "users", "automatic", "unlimited")

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("word")])
    kind = models.CharField(max_length=8, choices=Kind.choices)
    min_minutes = models.PositiveIntegerField("longer than", default=0, validators=[MaxValueValidator(MAX_MINUTES)])
    max_minutes = models.PositiveIntegerField(
        "up to", validators=[MaxValueValidator(MAX_MINUTES)], help_text="Such as 90m, 48h or 7d."
    )
    users = NamesField(kind="user", limit=MAX_USERS, null=True, help_text=USERS_HELP)
    automatic = models.BooleanField("automatic: given to jobs that name no class", default=False)
    unlimited = models.BooleanField("unlimited: no check of kind or time, and never held", default=False)

    class Meta:
        ordering = [CodePoints("name")]

    def authorize(self, actor: User) -> None:
        require_whole_pool(actor)

    def clean(self) -> None:
        super().clean()
        others = Qos.objects.exclude(pk=self.pk)
        if self.min_minutes >= self.max_minutes:
            message = f"The minimum, {span(self.min_minutes)}, must be below the maximum, {span(self.max_minutes)}."
            raise ValidationError({"min_minutes": message, "max_minutes": message})
        if twin := others.filter(name__iexact=self.name).first():
            raise ValidationError({"name": f"There is a class {twin} already, and Slurm ignores letter case."})
        if others.count() >= MAX_CLASSES:
            raise ValidationError({"name": f"There are {MAX_CLASSES} classes already, which is the limit."})
        rivals = others.filter(automatic=True, min_minutes__lt=self.max_minutes, max_minutes__gt=self.min_minutes)
        if self.kind != self.Kind.ANY:
            rivals = rivals.filter(kind__in=[self.kind, self.Kind.ANY])
        if self.automatic and (rival := rivals.first()):
            start, end = max(self.min_minutes, rival.min_minutes), min(self.max_minutes, rival.max_minutes)
            raise ValidationError(
                {"automatic": f"Class {rival} is already automatic for such jobs from {span(start)} to {span(end)}."}
            )

    def policy(self, groups: Groups) -> QosPolicy:
        return self.resolved(QosPolicy, groups)
