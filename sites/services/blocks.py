"""Blocking and unblocking. Both publish again what is already published, and nobody's draft."""

from datetime import datetime, timedelta

import numpy as np
from django.core.exceptions import ValidationError
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.pool.snapshots import PoolAds
from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.drafts import policy_lock
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Channel, HeldEdit, Revision
from poolpolicy.core.publishing.revisions import clean_reason
from sites.models import Block, Pool, Restart, Site
from sites.models.published_policies import all_published, published_pool_policy
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.render.node_file import start_with
from sites.render.overlay import file_digest
from sites.render.pool_files import NEGOTIATOR_STAMP
from sites.rules.block import BLOCK_RULE, Blocked
from sites.services.polls.current_slots import current_slots
from sites.services.publishing.plan import REPUBLISH, revise_pool, revise_site

MAX_BLOCKS = 500
MAX_DAYS = 366


def add_block(
    *,
    actor: User,
    reason: str,
    machine: str = "",
    site: Site | None = None,
    expires: datetime | None = None,
    minutes: int | None = None,
) -> Block:
    if bool(machine) == bool(site):
        raise ValidationError({"machine": "Give either a machine to block or a site to pause."})
    with policy_lock():
        block = Block(site=site or _site_of(machine), machine=machine, author=actor.username)
        (block.site or Pool.load()).authorize(actor)
        block.reason, block.expires = clean_reason(reason), _expiry(expires, minutes)
        block.full_clean()
        if Block.active().count() >= MAX_BLOCKS:
            raise ValidationError({"machine": f"There are {MAX_BLOCKS} blocks already. Pause a whole site instead."})
        publish_blocks(actor, [block])
    return block


def lift_block(*, actor: User, block: Block) -> None:
    with policy_lock():
        (block.site or Pool.load()).authorize(actor)
        cancelled = f"Cancelled: {actor} lifted its block."
        Restart.objects.filter(block=block, state=Restart.State.PENDING).update(
            state=Restart.State.FAILED, detail=cancelled
        )
        withdraw_blocks(actor, list(Block.objects.filter(pk=block.pk)))


def publish_blocks(actor: User, blocks: list[Block]) -> None:
    """Saves valid blocks, and sends them out in one revision. The caller authorizes, and holds the policy lock."""
    Block.objects.filter(expires__lte=timezone.now()).delete()
    for block in blocks:
        block.save()
        HeldEdit.note(block, before=None)
        after = {"expires": block.expires}
        record(actor=actor, action="block", kind="block", name=str(block), after=after, reason=block.reason)
    if blocks:
        number = _publish_again(actor, blocks, f"Block {_named(blocks)}: {blocks[0].reason}")
        Block.objects.filter(pk__in=[block.pk for block in blocks]).update(pool_revision=number)


def withdraw_blocks(actor: User, blocks: list[Block]) -> None:
    """The reverse of `publish_blocks`."""
    Block.objects.filter(pk__in=[block.pk for block in blocks]).delete()
    for block in blocks:
        HeldEdit.note(block, before=block)
        record(actor=actor, action="unblock", kind="block", name=str(block), before={"expires": block.expires})
    if blocks:
        _publish_again(actor, blocks, f"Lifted the block {_named(blocks)}")


def _named(blocks: list[Block]) -> str:
    return f"{blocks[0]} and {len(blocks) - 1:,} more" if len(blocks) > 1 else str(blocks[0])


def negotiators_revision(negotiators: AdTable) -> int:
    """The oldest revision that a negotiator runs, or 0 if one runs a file that is none of our revisions."""
    numbers = np.nan_to_num(negotiators.numbers(NEGOTIATOR_STAMP)).clip(0, 2**31 - 1).astype(int).tolist()
    texts = dict(Revision.objects.filter(channel=POOL, number__in=numbers).values_list("number", "files__negotiator"))
    digests = negotiators.strings(stamps.file_digest_of("NEGOTIATOR")).tolist()
    return min(
        (
            number * (digest == file_digest(texts.get(number, "")))
            for number, digest in zip(numbers, digests, strict=True)
        ),
        default=0,
    )


