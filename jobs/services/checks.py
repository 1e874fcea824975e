"""Running every check after a poll. To add a kind of finding, write its check and list it here."""

import logging
from collections.abc import Callable, Iterable, Sequence, Set
from functools import cache, partial

from django.conf import settings

from jobs.analysis import Analysis
from jobs.findings.black_holes import HISTORY_ATTRIBUTES, RECENT_SECONDS, Runs, black_holes, suspects
from jobs.findings.queue import hold_waves, hopeless_jobs, restart_loops
from jobs.findings.requests import over_requests
from jobs.services.policy_checks import (
    failing_deliveries,
    held_back_sources,
    silent_daemons,
    spent_budgets,
    unenforced_policy,
)
from jobs.services.usage import sampled_poll
from poolpolicy.core.accounts.models import User
from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.findings.life_cycle import take_observations
from poolpolicy.core.findings.models import Finding
from poolpolicy.core.findings.observation import Observation
from poolpolicy.core.pool import polling, snapshots
from poolpolicy.core.pool.models import Snapshot
from poolpolicy.core.pool.status import vanished_schedds
from poolpolicy.core.web.errors import ConflictError, NoChangeError
from sites.models import Block
from sites.models.remit import require_some_blocking
from sites.nodes.rollout import SILENT_SECONDS
from sites.nodes.slots import Slots
from sites.services.blocks import MAX_BLOCKS, change_blocks, checked_block
from sites.services.polls.current_slots import current_slots
from sites.services.polls.shown_blocks import on_machine, under_started_blocks
from sites.services.publishing.plan import Plan, carry_out

Check = Callable[[], Iterable[Observation]]
KINDS = (
    "black_hole",
    "hold_wave",
    "restart_loop",
    "never",
    "over_request",
    "not_enforced",
    "delivery",
    "source",
    "budget",
    "silent",
)
HISTORY_SECONDS = 5
BLOCK_MINUTES = 24 * 60

logger = logging.getLogger(__name__)


def run_checks(snapshot: Snapshot | None, analysis: Analysis | None) -> None:
    """A check that lacks what it reads, or that fails, leaves its findings as they are."""
    checks: dict[str, Check] = {
        "silent": silent_daemons,
        "delivery": failing_deliveries,
        "source": held_back_sources,
        "budget": spent_budgets,
    }
    pool, slots, without_history = snapshots.latest(), current_slots(), set[str]()
    if snapshot and polling.has_every_slot(snapshot):
        checks["black_hole"] = partial(_black_holes, slots, pool, without_history)
        checks["restart_loop"] = partial(restart_loops, pool.jobs, pool.now)
        checks["over_request"] = lambda: over_requests(sampled_poll(slots, pool))
        checks["not_enforced"] = partial(unenforced_policy, slots)
        if analysis is not None:
            checks["hold_wave"] = partial(hold_waves, analysis, slots)
            checks["never"] = partial(hopeless_jobs, analysis)
    seen = {}
    for kind, check in checks.items():
        try:
            seen[kind] = list(check())
        except Exception:
            logger.exception("The check for %s failed.", kind)
    take_observations(seen, _silence(slots, pool, snapshot.problems if snapshot else [], without_history))


def block_machines(*, actor: User, finding: Finding) -> list[Block]:
    """Blocks the machines of a finding for a day, all or none."""

    def build(plan: Plan) -> list[Block]:
        done = {block.machine.lower() for block in plan.newest.blocks if not block.is_upcoming}
        machines = [each for each in finding.machines if each.lower() not in done and on_machine(slots, each).any()]
        if not machines:
            raise NoChangeError("There is nothing to block: that is blocked already, or has left the pool.")
        if len(plan.newest.blocks) + len(machines) > MAX_BLOCKS:
            raise ConflictError(f"That would make over {MAX_BLOCKS} blocks. Pause the site instead.")
        reason = "It ends jobs far faster than its peers"
        blocks = [checked_block(actor=actor, machine=each, minutes=BLOCK_MINUTES, reason=reason) for each in machines]
        change_blocks(plan, added=blocks, lifted=[])
        return blocks

    require_some_blocking(actor)
    slots = current_slots()
    return carry_out(actor, build)


def _black_holes(slots: Slots, pool: PoolAds, without_history: set[str]) -> Iterable[Observation]:
    """Adds the schedds that did not tell their history to `without_history`."""
    if not (found := suspects(slots, under_started_blocks(slots))):
        return []
    # Only now is it worth a schedd's while to read its history.
    addresses = {} if settings.DEMO else daemons.schedd_addresses(pool.schedds)
    timeout = min(settings.DAEMON_TIMEOUT_SECONDS, HISTORY_SECONDS)
    nodes = [each.node for each in found]
    histories = daemons.read_history(addresses, pool.now - RECENT_SECONDS, nodes, HISTORY_ATTRIBUTES, timeout=timeout)
    without_history.update(addresses.keys() - histories.keys())
    return black_holes(found, Runs.of(AdTable.concatenate(list(histories.values())), pool.jobs, pool.now))


def _silence(slots: Slots, pool: PoolAds, problems: Sequence[str], without_history: Set[str]) -> Callable[[str], bool]:
    """Returns a test of whether a finding's source is missing from the poll."""

    @cache
    def answering() -> set[str]:
        is_heard = ~(pool.now - slots.ads.numbers("LastHeardFrom") > SILENT_SECONDS)
        # A machine that has been blocked may well be switched off.
        blocked = (block.machine for block in Block.active())
        return {
            *(f"node {name}" for name in (*slots.node[is_heard].tolist(), *blocked)),
            *(f"negotiator {name}" for name in pool.negotiators.strings("Name")),
        }

    def is_silent(source: str) -> bool:
        kind, _, name = source.partition(" ")
        if kind == "history" and name in without_history:
            return True
        if kind in ("schedd", "history"):
            return name in vanished_schedds() or any(each.startswith(f"Schedd {name} ") for each in problems)
        return source not in answering()

    return is_silent
