"""Confirming the accounts and API tokens that a restore locked, not knowing whether they were still good."""

from collections.abc import Iterable

from django.db import transaction

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, Token, User
from poolpolicy.core.accounts.tokens import audited_name
from poolpolicy.core.audit.log import record


@transaction.atomic
def confirm(*, actor: User, locked: Iterable[User | Token]) -> None:
    require(actor, Role.ADMIN)
    for one in locked:
        one.locked = False
        one.save(update_fields=["locked"])
        kind, name = ("user", one.username) if isinstance(one, User) else ("token", audited_name(one))
        record(actor=actor, action="confirm", kind=kind, name=name, before={"locked": True}, after={"locked": False})
