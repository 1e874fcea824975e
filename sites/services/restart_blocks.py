"""Blocking a machine before its restart, since a job that starts just before the command could be evicted."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.pool.status import clock_gap
from sites.models import Block, Restart, Site
from sites.models.published_policies import published_of
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.names import is_name
from sites.rules.block import BLOCK_RULE
from sites.services.blocks import MAX_BLOCKS, change_blocks
from sites.services.polls.current_slots import current_slots
from sites.services.polls.shown_blocks import negotiated_revision, refuses_by_a_block
from sites.services.previews.warnings import is_delivered
from sites.services.publishing.plan import Plan, carry_out

# The other blocks are left for people. Further restarts wait their turn.
MAX_RESTART_BLOCKS = 200
PATIENCE_DAYS = 7
ACTOR = system_actor("peaceful restart")


def can_block(site: Site) -> bool:
    return _reaches_nodes(site) or is_delivered(file="negotiator")


def update_blocks() -> None:
    """Blocks the machines of waiting restarts, as far as there is room, and lifts the blocks of the others."""

    def build(plan: Plan) -> None:
        waiting = Restart.objects.filter(state=Restart.State.PENDING)
        lifted = list(Block.objects.filter(restart__isnull=False).exclude(restart__in=waiting))
        room = min(MAX_RESTART_BLOCKS - waiting.exclude(block=None).count(), MAX_BLOCKS - len(plan.newest.blocks))
        sites = filter(can_block, Site.objects.filter(pk__in=waiting.filter(block=None).values("site")))
        added = [pair for site in sites for pair in _blocks_for(site, list(waiting.filter(block=None, site=site)))]
        del added[max(room, 0) :]
        change_blocks(plan, added=[block for _, block in added], lifted=lifted)
        for request, block in added:
            plan.then(Restart.objects.filter(pk=request.pk).update, block=block, is_block_shown=False)

    carry_out(ACTOR, build)


def shown_blocks() -> tuple[set[str], int]:
    """Asks the pool for the nodes whose own START refuses jobs by a block, and the revision that negotiators run."""
    timeout, wanted = settings.DAEMON_TIMEOUT_SECONDS, ["Name", "Start", "LastHeardFrom", "Machine", stamps.EXEMPT]
    ads, _ = daemons.read_slots(settings.COLLECTORS, [*wanted, BLOCK_RULE.attribute], timeout=timeout)
    refuses, nodes = refuses_by_a_block(ads, int(timezone.now().timestamp()) + clock_gap()), Slots(ads).node
    negotiators, _ = daemons.read_daemons(settings.COLLECTORS, "negotiator", timeout=timeout)
    closed = set(nodes[refuses].tolist()) - set(nodes[~refuses & ads.has("Start")].tolist())
    return closed, negotiated_revision(negotiators)


def _blocks_for(site: Site, requests: list[Restart]) -> list[tuple[Restart, Block]]:
    slots, expires = current_slots(), timezone.now() + timedelta(days=PATIENCE_DAYS + 1)
    machines = {node: slots.ads.strings("Machine")[rows[0]] for node, rows in slots.fixed_nodes(site.name).items()}
    # A new revision that nothing delivers would only make the site's nodes show as behind.
    home = site if _reaches_nodes(site) else None
    return [
        (request, Block(site=home, machine=machine, author=request.author, reason=reason, expires=expires))
        for request in requests
        if is_name("machine", machine := machines.get(request.node, ""))
        for reason in [f"About to restart: {request.reason}"]
    ]


def _reaches_nodes(site: Site) -> bool:
    published = published_of(site.key)
    return published is not None and not published.policy.released and is_delivered(channel=site.key, file="condor")
