"""Dismissing a schedd that has left the pool for good, so that the figures count as complete again."""

from django.core.exceptions import ValidationError
from django.db import transaction

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.pool.models import PollState
from poolpolicy.core.pool.status import vanished_schedds
from sites.models import Pool


def dismiss_schedd(*, actor: User, name: str) -> None:
    Pool.load().authorize(actor)
    with transaction.atomic():
        state = PollState.objects.select_for_update().first()
        known = {each.lower(): each for each in vanished_schedds()}
        if state is None or (spelling := known.get(name.strip().lower())) is None:
            raise ValidationError(
                {"name": "No schedd of that name has vanished. The pool's rollout lists those that have."}
            )
        del state.schedds_seen[spelling]
        state.save(update_fields=["schedds_seen"])
        record(actor=actor, action="dismiss", kind="schedd", name=spelling)
