"""The checks of our own work: whether policy reaches the pool and holds there, and how budgets stand."""

from collections.abc import Iterator
from datetime import timedelta
from textwrap import shorten

from django.utils import timezone

from poolpolicy.core.findings.models import Finding
from poolpolicy.core.findings.observation import Observation, Severity
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.models import Target
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.units import count, listed
from sites.models import Block, Ceiling, Group, Site, Window
from sites.models.published_policies import all_published, published_pool_policy
from sites.nodes.rollout import NodeState
from sites.nodes.slots import Slots
from sites.services.polls.pool_rollout import pool_rollout
from sites.services.polls.shown_blocks import enforcement_of
from sites.services.polls.site_list import rollouts_of

# Longer than a delivery, a reconfig and a poll take, and than a pulling node's timer.
STUCK_SECONDS = 15 * 60
BLOCK_SECONDS = 120
BUDGET_SHARE = 0.8


def silent_daemons() -> Iterator[Observation]:
    if problems := current_status().problems:
        message = " ".join(problems[:3]) + f" And {len(problems) - 3:,} more." * (len(problems) > 3)
        yield Observation(
            "pool", Severity.CRITICAL, "the pool", message, "jobs", "See which jobs are known", polls_to_open=3
        )


def failing_deliveries() -> Iterator[Observation]:
    sites = {site.key: site.name for site in Site.objects.only("key", "name")}
    failing: dict[str, list[tuple[Target, str]]] = {}
    for target in all_targets():
        if (progress := progress_of(target)).state == "failing":
            failing.setdefault(target.channel_id, []).append((target, progress.delivery.error))
    for key, ((target, error), *others) in failing.items():
        more = f" and to {count(len(others), 'other target')}" * bool(others)
        message = f"Delivery fails to {target}{more}, so the file there is old. {shorten(error, 300, placeholder=' …')}"
        yield Observation(key, Severity.CRITICAL, sites.get(key, "the pool"), message, "targets", "See the errors")


def held_back_sources() -> Iterator[Observation]:
    for group in Group.objects.exclude(held_back="").only("name", "held_back"):
        message = f"Group {group} was not updated from its source. {shorten(group.held_back, 240, placeholder=' …')}"
        yield Observation(str(group.pk), Severity.WARNING, group.name, message, "group", "Decide", object_id=group.pk)


def spent_budgets() -> Iterator[Observation]:
    for window in Window.live():
        if window.share_used >= BUDGET_SHARE:
            used = " and ".join(f"{hours:,.0f} of {most:,.0f} {unit}" for unit, hours, most in window.budgets if most)
            message = (
                f"The window {window} has used {window.share_used:.0%} of its budget: {used}. It ends when that is "
                "spent, unless you raise it."
            )
            yield Observation(
                str(window.pk),
                Severity.WARNING,
                window.site.name,
                message,
                "window",
                "See the window",
                object_id=window.pk,
            )


def unenforced_policy(slots: Slots) -> Iterator[Observation]:
    yield from _of_sites(slots)
    yield from _of_pool()
    yield from _of_blocks()


def _of_sites(slots: Slots) -> Iterator[Observation]:
    sites = list(Site.objects.all())
    published, rollouts = all_published(site.key for site in sites), rollouts_of(sites, slots)
    for site in (each for each in sites if each.key in published):
        revision, nodes = published[site.key], rollouts[site.key].nodes
        # An old pilot is not stuck: it keeps its policy until it retires.
        behind = [node for node in nodes if node.state == NodeState.BEHIND and not node.retires]
        # A new pilot without the file is, and so is a node that has not taken it in time.
        since = revision.time + revision.clock_gap
        behind += [
            node
            for node in nodes
            if node.retires and not node.revision and slots.start_times.get(node.name, 0) > since + STUCK_SECONDS
        ]
        is_late = timezone.now().timestamp() - revision.time > STUCK_SECONDS or _was_behind(site)
        troubles = (
            (Severity.CRITICAL, [node for node in nodes if node.state == NodeState.DRIFTED], "drifted from", "See how"),
            (Severity.WARNING, behind if is_late else [], "still without", "Check the delivery"),
        )
        for severity, some, words, link in troubles:
            if some:
                message = (
                    f"{site}: {count(len(some), 'node')} {words} revision {revision.number}, such as {some[0].name}. "
                    f"{some[0].detail}"
                )
                sources = tuple(f"node {node.name}" for node in some[:20] if not node.retires)
                yield Observation(
                    f"{site.key} {words}",
                    severity,
                    site.name,
                    message.strip(),
                    "site-rollout",
                    link,
                    object_id=site.pk,
                    sources=sources,
                )


def _was_behind(site: Site) -> bool:
    """A new revision must not resolve the finding of nodes that missed the last one."""
    return Finding.objects.filter(key=digest_of(f"{site.key} still without"), resolved_at=None).exists()


def _of_pool() -> Iterator[Observation]:
    state, published = pool_rollout(), published_pool_policy()
    if published.classes and published.qos_mode == "enforce" and not state.qos_enforced:
        message = f"QoS is not enforced. {state.qos_detail}"
        yield Observation(
            "qos", Severity.WARNING, "the pool", message, "pool-rollout", "See the daemons", polls_to_open=3
        )
    if drifted := [each for each in state.daemons if each.state == NodeState.DRIFTED]:
        names = [f"{each.kind} {each.name}" for each in drifted]
        message = f"The pool's files are undone on {listed(names)}. {drifted[0].detail}"
        yield Observation(
            "pool", Severity.CRITICAL, drifted[0].name, message, "pool-rollout", "See how", sources=tuple(names)
        )


def _of_blocks() -> Iterator[Observation]:
    due = list(Block.active().filter(created__lte=timezone.now() - timedelta(seconds=BLOCK_SECONDS)))
    gaps = enforcement_of(due)
    if unenforced := [block for block in due if gaps[block.pk]]:
        first = unenforced[0]
        message = f"{count(len(unenforced), 'block')} not enforced, such as the block {first}. {gaps[first.pk]}"
        yield Observation(
            "blocks", Severity.CRITICAL, first.machine or first.user or str(first.site), message, "blocks", "See why"
        )
    for block in (each for each in due if each.trouble and not each.user and not gaps[each.pk]):
        message = f"The block {block} could not vacate every job. {block.trouble}"
        yield Observation(
            f"vacate {block.pk}", Severity.WARNING, block.machine or str(block.site), message, "blocks", "See why"
        )
    if not Block.active().exclude(max_cores=None).exists() and (left := Ceiling.objects.first()):
        message = f"A cap has ended, and the {left} is not back yet."
        yield Observation(
            "ceiling", Severity.WARNING, left.submitter, message, "blocks", "See the blocks", polls_to_open=3
        )
