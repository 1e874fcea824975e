"""Policy for the whole pool."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from poolpolicy.publishing.drafts import Draft
from sites.policy import PoolPolicy


class Pool(Draft):
    noun = "pool"
    data_fields = ("early_preemption", "reservation_minutes")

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

    def __str__(self) -> str:
        return "settings"

    def get_absolute_url(self) -> str:
        return "/policy/pool/"

    @classmethod
    def load(cls) -> "Pool":
        return cls.objects.get_or_create(pk=1)[0]

    def policy(self) -> PoolPolicy:
        return PoolPolicy(early_preemption=self.early_preemption, reservation_minutes=self.reservation_minutes)
