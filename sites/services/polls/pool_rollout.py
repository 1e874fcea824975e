"""Which schedds and negotiators run the pool's published files, by their ads and their own account of their config."""

from dataclasses import dataclass

from django.db.models.fields.json import KT

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.memo import remembered
from poolpolicy.core.pool import snapshots
from poolpolicy.core.pool.status import vanished_schedds
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import latest_of
from poolpolicy.core.units import count
from sites.models.published_policies import published_pool_policy
from sites.nodes.preflight.daemons import conflicts_with, lets_jobs_reserve
from sites.nodes.preflight.own_config import DaemonKind
from sites.nodes.preflight.readers import Readings, readers_of
from sites.nodes.rollout import NodeState
from sites.policy import stamps
from sites.policy.codec import from_data
from sites.policy.pool import PoolPolicy
from sites.render.overlay import file_digest
from sites.services.polls.readings import all_readings
from sites.services.polls.sightings import DAEMON_STAMPS, daemon_ads, whole_numbers


@dataclass(frozen=True)
class RolloutDaemon:
    name: str
    kind: DaemonKind
    state: NodeState
    revision: int | None
    detail: str = ""
    # The policy of the revision that it runs, unless its own config undoes some of that.
    policy: PoolPolicy | None = None


@dataclass(frozen=True)
class PoolRollout:
    revision: int | None
    daemons: list[RolloutDaemon]
    qos_enforced: bool
    qos_detail: str


def pool_rollout() -> PoolRollout:
    pool, readings, newest = snapshots.latest(), all_readings(), latest_of([POOL]).get(POOL)
    number = newest.number if newest else None
    daemons = [
        each for kind in (DaemonKind.NEGOTIATOR, DaemonKind.SCHEDD) for each in _judged(pool, kind, readings, number)
    ]
    left = "The collector no longer lists it."
    daemons += [RolloutDaemon(name, DaemonKind.SCHEDD, NodeState.GONE, None, left) for name in vanished_schedds()]
    gaps = _qos_gaps(published_pool_policy(), daemons)
    return PoolRollout(number, daemons, not gaps, gaps)


@remembered
def may_reserve() -> bool:
    """Whether the pool shows that every negotiator lets preferred jobs reserve busy slots."""
    readings = all_readings()
    negotiators = _judged(snapshots.latest(), DaemonKind.NEGOTIATOR, readings, None)
    return bool(negotiators) and all(
        lets_jobs_reserve(config)
        if (config := readings.config(each.kind, each.name))
        else each.policy and each.policy.early_preemption
        for each in negotiators
    )


def _judged(pool: PoolAds, kind: DaemonKind, readings: Readings, newest: int | None) -> list[RolloutDaemon]:
    ads, found = daemon_ads(pool, kind), []
    numbers = [number if number < 2**31 else 0 for number in whole_numbers(ads.numbers(DAEMON_STAMPS[kind]))]
    stored = Revision.objects.filter(channel=POOL, number__in=numbers).values_list(
        "number", "policy", KT(f"files__{kind}")
    )
    known = {(number, file_digest(text)): from_data(policy, PoolPolicy) for number, policy, text in stored if text}
    digests = ads.strings(stamps.file_digest_of(kind.upper())).tolist()
    for reader, number, digest in zip(readers_of(kind, ads), numbers, digests, strict=True):
        policy, config = known.get((number, digest)), readings.config(kind, reader.name)
        state, detail = NodeState.CURRENT, ""
        if policy is None:
            state = NodeState.BEHIND
            detail = f"It has another file under the number {number}." if number else f"It has no {kind} file of ours."
        elif readings.lacks(reader):
            state, detail, policy = NodeState.BEHIND, "It has the file, and its config has yet to be read.", None
        elif config and (drift := [each for each in conflicts_with(policy, kind, config) if each.is_drift]):
            state, detail, policy = NodeState.DRIFTED, f"{drift[0].harm} {drift[0].fix}", None
        elif number != newest:
            state, detail = NodeState.BEHIND, f"It runs revision {number}."
        elif reader.address and not config:
            detail = "It has the file, and does not tell its config, which may undo some of that."
            # A prefixed list is common on schedds, and turns QoS off with no sign in their ads.
            policy = policy if kind == DaemonKind.NEGOTIATOR else None
        found.append(RolloutDaemon(reader.name, kind, state, number or None, detail, policy))
    return sorted(found, key=lambda daemon: (list(NodeState).index(daemon.state), daemon.name))


def _qos_gaps(published: PoolPolicy, daemons: list[RolloutDaemon]) -> str:
    """Returns why QoS is not enforced on every schedd, or "" if it is."""
    if not published.classes or published.qos_mode != "enforce":
        return "The published mode is report." if published.classes else "No class is published."
    schedds = [each for each in daemons if each.kind == DaemonKind.SCHEDD and each.state != NodeState.GONE]
    if not schedds:
        return "The pool shows no schedd."
    lacking = [each for each in schedds if each.policy != published]
    if not lacking:
        return ""
    way_on = " Add a schedd target for the pool, or check its delivery." * (lacking[0].state == NodeState.BEHIND)
    first = f"{lacking[0].name} is {lacking[0].state}: {lacking[0].detail}"
    return f"It does not hold on {count(len(lacking), 'schedd')} of {len(schedds)}. Schedd {first}{way_on}"
