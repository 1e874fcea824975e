"""Which blocks the pool shows to be in force."""

from collections.abc import Sequence

import numpy as np
from django.db.models.fields.json import KT

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable, Mask
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.units import listed
from sites.models import Block
from sites.nodes.drift import requires
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.preflight.daemons import replaces_blocks
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.render.overlay import file_digest
from sites.render.pool_files import NEGOTIATOR_STAMP
from sites.render.start import start_with
from sites.rules.block import BLOCK_RULE, Blocked
from sites.services.polls.current_slots import current_slots
from sites.services.polls.readings import negotiator_configs
from sites.services.publishing.basis import Basis


def _oldest_revision(negotiators: AdTable) -> int:
    """The oldest revision that a negotiator runs, or 0 if one runs a file that is none of our revisions."""
    numbers = np.nan_to_num(negotiators.numbers(NEGOTIATOR_STAMP)).clip(0, 2**31 - 1).astype(int).tolist()
    texts = dict(
        Revision.objects.filter(channel=POOL, number__in=numbers).values_list("number", KT("files__negotiator"))
    )
    digests = negotiators.strings(stamps.file_digest_of("NEGOTIATOR")).tolist()
    return min(
        (
            number * (digest == file_digest(texts.get(number, "")))
            for number, digest in zip(numbers, digests, strict=True)
        ),
        default=0,
    )


def negotiated_revision(negotiators: AdTable) -> int:
    """Returns the revision whose blocks every negotiator applies, or 0 if one's own config replaces them."""
    configs = filter(None, negotiator_configs(negotiators))
    return 0 if any(map(replaces_blocks, configs)) else _oldest_revision(negotiators)


def refuses_by_a_block(ads: AdTable, now: int) -> Mask:
    """Returns the slots whose own START refuses every job by a block."""
    return (numbers_of(Side(ads, now), BLOCK_RULE.attribute) == 0) & requires(ads, "Start", BLOCK_RULE.attribute)


def enforcement_of(blocks: Sequence[Block]) -> dict[int, str]:
    """Returns, by block, "" if the pool shows something that stops new jobs there, and otherwise why not."""
    if not blocks:
        return {}
    pool, slots, basis = snapshots.latest(), current_slots(), Basis()
    negotiated, gaps = negotiated_revision(pool.negotiators), {}
    takes_jobs = _takes_jobs(slots, pool.now)
    for block in blocks:
        covered = _covered(slots, basis, block)
        still_open = list(dict.fromkeys(slots.node[covered & takes_jobs].tolist()))
        nodes = f"{listed(still_open)} can still start jobs" if still_open else "The pool shows no slot there"
        gaps[block.pk] = (
            f"{nodes}, and the negotiator does not show the block. Check the site's and the pool's targets."
        )
        if negotiated >= block.pool_revision or (covered.any() and not still_open):
            gaps[block.pk] = ""
    return gaps


def with_blocks(slots: Slots, pool: PoolAds) -> Slots:
    """Returns the slots, each with the block that is in force on it as a rule, so that why-idle can name it."""
    ads, attribute = slots.ads, BLOCK_RULE.attribute
    if not (blocks := (basis := Basis()).blocks):
        return slots
    negotiated, refuses = negotiated_revision(pool.negotiators), refuses_by_a_block(ads, pool.now)
    for block in blocks:
        covered = _covered(slots, basis, block)
        rows = np.flatnonzero(covered & (refuses | (negotiated >= block.pool_revision)))
        if not block.machine:
            ads = ads.with_values(np.flatnonzero(covered), {stamps.PAUSED: "true"})
        if len(rows):
            sentences = dict.fromkeys([attribute + stamps.SENTENCE_SUFFIX, stamps.BLOCKED], quote(block.sentence))
            ads = ads.with_values(rows, {attribute: "false", **sentences})
            start = ads.column("Start").rewritten(rows, lambda text: start_with(text or "true", [BLOCK_RULE]))
            ads = ads.with_columns([start])
    return slots if ads is slots.ads else Slots(ads, slots.directory, site=slots.site)


def on_machine(slots: Slots, machine: str) -> np.ndarray:
    return slots.ads.column("Machine").map(lambda text: text.lower() == quote(machine).lower(), bool)


@kept_with_first_argument(1)
def _takes_jobs(slots: Slots, now: int) -> Mask:
    return ~refuses_by_a_block(slots.ads, now) & slots.ads.has("Start")


def _covered(slots: Slots, basis: Basis, block: Block) -> Mask:
    return on_machine(slots, block.machine) if block.machine else _at_site(slots, basis.blocked(block))


def _at_site(slots: Slots, site: Blocked) -> np.ndarray:
    known = KnownSite(0, site.site_key, site.site_name, tuple(site.hosts), former_names=tuple(site.former_names))
    twins = [KnownSite(0, "-", name, ()) for name in site.twins]
    rivals = KnownSite(0, "-", "(another site)", tuple(site.except_hosts))
    return Directory((rivals, known, *twins), site.site_attributes).site_names(slots.ads) == site.site_name
