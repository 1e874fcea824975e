"""Peaceful restarts: a node takes no new job, lets its jobs end, and comes back with its new slots."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.pool.status import clock_gap
from poolpolicy.core.publishing.holds import awaits_comparison
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.publishing.revisions import clean_reason
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.leases import lease
from sites.models import Restart, Site
from sites.models.published_policies import all_published, published_of
from sites.nodes.preflight.conflicts import Obstacle, obstacles_of
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Reader
from sites.nodes.slots import Slots
from sites.services.polls.current_slots import current_slots
from sites.services.polls.readings import ask_daemons, wait_for_readings
from sites.services.polls.site_list import rollout_of
from sites.services.previews.obstacles import (
    conflicts_of_node,
    note_accepted,
    of_a_restart,
    preflight_of_sites,
    refuse_unless_accepted,
)
from sites.services.restart_blocks import PATIENCE_DAYS, can_block, shown_blocks, update_blocks

State = Restart.State

SHORTEST_RETRY = timedelta(seconds=2)
LONGEST_RETRY = timedelta(minutes=2)
# A claim may start another job for about 10 s after its node has read a block, some of which pass before we see that.
SETTLING = timedelta(seconds=8)
_NAMES_SHOWN = 10


def request_restart(
    *, actor: User, site: Site, nodes: Sequence[str] | None = None, reason: str, accept_obstacles: bool = False
) -> list[Restart]:
    """`nodes` are named as on the Rollout tab; None means those that need a restart."""
    site.authorize(actor)
    if refusal := why_unavailable():
        raise ConflictError(refusal)
    reason = clean_reason(reason)
    wait_for_readings([site.key])
    slots = current_slots()
    started = _start_times(slots, site)
    chosen = needing_restart(site, slots) if nodes is None else _known_nodes(nodes, list(started), site)
    if not chosen:
        raise ConflictError(f"No node of site {site} needs a restart. To restart one anyway, name it.")
    obstacles = restart_obstacles(site, chosen)
    refuse_unless_accepted(obstacles, accept_obstacles=accept_obstacles)
    now = timezone.now()
    with policy_lock():
        note_accepted(site.key, obstacles)
        replaced = Restart.objects.filter(site=site, node__in=chosen, state__in=[State.PENDING, State.FINISHING_JOBS])
        blocks = dict(replaced.values_list("node", "block"))
        replaced.delete()
        asked = {"site": site, "author": actor.username, "reason": reason, "time": now}
        requests = Restart.objects.bulk_create(
            Restart(**asked, node=node, started=started[node], block_id=blocks.get(node)) for node in chosen
        )
        record(
            actor=actor,
            action="restart",
            kind="site",
            name=site.name,
            after={"nodes": chosen, "accepted_obstacles": list(map(str, obstacles)) or None},
            reason=reason,
            link=site.get_absolute_url(),
        )
    update_blocks()
    start_on_commit("restart")
    return requests


def why_unavailable() -> str:
    if settings.DEMO:
        return "The demo has no real nodes, so none can be restarted."
    return "This server is read-only, and sends the pool no command." if is_held_back() else ""


def needing_restart(site: Site, slots: Slots) -> list[str]:
    fixed = slots.fixed_nodes(site.name)
    return [node.name for node in rollout_of(site, slots).nodes if node.needs_restart and node.name in fixed]


def restart_obstacles(site: Site, nodes: Sequence[str]) -> list[Obstacle]:
    published = published_of(site.key)
    found = preflight_of_sites([published.policy])[site.key].obstacles if published and nodes else ()
    return of_a_restart(site.key, found, nodes)


def due() -> QuerySet[Restart]:
    if is_held_back() or awaits_comparison():
        return Restart.objects.none()
    now = timezone.now()
    # A try that is further off than any wait of ours was planned before the clock stepped back.
    has_come = Q(try_at__lte=now) | Q(try_at__gt=now + 2 * LONGEST_RETRY)
    still_blocked = ~Q(state=State.PENDING) & Q(block__isnull=False)
    return Restart.objects.filter((Q(state=State.PENDING) & has_come) | still_blocked)


def restart_due_nodes() -> None:
    with lease("restart") as held:
        if held and due().exists():
            _attempt(list(due().filter(state=State.PENDING).select_related("site", "block")))
            update_blocks()


def confirm(slots: Slots) -> None:
    """Marks as done the restarts that the pool shows. Having sent the command proves nothing."""
    waiting = list(Restart.objects.filter(state=State.FINISHING_JOBS))
    nodes = slots.nodes_of(slots.reading_order) if waiting else {}
    for request in waiting:
        if request.node in nodes and slots.amount("DaemonStartTime")[nodes[request.node]].max() > request.started:
            _update(request, state=State.RESTARTED, detail="")
        elif request.node in nodes:
            _update(request, last_seen=timezone.now())


def _start_times(slots: Slots, site: Site) -> dict[str, int]:
    started = slots.amount("DaemonStartTime")
    return {node: int(started[rows].max()) for node, rows in slots.fixed_nodes(site.name).items()}


def _known_nodes(typed: Sequence[str], known: Sequence[str], site: Site) -> list[str]:
    if not typed:
        raise ValidationError({"nodes": "Name at least one node, or leave this out for those that need a restart."})
    spelling = {name.lower(): name for name in known}
    names = [name.strip() for name in typed]
    if unknown := [name for name in names if name.lower() not in spelling]:
        raise ValidationError(
            {
                "nodes": f"Not among the nodes of site {site} that can restart: {', '.join(unknown[:_NAMES_SHOWN])}. "
                "Use the names on its Rollout tab. A pilot cannot restart; the next one gets the new policy."
            }
        )
    return sorted({spelling[name.lower()] for name in names})


def _attempt(requests: Sequence[Restart]) -> None:
    if not requests:
        return
    timeout, blockable = settings.DAEMON_TIMEOUT_SECONDS, {site: can_block(site) for site in {r.site for r in requests}}
    closed, negotiated = shown_blocks() if any(blockable.values()) else (set(), 0)
    startds, failures = daemons.find_startds(settings.COLLECTORS, [r.node for r in requests], timeout=timeout)
    ready = []
    for request in requests:
        startd = startds.get(request.node)
        if failures:
            _postpone(request, failures[0].message)
        elif startd is None:
            _postpone(request, "The collector does not list it just now.")
        elif startd.started > max(request.started, request.time.timestamp() + clock_gap()):
            _update(request, state=State.RESTARTED, detail="")
        elif not startd.has_master:
            _postpone(request, "The collector lists no master on its machine, so nothing may start it again.")
        elif startd.obstacle:
            _postpone(request, startd.obstacle)
        elif not blockable[request.site]:
            if startd.threat:
                _postpone(request, f"{startd.threat} It could start here, since no target can deliver a block.")
            else:
                ready.append(request)
        elif request.node not in closed and not (request.block and negotiated >= request.block.pool_revision):
            _update(request, is_block_shown=False)
            _postpone(request, "The machine is blocked first, and the pool does not show that yet. See its target.")
        elif not request.is_block_shown and (startd.has_claims or request.node not in closed):
            detail = "The machine is blocked. Jobs that were about to start there get a moment to do so."
            _update(request, is_block_shown=True, detail=detail, try_at=timezone.now() + SETTLING)
        elif request.node not in closed and startd.has_claims and startd.threat:
            _postpone(request, f"{startd.threat} A claim here could start it, since only the negotiator has the block.")
        else:
            ready.append(request)
    ready = _without_obstacles(ready, {request.node: startds[request.node].address for request in ready})
    refusals = daemons.restart_peacefully({r.node: startds[r.node].address for r in ready}, timeout=timeout)
    errors = {failure.name: failure.message for failure in refusals}
    for request in ready:
        if request.node in errors:
            _update(request, state=State.FAILED, detail=f"{errors[request.node]} Then ask again.")
        else:
            detail = "It takes no new job, and restarts when its last one has ended."
            seen = {"started": startds[request.node].started, "last_seen": timezone.now()}
            _update(request, state=State.FINISHING_JOBS, detail=detail, **seen)


def _without_obstacles(requests: Sequence[Restart], addresses: Mapping[str, str]) -> list[Restart]:
    """Reads each node's config once more, and fails the request if that shows an obstacle that nobody has accepted."""
    readers = [Reader(DaemonKind.NODE, r.node, r.node, addresses[r.node], "") for r in requests]
    published, clear = all_published({request.site.key for request in requests}), []
    for request, knobs in zip(requests, ask_daemons(readers), strict=True):
        found: list[Obstacle] = []
        if not isinstance(knobs, str) and (revision := published.get(request.site.key)):
            found = obstacles_of({request.node: conflicts_of_node(revision.policy, request.node, OwnConfig(knobs))})
        if obstacles := of_a_restart(request.site.key, found, [request.node]):
            _update(request, state=State.FAILED, detail=f"{obstacles[0]} Then ask again, or ask and accept it.")
        else:
            clear.append(request)
    return clear


def _postpone(request: Restart, cause: str) -> None:
    now = timezone.now()
    age = now - request.time
    if age > timedelta(days=PATIENCE_DAYS):
        _update(request, state=State.FAILED, detail=f"Given up after {PATIENCE_DAYS} days. {cause}")
    else:
        wait = min(max(age / 4, SHORTEST_RETRY), LONGEST_RETRY)
        _update(request, detail=f"The restart waits. {cause}", try_at=now + wait)


def _update(request: Restart, **fields: object) -> None:
    # Not save(), which would bring back a request that a newer one has replaced.
    Restart.objects.filter(pk=request.pk).update(**fields)
