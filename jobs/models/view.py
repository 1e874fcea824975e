"""Saved views: a part of the queue and a part of the pool."""

from django.core.exceptions import ValidationError
from django.db import models

from poolpolicy.core.accounts.models import User
from poolpolicy.core.condor.classads.syntax import ExpressionError
from poolpolicy.core.condor.matching.evaluation import MAX_CONSTRAINT_LENGTH, check_constraint
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.web.database import CodePoints
from sites.models.remit import require_whole_pool
from sites.names import NameCheck


def validate_constraint(text: str) -> None:
    try:
        check_constraint(text)
    except ExpressionError as error:
        raise ValidationError(f"{error}.") from None


class View(Draft):
    noun = "view"
    data_fields = ("name", "job_constraint", "slot_constraint")

    name = models.CharField(max_length=64, unique=True, validators=[NameCheck("label")])
    job_constraint = models.CharField(
        max_length=MAX_CONSTRAINT_LENGTH,
        blank=True,
        validators=[validate_constraint],
        help_text='As for condor_q, such as ProjectName == "dune". Empty means every job.',
    )
    slot_constraint = models.CharField(
        max_length=MAX_CONSTRAINT_LENGTH,
        blank=True,
        validators=[validate_constraint],
        help_text="As for condor_status, such as HasSingularity. Empty means every slot.",
    )

    class Meta:
        ordering = [CodePoints("name")]

    def authorize(self, actor: User) -> None:
        require_whole_pool(actor)
