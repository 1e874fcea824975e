"""Which blocks the pool shows to be in force."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from django.db.models.fields.json import KT
from django.utils import timezone

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable, Mask, Rows
from poolpolicy.core.condor.classads.literals import quote, string_of
from poolpolicy.core.condor.matching.evaluation import numbers_of
from poolpolicy.core.condor.matching.side import Side, joint
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.units import listed
from sites.models import Block
from sites.nodes.drift import requires
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.preflight.daemons import replaces_blocks
from sites.nodes.projection import under_blocks, under_rule
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.identities import IDENTITY_ATTRIBUTES, JobUser, is_identity
from sites.policy.who import Who
from sites.render.overlay import file_digest
from sites.render.pool_files import NEGOTIATOR_STAMP
from sites.rules.block import BAN_RULE, BLOCK_RULE, DRAIN_RULE, Blocked, drain_rule
from sites.services.polls.current_slots import current_slots
from sites.services.polls.readings import negotiator_configs
from sites.services.publishing.basis import Basis

_WITH_A_JOB = ("Busy", "Suspended", "Retiring", "Vacating", "Killing")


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


def negotiated_revision(negotiators: AdTable, *, bans: bool = False) -> int:
    """Returns the revision whose blocks, or bans, every negotiator applies, or 0 if one's own config replaces them."""
    configs = filter(None, negotiator_configs(negotiators))
    return 0 if any(replaces_blocks(config, bans=bans) for config in configs) else _oldest_revision(negotiators)


def refuses_by_a_block(ads: AdTable, now: int) -> Mask:
    """Returns the slots whose own START refuses every job by a block."""
    return (numbers_of(Side(ads, now), BLOCK_RULE.attribute) == 0) & requires(ads, "Start", BLOCK_RULE.attribute)


def enforcement_of(blocks: Sequence[Block]) -> dict[int, str]:
    """Returns, by block, "" if the pool shows something that stops new jobs there, and otherwise why not.

    A downtime that has yet to start is judged as at its start.
    """
    if not blocks:
        return {}
    pool, slots, basis = snapshots.latest(), current_slots(), Basis()
    negotiated, gaps = negotiated_revision(pool.negotiators), {}
    for block in blocks:
        if block.user:
            gaps[block.pk] = _gap_of_cap(block) if block.max_cores else _gap_of_ban(block, slots, pool)
            continue
        covered = _covered(slots, basis, block)
        takes_jobs = _takes_jobs(slots, max(pool.now, basis.blocked(block).starts if block.later else 0))
        still_open = list(dict.fromkeys(slots.node[covered & takes_jobs].tolist()))
        nodes = f"{listed(still_open)} can still start jobs" if still_open else "The pool shows no slot there"
        gaps[block.pk] = (
            f"{nodes}, and the negotiator does not show the block. Check the site's and the pool's targets."
        )
        if negotiated >= block.pool_revision or (covered.any() and not still_open):
            gaps[block.pk] = ""
    return gaps


def is_at_negotiator(block: Block, negotiators: AdTable) -> bool:
    if block.max_cores:
        return block.is_applied
    return negotiated_revision(negotiators, bans=bool(block.user)) >= block.pool_revision


def negotiated_bans(negotiators: AdTable) -> list[tuple[Who, str]]:
    """Returns whom the negotiators refuse, each with a sentence."""
    bans = [block for block in Block.active().exclude(user="") if not block.max_cores]
    shown = negotiated_revision(negotiators, bans=True) if bans else 0
    return [(Who.of(ban.user), f"{ban.user} is {ban.sentence}") for ban in bans if ban.pool_revision <= shown]


def running_under(blocks: Sequence[Block]) -> list[Rows]:
    """Returns, for each block, the slots whose running jobs it covers."""
    slots, basis = current_slots(), Basis()
    running = slots.ads.has("JobId") & np.isin(slots.ads.strings("Activity"), _WITH_A_JOB)
    return [
        np.flatnonzero(running & (_of_user(slots, b.user) if b.user else _covered(slots, basis, b))) for b in blocks
    ]


def under_started_blocks(slots: Slots) -> Mask:
    basis = Basis()
    covered = (_covered(slots, basis, block) for block in basis.blocks if not block.user and not block.is_upcoming)
    return np.logical_or.reduce([np.zeros(len(slots), bool), *covered])


def users_on(rows: Rows) -> dict[str, int]:
    """Returns how many of these slots each user has."""
    return dict(Counter(current_slots().ads.strings("RemoteUser")[rows].tolist()).most_common())


