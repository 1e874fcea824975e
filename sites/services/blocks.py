"""Blocking and unblocking. Both publish again what is already published, and nobody's draft."""

import re
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.models import HeldEdit
from poolpolicy.core.publishing.revisions import clean_reason
from poolpolicy.core.units import utc
from poolpolicy.core.web.background import start_on_commit
from sites.models import Block, Restart, Site
from sites.models.remit import require_blocking
from sites.policy.identities import is_identity
from sites.services.polls.current_slots import current_slots
from sites.services.polls.shown_blocks import on_machine, running_under
from sites.services.publishing.new_revisions import plan_blocks
from sites.services.publishing.plan import Plan, carry_out

MAX_BLOCKS = 500
# Each is a test in every slot ad.
MAX_BANS = 100
MAX_DAYS = 366
MAX_MINUTES = MAX_DAYS * 24 * 60
# A start that has passed by more than this is taken for a mistake.
MINUTES_LATE = 10
MAX_CORES = 10**7


def checked_block(
    *,
    actor: User,
    reason: str,
    machine: str = "",
    site: Site | None = None,
    user: str = "",
    max_cores: int | None = None,
    vacate_after_minutes: int | None = None,
    expires: datetime | None = None,
    minutes: int | None = None,
    starts: datetime | None = None,
    drain: bool = True,
) -> Block:
    """Returns the block that `add_block` would store."""
    if sum(map(bool, (machine, site, user))) != 1:
        raise ValidationError({"machine": "Give either a machine to block, a site to pause, or a user to ban or cap."})
    block = Block(
        site=site or (site_of_machine(machine) if machine else None), machine=machine, user=user, author=actor.username
    )
    require_blocking(actor, block.site)
    block.later, block.drain = starts if starts and starts > timezone.now() else None, drain
    if block.later and user:
        raise ValidationError({"starts": "Only a machine or a site can be blocked from a later time."})
    if block.later and block.later > timezone.now() + timedelta(days=MAX_DAYS):
        raise ValidationError({"starts": f"A downtime must start within {MAX_DAYS} days."})
    if starts and starts < timezone.now() - timedelta(minutes=MINUTES_LATE):
        raise ValidationError({"starts": f"{utc(starts.timestamp())} has passed. To block from now, leave it out."})
    block.reason, block.expires = clean_reason(reason), _expiry(block.later, expires, minutes)
    block.max_cores, block.vacate_after_minutes, block.created = max_cores, vacate_after_minutes, timezone.now()
    block.full_clean()
    if max_cores is not None and (not user or is_identity(user)):
        raise ValidationError({"max_cores": "A cap needs a user's name, since the negotiator counts cores by account."})
    if block.vacates_at and user:
        raise ValidationError({"vacate_after_minutes": "Only a machine or a site can be vacated."})
    if block.vacates_at and block.vacates_at >= block.expires:
        raise ValidationError(
            {"vacate_after_minutes": "The block would end first. Vacate sooner, or block for longer."}
        )
    return block


def add_block(*, actor: User, **fields: Any) -> Block:
    def build(plan: Plan) -> Block:
        block = checked_block(actor=actor, **fields)
        if len(plan.newest.blocks) >= MAX_BLOCKS:
            raise ValidationError({"machine": f"There are {MAX_BLOCKS} blocks already. Pause a whole site instead."})
        if block.kind == Block.Kind.BAN and sum(b.kind == block.kind for b in plan.newest.blocks) >= MAX_BANS:
            raise ValidationError({"user": f"There are {MAX_BANS} bans already. Deny a group at the sites instead."})
        if not block.user and not block.later and not len(running_under([block])[0]):
            block.empty_since = snapshots.latest().taken_at
        change_blocks(plan, added=[block], lifted=[])
        return block

    return carry_out(actor, build)


def lift_block(*, actor: User, block: Block) -> None:
    def build(plan: Plan) -> None:
        require_blocking(actor, block.site)
        waiting = Restart.objects.filter(block=block, state=Restart.State.PENDING)
        plan.then(waiting.update, state=Restart.State.FAILED, detail=f"Cancelled: {actor} lifted its block.")
        change_blocks(plan, added=[], lifted=list(Block.objects.filter(pk=block.pk)))

    carry_out(actor, build)


def change_blocks(plan: Plan, *, added: list[Block], lifted: list[Block]) -> None:
    """Plans one revision for all of them. The caller has authorized the actor, and validated the new blocks."""
    if not added and not lifted:
        return
    plan.then(_store, plan.actor, added, lifted)
    if all(block.max_cores for block in (*added, *lifted)):
        return plan.then(start_on_commit, "tend_blocks")
    reason = f"Block {_named(added)}: {added[0].reason}" if added else f"Lifted the block {_named(lifted)}"
    number = plan_blocks(plan, added, lifted, reason[:500])
    for block in added:
        block.pool_revision = number


def _store(actor: User, added: list[Block], lifted: list[Block]) -> None:
    Block.objects.filter(Q(expires__lte=timezone.now()) | Q(pk__in=[block.pk for block in lifted])).delete()
    for block in lifted:
        HeldEdit.note(block, before=block)
        record(actor=actor, action="unblock", kind="block", name=str(block), before={"expires": block.expires})
    for block in added:
        block.save()
        HeldEdit.note(block, before=None)
        after = {
            "starts": block.later,
            "drain": block.later and block.drain,
            "expires": block.expires,
            "vacates_at": block.vacates_at,
        }
        record(actor=actor, action="block", kind="block", name=str(block), after=after, reason=block.reason)


def _named(blocks: list[Block]) -> str:
    return f"{blocks[0]} and {len(blocks) - 1:,} more" if len(blocks) > 1 else str(blocks[0])


def _expiry(starts: datetime | None, expires: datetime | None, minutes: int | None) -> datetime:
    now, field = starts or timezone.now(), "minutes" if expires is None else "expires"
    if (expires is None) == (minutes is None):
        raise ValidationError({field: "Give either when the block expires, or how many minutes it lasts."})
    expires = expires or now + timedelta(minutes=min(minutes or 0, (MAX_DAYS + 1) * 24 * 60))
    if starts and expires <= starts:
        raise ValidationError({field: f"It would end at {utc(expires.timestamp())}, which is not after its start."})
    if not now < expires <= now + timedelta(days=MAX_DAYS):
        raise ValidationError({field: f"A block must end in the future, within {MAX_DAYS} days."})
    return expires


def site_of_machine(machine: str) -> Site | None:
    if snapshots.are_lost() and re.fullmatch(r"[\w.-]{1,253}", machine, re.ASCII):
        return None
    slots = current_slots()
    if not (names := set(slots.site[on_machine(slots, machine)].tolist())):
        raise ValidationError(
            {"machine": f"The pool shows no machine {machine[:100]}. Give its name as on the Slots page."}
        )
    # A machine that runs pilots of several sites is the whole pool's concern.
    return Site.objects.filter(name__in=names).first() if len(names) == 1 else None
