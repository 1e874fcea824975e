"""Makes a restored database safe to serve: nobody who was shut out gets back in, and nothing is delivered unasked."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.contrib.sessions.models import Session
from django.db import transaction

from poolpolicy.core.accounts.models import Role, Token, User
from poolpolicy.core.accounts.tokens import revoke_token
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing import pull_tokens
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.holds import hold_everything
from poolpolicy.core.publishing.models import Channel, PullToken
from poolpolicy.management.backups.standing import Account, Standing, access_entries
from poolpolicy.management.credentials import ACTOR
from sites.models import Group, Remit

REASON = "Kept from the database that a restore replaced"


@transaction.atomic
def carry_over(replaced: Standing, *, file: Path) -> Counter[str]:
    """Returns how many things were revoked, restricted and locked."""
    entries = list(access_entries().values_list("time", "action", "name"))
    # The replaced database lacks some of a backup's entries if it is older, or was itself restored from an older one.
    unseen = {(action, name) for time, action, name in entries if time not in replaced.history}
    shared_until = max((time for time, _, _ in entries if time in replaced.history), default=None)
    if shared_until and not unseen:
        shared_until = datetime.max.replace(tzinfo=UTC)
    counts: Counter[str] = Counter()

    Session.objects.all().delete()
    for user in User.objects.all():
        account = replaced.accounts.get(user.username)
        own_password = {("reset-password", user.username), ("change-password", user.username)} & unseen
        if account is None or account.date_joined != user.date_joined:
            user.locked = True
        else:
            counts["accounts_restricted"] += _restrict(user, account, replaced)
            if account.password != user.password:
                # Where each database has a password that the other never saw, either may be the stale one.
                user.locked |= bool(own_password)
                user.password = user.password if own_password else account.password
                counts["newer_passwords_kept"] += not own_password
        user.save()
        counts["accounts_locked"] += user.locked

    _carry_owners(replaced)
    _carry_tokens(replaced, shared_until, counts)
    _carry_numbers(replaced)
    hold_everything("restore")
    record(actor=ACTOR, action="restore", kind="database", name="", after={"file": file.name} | dict(+counts))
    return +counts


def _restrict(user: User, account: Account, replaced: Standing) -> bool:
    """Gives the user the lesser of the two databases' rights. Returns whether that took any away."""
    own, is_on_call = Remit.objects.filter(user=user).values_list("site_keys", "blocks_only").first() or (None, False)
    remit, was_on_call = replaced.remits.get(user.username), user.username in replaced.on_call
    before = {"role": user.role, "active": user.is_active, "remit": own, "on_call": is_on_call}
    user.role = min(user.role, account.role, key=Role.values.index)
    user.is_active &= account.is_active
    user.locked |= account.locked
    if is_on_call or was_on_call:
        # Being on call both gives rights and takes them, so where the databases differ an admin must choose.
        own, is_on_call = (own, True) if (own, is_on_call) == (remit, was_on_call) else ([], False)
        Remit.objects.update_or_create(user=user, defaults={"site_keys": own, "blocks_only": is_on_call})
    elif remit is not None:
        own = remit if own is None else [key for key in own if key in remit]
        Remit.objects.update_or_create(user=user, defaults={"site_keys": own})
    after = {"role": user.role, "active": user.is_active, "remit": own, "on_call": is_on_call}
    record(actor=ACTOR, action="update", kind="user", name=user.username, before=before, after=after, reason=REASON)
    return before != after


def _carry_owners(replaced: Standing) -> None:
    for group in Group.objects.filter(name__in=replaced.owners):
        owners = [name for name in group.owners if name in replaced.owners[group.name]]
        Group.objects.filter(pk=group.pk).update(owners=owners)
        change: dict[str, Any] = {"before": {"owners": group.owners}, "after": {"owners": owners}}
        record(actor=ACTOR, action="update", kind=group.noun, name=group.name, reason=REASON, **change)


def _carry_tokens(replaced: Standing, shared_until: datetime | None, counts: Counter[str]) -> None:
    """A token that the replaced database lacks was revoked there, unless that database never knew it."""
    for token in Token.objects.select_related("user"):
        was_known = shared_until is not None and token.created <= shared_until
        if not token.user.is_active or (was_known and token.digest not in replaced.tokens):
            revoke_token(actor=ACTOR, token=token, reason=REASON)
            counts["tokens_revoked"] += 1
        elif token.locked or replaced.tokens.get(token.digest, True):
            Token.objects.filter(pk=token.pk).update(locked=True)
            counts["tokens_locked"] += 1
    for pull_token in PullToken.objects.filter(created__lte=shared_until) if shared_until else []:
        if pull_token.digest not in replaced.pull_tokens:
            pull_tokens.revoke(actor=ACTOR, token=pull_token)
            counts["pull_tokens_revoked"] += 1


def _carry_numbers(replaced: Standing) -> None:
    """Nodes may hold any revision of the replaced database, so none of its numbers is given out again."""
    for key, number in replaced.highest_numbers.items():
        if number and key in (POOL, PILOTS):
            Channel.objects.get_or_create(key=key)
        Channel.objects.filter(key=key, highest_seen__lt=number).update(highest_seen=number)
