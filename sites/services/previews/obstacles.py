"""The harm that a policy would do on the daemons' own config, and stopping a change that would bring it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from django.core.exceptions import ValidationError

from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.units import listed
from sites.models import AcceptedObstacles
from sites.models.published_policies import all_published, published_pool_policy
from sites.nodes.cautions import ranks_that_could_evict
from sites.nodes.classes import classes_of, policies_of, policies_of_nodes, tests_of
from sites.nodes.preflight import daemons
from sites.nodes.preflight.conflicts import Conflict, Obstacle, obstacles_of, without
from sites.nodes.preflight.judging import conflicts_in_class
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Reader, Readings
from sites.nodes.preflight.sizes import class_conflicts, hardware_conflicts
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.pool import PoolPolicy
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.preference import preference_stamps
from sites.services.polls.current_slots import current_slots
from sites.services.polls.readings import all_readings, readers_by_channel


@dataclass(frozen=True)
class Preflight:
    """`new` are the obstacles that are neither there under the published policy nor accepted."""

    obstacles: Sequence[Obstacle] = ()
    new: Sequence[Obstacle] = ()
    warnings: Sequence[str] = ()


def preflight_of_sites(policies: Sequence[SitePolicy]) -> dict[str, Preflight]:
    keys, slots, readings = [policy.key for policy in policies], current_slots(), all_readings()
    readers, published, accepted = readers_by_channel([*keys, POOL], readings), all_published(keys), _accepted(keys)
    names = {site.key: site.name for site in slots.directory.sites}
    negotiators = [reader for reader in readers[POOL] if reader.kind == DaemonKind.NEGOTIATOR]

    def obstacles(policy: SitePolicy) -> list[Obstacle]:
        own, found = readers.get(policy.key, ()), dict[str, list[Conflict]]()
        rows = np.union1d(slots.of_site(name := names.get(policy.key, "")), slots.moving_to(name))
        policies = policies_of_nodes(policy, slots.ads, slots.nodes_of(rows))
        for reader in own:
            if config := readings.config(reader.kind, reader.name):
                conflicts = conflicts_in_class(policy, policies.get(reader.name, policy), reader.kind, config)
                found.setdefault(reader.subject, []).extend(conflicts)
        if preference_stamps(policy):
            found |= _judged(negotiators, readings, lambda _, config: daemons.ranking_conflicts(config))
        if any(layout != LayoutPolicy() for layout in policy.layouts):
            classes = dict(zip(rows.tolist(), classes_of(tests_of(policy), slots.ads.take(rows)), strict=True))
            for node, (row, *_) in slots.fixed_nodes(name).items():
                found.setdefault(node, []).extend(hardware_conflicts(policies[node].layout, slots, int(row)))
                found[node] += class_conflicts(policy, policies[node], classes[row])
        return obstacles_of(found)

    results = {}
    for policy in policies:
        found, known = obstacles(policy), set(accepted.get(policy.key, ()))
        if found and (before := published.get(policy.key)):
            joining = _without_stamp(slots, policy.key) if before.policy.hosts != policy.hosts else set()
            known |= {
                o.conflict.key(name) for o in obstacles(before.policy) for name in o.daemons if name not in joining
            }
        results[policy.key] = Preflight(found, without(found, known), _unread(readers.get(policy.key, ()), readings))
    return results


def conflicts_of_node(policy: SitePolicy, node: str, config: OwnConfig) -> list[Conflict]:
    slots = current_slots()
    own = next(iter(policies_of(policy, slots.ads.take(np.flatnonzero(slots.node == node)[:1]))), policy)
    return list(conflicts_in_class(policy, own, DaemonKind.NODE, config))


def preflight_of_pool(policy: PoolPolicy) -> Preflight:
    readings = all_readings()
    readers = readers_by_channel([POOL], readings)[POOL]

    def obstacles(judged: PoolPolicy) -> list[Obstacle]:
        ranks = ranks_that_could_evict(current_slots()) if judged.early_preemption else []
        ranking = sorted({node for rank in ranks for node in rank.nodes})
        return obstacles_of(_judged(readers, readings, partial(daemons.conflicts_with, judged, ranking=ranking)))

    found, there = obstacles(policy), obstacles(published_pool_policy())
    known = {*_accepted([POOL]).get(POOL, ()), *(key for obstacle in there for key in obstacle.keys)}
    return Preflight(found, without(found, known), _unread(readers, readings))


def of_a_restart(key: str, obstacles: Iterable[Obstacle], nodes: Sequence[str]) -> list[Obstacle]:
    """Returns those that nobody has accepted, and whose harm these nodes' next start would bring."""
    chosen = set(nodes)
    due = [
        Obstacle(o.conflict, tuple(filter(chosen.__contains__, o.daemons))) for o in obstacles if o.conflict.at_restart
    ]
    return without(due, set(_accepted([key]).get(key, ())))


def refuse_unless_accepted(obstacles: Sequence[Obstacle], *, accept_obstacles: bool) -> None:
    if obstacles and not accept_obstacles:
        way_on = "Nothing was done. Fix that, or accept the obstacles to go ahead."
        raise ValidationError({"accept_obstacles": [*map(str, obstacles), way_on]})


def note_accepted(key: str, obstacles: Sequence[Obstacle]) -> None:
    """Call it under the policy lock."""
    if obstacles:
        keys = {*_accepted([key]).get(key, ()), *(each for obstacle in obstacles for each in obstacle.keys)}
        AcceptedObstacles.objects.update_or_create(channel=key, defaults={"keys": sorted(keys)})


def _accepted(keys: Sequence[str]) -> dict[str, list[str]]:
    return dict(AcceptedObstacles.objects.filter(channel__in=keys).values_list("channel", "keys"))


def _judged(
    readers: Iterable[Reader], readings: Readings, judge: Callable[[DaemonKind, OwnConfig], Iterable[Conflict]]
) -> dict[str, list[Conflict]]:
    found: dict[str, list[Conflict]] = {}
    for reader in readers:
        if config := readings.config(reader.kind, reader.name):
            found.setdefault(reader.subject, []).extend(judge(reader.kind, config))
    return found


def _without_stamp(slots: Slots, key: str) -> set[str]:
    return set(slots.node[slots.ads.strings(stamps.SITE_KEY) != key].tolist())


def _unread(readers: Sequence[Reader], readings: Readings) -> list[str]:
    """Returns one sentence for all the daemons that did not tell their config, and one for those not yet asked."""
    answered = [reader for reader in readers if not readings.lacks(reader)]
    told = {reader.subject for reader in answered if readings.config(reader.kind, reader.name)}
    rest = [reader for reader in readers if reader.address and reader.subject not in told]
    problems = {r.subject: reading.problem for r in answered if r.subject not in told and (reading := readings.of(r))}
    waiting = list(dict.fromkeys(reader.subject for reader in rest if reader.subject not in problems))
    unchecked = "so conflicts with it cannot be ruled out"
    sentences = [f"The config of {listed(waiting)} has not been read yet, {unchecked}."] * bool(waiting)
    for problem in list(problems.values())[:1]:
        cause = problem.partition(". ")[0].removesuffix(".")
        sentences.append(f"The config of {listed(list(problems))} could not be read, {unchecked} (the first {cause}).")
    return sentences