def with_blocks(slots: Slots, pool: PoolAds, at: datetime | None = None) -> Slots:
    """Returns the slots, each with the block that is in force on it as a rule, so that why-idle can name it.

    With `at`, they are as at that time, and every block is taken to have reached them.
    """
    ads, basis = slots.ads, Basis()
    if not (blocks := [block for block in basis.blocks if not block.user]):
        return slots
    negotiated, refuses = negotiated_revision(pool.negotiators), refuses_by_a_block(ads, pool.now)
    time = at or timezone.now()
    # The first downtime comes last, so that its stamp stands.
    for block in sorted(blocks, key=lambda block: block.starts, reverse=True):
        covered, subject = _covered(slots, basis, block), f"Machine {block.machine}" if block.machine else block.site
        if block.later and block.created <= time < block.later:
            ads = _before_downtime(
                ads, covered, basis.blocked(block), block.sentence, (slots.away & (not block.machine)) | bool(at)
            )
        elif at is None or block.covers_time(at):
            rows = np.flatnonzero(covered & (refuses | (negotiated >= block.pool_revision) | bool(at)))
            if not block.machine:
                ads = ads.with_values(np.flatnonzero(covered), {stamps.PAUSED: "true"})
            if len(rows):
                # The block's own rule says it all from here on.
                drained = {DRAIN_RULE.attribute: "true"} if DRAIN_RULE.attribute in ads else {}
                ads = ads.with_values(rows, {stamps.BLOCKED: quote(f"{subject} is {block.sentence}")} | drained)
    return slots if ads is slots.ads else Slots(under_blocks(ads), slots.directory, site=slots.site)


def _before_downtime(ads: AdTable, covered: Mask, block: Blocked, sentence: str, will_have_it: Mask) -> AdTable:
    if (rule := drain_rule([block])) is None:
        return ads
    ads = under_rule(ads, np.flatnonzero(covered & will_have_it), rule)
    text = {rule.attribute + stamps.SENTENCE_SUFFIX: quote(f"it {rule.refusal}, since it is {sentence}")}
    return ads.with_values(
        np.flatnonzero(covered), text | ({} if block.machine else {stamps.DRAINS_AT: str(block.starts)})
    )


def jobs_of(jobs: AdTable, users: Who) -> Mask:
    columns = [jobs.strings(name) for name in ("User", *IDENTITY_ATTRIBUTES)]
    kind_of, first = joint(*(jobs.column(name).codes for name in ("User", *IDENTITY_ATTRIBUTES)))
    return np.array([users.holds(JobUser(*(column[row] for column in columns))) for row in first], bool)[kind_of]


def on_machine(slots: Slots, machine: str) -> np.ndarray:
    return slots.ads.column("Machine").map(lambda text: text.lower() == quote(machine).lower(), bool)


def _gap_of_cap(cap: Block) -> str:
    return "" if cap.is_applied else cap.trouble or "The negotiator does not show the ceiling yet."


def _gap_of_ban(ban: Block, slots: Slots, pool: PoolAds) -> str:
    if is_at_negotiator(ban, pool.negotiators):
        return ""
    test = Who.of(ban.user).as_classad().replace(" ", "")
    has_it = slots.ads.column(BAN_RULE.attribute).map(lambda text: test in text.replace(" ", ""), bool)
    has_it &= requires(slots.ads, "Start", BAN_RULE.attribute)
    managed = np.isin(slots.site, [site.name for site in slots.directory.sites if site.published_name])
    still_open = list(dict.fromkeys(slots.node[managed & ~has_it & slots.ads.has("Start")].tolist()))
    if managed.any() and not still_open:
        return ""
    nodes = f"{listed(still_open)} can still start their jobs" if still_open else "The pool shows no managed slot"
    return f"{nodes}, and the negotiator does not show the ban. Check the sites' and the pool's targets."


def _of_user(slots: Slots, name: str) -> Mask:
    """A slot does not show a job's VO or token, so for those the job is looked up in its queue."""
    if not is_identity(name):
        return slots.ads.column("RemoteUser").map(lambda text: Who.of(name).holds(string_of(text)), bool)
    jobs = snapshots.latest().jobs
    return np.isin(slots.ads.strings("GlobalJobId"), jobs.strings("GlobalJobId")[jobs_of(jobs, Who.of(name))])


@kept_with_first_argument(16)
def _takes_jobs(slots: Slots, now: int) -> Mask:
    return ~refuses_by_a_block(slots.ads, now) & slots.ads.has("Start")


def _covered(slots: Slots, basis: Basis, block: Block) -> Mask:
    return on_machine(slots, block.machine) if block.machine else _at_site(slots, basis.blocked(block))


def _at_site(slots: Slots, site: Blocked) -> np.ndarray:
    known = KnownSite(0, site.site_key, site.site_name, tuple(site.hosts), former_names=tuple(site.former_names))
    twins = [KnownSite(0, "-", name, ()) for name in site.twins]
    rivals = KnownSite(0, "-", "(another site)", tuple(site.except_hosts))
    return Directory((rivals, known, *twins), site.site_attributes).site_names(slots.ads) == site.site_name
