"""Which blocks the pool shows to be in force."""

import numpy as np
from django.db.models.fields.json import KT

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.render.node_file import start_with
from sites.render.overlay import file_digest
from sites.render.pool_files import NEGOTIATOR_STAMP
from sites.rules.block import BLOCK_RULE, Blocked
from sites.services.publishing.basis import Basis


def negotiators_revision(negotiators: AdTable) -> int:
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


def with_blocks(slots: Slots, pool: PoolAds) -> Slots:
    """The slots, each with the block that is in force on it as a rule, so that why-idle can name it."""
    ads, attribute = slots.ads, BLOCK_RULE.attribute
    blocks = (basis := Basis()).blocks
    negotiated = negotiators_revision(pool.negotiators) if blocks else 0
    for block in blocks:
        covered = on_machine(slots, block.machine) if block.machine else _at_site(slots, basis.blocked(block))
        rows = np.flatnonzero(covered & (slots.ads.has(attribute) | (negotiated >= block.pool_revision)))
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


def _at_site(slots: Slots, site: Blocked) -> np.ndarray:
    known = KnownSite(0, site.site_key, site.site_name, tuple(site.hosts), former_names=tuple(site.former_names))
    twins = [KnownSite(0, "-", name, ()) for name in site.twins]
    rivals = KnownSite(0, "-", "(another site)", tuple(site.except_hosts))
    return Directory((rivals, known, *twins), site.site_attributes).site_names(slots.ads) == site.site_name
