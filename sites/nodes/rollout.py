"""Which nodes run a site's published policy, judged by what they advertise and not by what we sent."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

import numpy as np

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.units import duration
from sites.nodes.classes import policies_of_nodes
from sites.nodes.drift import drift_of, own_start_of
from sites.nodes.hardware import has_layout, shows_all_gpus
from sites.nodes.preflight.judging import conflicts_with
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Readings
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.codec import content_digest
from sites.policy.published import Published
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.kinds import access_rules

# Two missed updates at HTCondor's default interval. The collector shows a dead node for longer.
SILENT_SECONDS = 660
_OVERWRITTEN = "A config file that sorts after ours may overwrite it."


class NodeState(StrEnum):
    """In the order in which nodes are listed."""

    DRIFTED = "drifted"
    GONE = "gone"
    BEHIND = "behind"
    NEEDS_RESTART = "needs restart"
    RESTARTING = "restarting"
    CURRENT = "current"

    @property
    def tone(self) -> str:
        return {"current": "good", "drifted": "bad", "gone": "bad", "restarting": "info"}.get(self, "warn")


@dataclass(frozen=True)
class RolloutNode:
    name: str
    machine: str
    state: NodeState
    revision: int | None
    detail: str = ""
    # When a pilot stops taking jobs. None for any other node.
    retires: datetime | None = None
    # True also for a node that has drifted, and still has its old slots.
    needs_restart: bool = False
    # What is left of its START without our rules, or "" if that refuses nothing.
    own_start: str = ""
    node_class: str = ""

    @property
    def is_unsettled(self) -> bool:
        return self.state not in (NodeState.CURRENT, NodeState.GONE)


@dataclass(frozen=True)
class Rollout:
    revision: int | None
    nodes: tuple[RolloutNode, ...]

    @property
    def counts(self) -> dict[NodeState, int]:
        return dict.fromkeys(NodeState, 0) | Counter(node.state for node in self.nodes)

    @property
    def pilots(self) -> dict[int | None, int]:
        """Returns how many pilots run each revision, the newest first. None stands for no file of ours."""
        counts = Counter(node.revision for node in self.nodes if node.retires and node.state != NodeState.GONE)
        return dict(sorted(counts.items(), key=lambda item: -(item[0] or 0)))

    @property
    def last_old_pilot_retires(self) -> datetime | None:
        old = [node.retires for node in self.nodes if node.retires and node.state == NodeState.BEHIND]
        return max(old) if old and self.revision else None

    @property
    def nodes_total(self) -> int:
        return len(self.nodes)

    @property
    def nodes_current(self) -> int:
        return sum(node.state == NodeState.CURRENT for node in self.nodes)

    @property
    def nodes_need_restart(self) -> int:
        return sum(node.needs_restart for node in self.nodes)


@kept_with_first_argument(4096)
def rollout(
    slots: Slots, site: str, published: Published | None, readings: Readings, restarting: frozenset[str]
) -> Rollout:
    """`restarting` are the nodes that have had the command to restart, and are expected back."""
    rows = slots.of_site(site)
    ours = slots.ads.strings(stamps.SITE_KEY) == (published.policy.key if published else None)
    # A provisioner's own forms may carry a revision and no key.
    stamped = np.where(ours | slots.pilot, slots.revision, 0)
    rules = access_rules(published.policy) if published else []
    drift = drift_of(slots, rows, published) if published else []
    policy_digest = content_digest(published.policy) if published else ""
    heard = slots.amount("LastHeardFrom")
    newest = heard.max(initial=0)
    is_stopping = (slots.ads.numbers("Requirements") == 0) & ~slots.ads.has("Start") & ~slots.pilot
    nodes = []
    present = slots.nodes_of(rows[~slots.dynamic[rows]])
    policies = policies_of_nodes(published.policy, slots.ads, present) if published else {}
    for name, members in present.items():
        runs, needs_restart = int(stamped[members].min()) or None, False
        if (silence := newest - heard[members].max()) > SILENT_SECONDS:
            state, detail = NodeState.GONE, f"It has been silent for {duration(silence)}."
        elif published is None or not _has_revision(published, runs, is_pilot=slots.pilot[members[0]]):
            state, detail = NodeState.BEHIND, "" if runs else "It has no file of this site's."
        elif not all(_has_content(slots, row, published, policy_digest) for row in members.tolist()):
            state, detail = (
                NodeState.BEHIND,
                f"It has another file under the number {runs}, such as one from before a restore.",
            )
        elif slots.pilot[members[0]] and not any(slots.ads.has(rule.attribute)[members[0]] for rule in rules):
            # In those forms the rules are not attributes, so only the stamp can be checked.
            state, detail = NodeState.CURRENT, ""
        else:
            state, detail = _layout_state(slots, members, published, policies[name].layout)
            needs_restart = state == NodeState.NEEDS_RESTART
            causes = _undone(policies[name], readings.config(DaemonKind.NODE, name))
            causes += [f"{cause} {_OVERWRITTEN}" for cause, mask in drift if mask[members].any()]
            state, detail = (NodeState.DRIFTED, causes[0]) if causes else (state, detail)
        if state != NodeState.GONE and (name in restarting or is_stopping[members].all()):
            state, detail = (
                NodeState.RESTARTING,
                "It takes no new job, and stops or restarts when its last one has ended.",
            )
        machine, retires = slots.ads.strings("Machine")[members[0]], _retirement(slots, members[0])
        own = "" if retires else own_start_of(slots, members)
        nodes.append(
            RolloutNode(name, machine, state, runs, detail, retires, needs_restart, own, slots.node_class[members[0]])
        )
    absent = {*(published.nodes if published else ()), *restarting} - {node.name for node in nodes}
    for name in sorted(absent):
        state, detail = NodeState.GONE, "It was in the pool when this revision was published."
        if name in restarting:
            state, detail = NodeState.RESTARTING, "It has stopped, and its master starts it again."
        nodes.append(RolloutNode(name, name.rpartition("@")[2], state, None, detail))
    nodes.sort(key=lambda node: list(NodeState).index(node.state))
    return Rollout(published.number if published else None, tuple(nodes))


def _has_revision(published: Published, runs: int | None, *, is_pilot: bool) -> bool:
    return (published.pilots_since if is_pilot else published.number) <= (runs or 0) <= published.number


def _has_content(slots: Slots, row: int, published: Published, policy_digest: str) -> bool:
    # A pilot keeps the file that it started with, so later blocks do not count against it.
    if (of_file := slots.ads.strings(stamps.FILE_DIGEST)[row]) and not slots.pilot[row]:
        return bool(of_file == published.file_digest)
    if of_policy := slots.ads.strings(stamps.DIGEST)[row]:
        return bool(of_policy == policy_digest)
    # With no digest, it has a file from before there were any, or only a number from its provisioner.
    return published.rendered_after is None or not slots.ads.has(stamps.SITE_KEY)[row]


def _layout_state(slots: Slots, rows: Rows, published: Published, layout: LayoutPolicy) -> tuple[NodeState, str]:
    """Judges the slots themselves, since a stamp is new after a reconfig and slots only after a restart."""
    started = slots.amount("DaemonStartTime")[rows[0]]
    if slots.pilot[rows[0]]:
        return NodeState.CURRENT, ""
    if not has_layout(layout, slots, rows):
        if (
            started >= slots.amount("DaemonLastReconfigTime")[rows[0]] - 1
            and started >= int(published.time) + published.clock_gap
        ):
            return (
                NodeState.DRIFTED,
                f"It started with this revision, and has other slots. It may be too small. {_OVERWRITTEN}",
            )
        return NodeState.NEEDS_RESTART, "It still has its old slots."
    if shows_all_gpus(layout) and started < int(published.hid_gpus_until(slots.node[rows[0]])):
        return NodeState.NEEDS_RESTART, "It may have GPUs that are still hidden."
    return NodeState.CURRENT, ""


def _retirement(slots: Slots, row: int) -> datetime | None:
    if not slots.pilot[row]:
        return None
    by_time_left = slots.amount("LastHeardFrom")[row] + slots.amount("PYGLIDEIN_TIME_TO_LIVE")[row]
    moment = slots.amount("GLIDEIN_ToRetire")[row] or slots.amount("GLIDEIN_ToDie")[row] or by_time_left
    return datetime.fromtimestamp(min(max(moment, 0), 2**33), UTC)


def _undone(policy: SitePolicy, config: OwnConfig | None) -> list[str]:
    conflicts = conflicts_with(policy, DaemonKind.NODE, config) if config else ()
    return [f"{conflict.harm} {conflict.fix}" for conflict in conflicts if conflict.is_drift]