def with_blocks(slots: Slots, pool: PoolAds) -> Slots:
    """The slots, each with the block that is in force on it as a rule, so that why-idle can name it."""
    ads, attribute = slots.ads, BLOCK_RULE.attribute
    blocks = list(Block.active())
    negotiated = negotiators_revision(pool.negotiators) if blocks else 0
    for block in blocks:
        covered = _on_machine(slots, block.machine) if block.machine else _at_site(slots, block.blocked())
        rows = np.flatnonzero(covered & (slots.ads.has(attribute) | (negotiated >= block.pool_revision)))
        if not block.machine:
            ads = ads.with_values(np.flatnonzero(covered), {stamps.PAUSED: "true"})
        if len(rows):
            sentences = dict.fromkeys([attribute + stamps.SENTENCE_SUFFIX, stamps.BLOCKED], quote(block.sentence))
            ads = ads.with_values(rows, {attribute: "false", **sentences})
            start = ads.column("Start").rewritten(rows, lambda text: start_with(text or "true", [BLOCK_RULE]))
            ads = ads.with_columns([start])
    return slots if ads is slots.ads else Slots(ads, slots.directory, site=slots.site)


def _publish_again(actor: User, blocks: list[Block], reason: str) -> int:
    """Returns the number of the pool's revision. Work from a read-only server stays held."""
    number = holds.past_the_hold(lambda: _revise_for(actor, blocks, reason[:500]))
    for site in Site.objects.filter(key__in=holds.overtaken()):
        policy = all_published([site.key])[site.key].policy
        revise_site(actor=actor, site=site, policy=policy, action=REPUBLISH, reason=reason[:500])
    # The negotiator must not seem to have a block that is still held.
    held = HeldEdit.objects.filter(model=Block._meta.label_lower).values("object_id")
    Block.objects.filter(pk__in=held).update(pool_revision=Channel.objects.get(key=POOL).number)
    return number


def _revise_for(actor: User, blocks: list[Block], reason: str) -> int:
    sites = {site.key: site for site in Site.objects.all()}
    homes = {block.site.key for block in blocks if block.site}
    of_machines = {block.site.key for block in blocks if block.site and block.machine}
    for key, published in all_published(sites).items():
        # A blocked machine may have moved to another site.
        if (key in homes or of_machines.intersection(published.former_sites)) and not published.policy.released:
            revise_site(actor=actor, site=sites[key], policy=published.policy, action=REPUBLISH, reason=reason)
    return revise_pool(actor=actor, policy=published_pool_policy(), action=REPUBLISH, reason=reason).number


def _expiry(expires: datetime | None, minutes: int | None) -> datetime:
    now, field = timezone.now(), "minutes" if expires is None else "expires"
    if (expires is None) == (minutes is None):
        raise ValidationError({field: "Give either when the block expires, or how many minutes it lasts."})
    expires = expires or now + timedelta(minutes=min(minutes or 0, (MAX_DAYS + 1) * 24 * 60))
    if not now < expires <= now + timedelta(days=MAX_DAYS):
        raise ValidationError({field: f"A block must end in the future, within {MAX_DAYS} days."})
    return expires


def _on_machine(slots: Slots, machine: str) -> np.ndarray:
    return slots.ads.column("Machine").map(lambda text: text.lower() == quote(machine).lower(), bool)


def _at_site(slots: Slots, site: Blocked) -> np.ndarray:
    known = KnownSite(0, site.site_key, site.site_name, tuple(site.hosts), former_names=tuple(site.former_names))
    twins = [KnownSite(0, "-", name, ()) for name in site.twins]
    rivals = KnownSite(0, "-", "(another site)", tuple(site.except_hosts))
    return Directory((rivals, known, *twins), site.site_attributes).site_names(slots.ads) == site.site_name


def _site_of(machine: str) -> Site | None:
    slots = current_slots()
    if not (names := set(slots.site[_on_machine(slots, machine)].tolist())):
        raise ValidationError(
            {"machine": f"The pool shows no machine {machine[:100]}. Give its name as on the Slots page."}
        )
    # A machine that runs pilots of several sites is the whole pool's concern.
    return Site.objects.filter(name__in=names).first() if len(names) == 1 else None
