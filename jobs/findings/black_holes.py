"""Nodes that end jobs far faster than their peers, and not because those jobs are short.

A startd's count of recent starts makes a node a suspect. The runs that the schedds know of then decide.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jobs.matching.history import starts
from jobs.matching.queue import HELD, IDLE, RUNNING
from poolpolicy.core.condor.ads.table import AdTable, Column, Mask, Numbers, Rows, Strings
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching.side import joint
from poolpolicy.core.findings.observation import Observation, Severity
from poolpolicy.core.units import count, duration
from sites.nodes.slots import Slots, groups_of

# A startd's recent statistics cover this long by default.
RECENT_SECONDS = 1200
MAX_SUSPECTS = 1000
HISTORY_ATTRIBUTES = (
    "LastRemoteHost",
    "User",
    "GlobalJobId",
    "RemoteWallClockTime",
    "ExitCode",
    "ExitBySignal",
    "JobStatus",
)
_LEAST_ENDED, _LEAST_RUNS, _FASTER = 10, 5, 5
_BRIEF_SECONDS = 60
# With no run to judge by, a node must have ended this many jobs for each core.
_SURE_RATE = 3
# More than this many at one site are one finding.
_MOST_APART = 3


@dataclass(frozen=True)
class Suspect:
    node: str
    machine: str
    site: str
    is_pilot: bool
    ended: int
    # Jobs ended for each core: its own, and the median of its peers.
    rate: float
    usual: float


@dataclass(frozen=True, eq=False)
class Runs:
    """Jobs that have run lately, or run now, each with its last node."""

    node: Strings
    user: Strings
    cluster: Strings
    seconds: Numbers
    has_ended: Mask
    has_failed: Mask

    @classmethod
    def of(cls, history: AdTable, jobs: AdTable, now: int) -> "Runs":
        status = jobs.numbers("JobStatus")
        is_back = np.isin(status, (IDLE, HELD)) & (now - jobs.numbers("EnteredCurrentStatus") < RECENT_SECONDS)
        ads = AdTable.concatenate([history, jobs.where((status == RUNNING) | (is_back & jobs.has("LastRemoteHost")))])
        status = ads.numbers("JobStatus")
        runs_now, is_back = status == RUNNING, np.isin(status, (IDLE, HELD))
        present, last = (ads.column(name).map(_node_of, object) for name in ("RemoteHost", "LastRemoteHost"))
        # A job that is back in the queue has the time of all of its runs.
        each_run = ads.numbers("RemoteWallClockTime") / np.where(is_back, np.maximum(starts(ads), 1), 1)
        return cls(
            np.where(runs_now, present, last),
            ads.strings("User"),
            ads.column("GlobalJobId").map(lambda text: text.rpartition("#")[0].rpartition(".")[0], object),
            np.nan_to_num(np.where(runs_now, now - ads.numbers("JobCurrentStartDate"), each_run)),
            ~runs_now,
            ~runs_now & (is_back | (np.nan_to_num(ads.numbers("ExitCode")) != 0) | (ads.numbers("ExitBySignal") == 1)),
        )


@dataclass(frozen=True)
class Sick:
    suspect: Suspect
    evidence: str
    # False if the jobs themselves could be the cause.
    is_certain: bool
    schedds: frozenset[str]


def suspects(slots: Slots, blocked: Mask) -> list[Suspect]:
    """Returns the fastest first."""
    if not (slots.amount("RecentJobStarts") >= _LEAST_ENDED).any():
        return []
    rows = np.flatnonzero(~slots.offline & ~slots.backfill)
    node_of, first = joint(Column.of("node", slots.node[rows].tolist()).codes)
    started = np.zeros(len(first))
    np.maximum.at(started, node_of, slots.amount("RecentJobStarts")[rows])
    claims = np.bincount(node_of, slots.claimed[rows])
    ended = np.maximum(started - claims, 0)
    rate, first = ended / np.maximum(np.bincount(node_of, slots.amount("Cpus")[rows]), 1), rows[first]
    if len(rate) < 2:
        return []
    # The lowest quarter is still healthy when most of the pool is not.
    is_fast = (ended >= _LEAST_ENDED) & (rate >= _FASTER * np.quantile(rate, 0.25, method="lower"))
    # A large node may have eaten the whole queue before it has ended a job for each core.
    is_fast &= (rate >= 1) | (ended >= _FASTER * claims)
    is_fast &= ~blocked[first] & ~(slots.amount("RecentJobBusyTimeAvg")[first] > _BRIEF_SECONDS)
    by_site, found = groups_of(slots.site[first]), []
    for node in sorted(np.flatnonzero(is_fast).tolist(), key=lambda node: -rate[node])[:MAX_SUSPECTS]:
        row, peers = first[node], by_site[slots.site[first[node]]]
        peers = peers if len(peers) > 2 else np.arange(len(rate))
        usual = float(np.median(rate[peers[peers != node]]))
        machine = slots.ads.strings("Machine")[row]
        found.append(
            Suspect(
                slots.node[row], machine, slots.site[row], bool(slots.pilot[row]), int(ended[node]), rate[node], usual
            )
        )
    return found


def black_holes(found: Sequence[Suspect], runs: Runs) -> Iterator[Observation]:
    on_node, sick = groups_of(runs.node), defaultdict[str, dict[str, Sick]](dict)
    elsewhere = np.ones(len(runs.node), bool)
    for each in found:
        elsewhere[on_node.get(each.node, [])] = False
    of_cluster, of_user = (groups_of(labels, np.flatnonzero(elsewhere)) for labels in (runs.cluster, runs.user))
    for each in found:
        here = on_node.get(each.node, np.empty(0, np.intp))
        evidence, is_certain = _evidence(each, runs, here, of_cluster, of_user)
        if evidence:
            schedds = frozenset(cluster.rpartition("#")[0].strip('"') for cluster in runs.cluster[here].tolist()) - {""}
            sick[each.site].setdefault(each.machine, Sick(each, evidence, is_certain, schedds))
    for site, machines in sick.items():
        groups = [list(machines.values())] if len(machines) > _MOST_APART else [[each] for each in machines.values()]
        yield from (_observed(site, group) for group in groups)


def _evidence(
    suspect: Suspect, runs: Runs, here: Rows, of_cluster: Mapping[str, Rows], of_user: Mapping[str, Rows]
) -> tuple[str, bool]:
    """Returns a sentence, or "" if the node may be healthy, and whether the jobs themselves are ruled out."""

    def typical(groups: Mapping[str, Rows], labels: Strings, rows: Rows) -> tuple[float, float]:
        """Returns how long the like of these runs last on other nodes, and the share of those that fail."""
        others = np.concatenate(
            [rows[:0], *(groups.get(label, rows[:0]) for label in set(labels[rows].tolist()) - {""})]
        )
        return (
            (float(np.median(runs.seconds[others])), float(runs.has_failed[others].mean())) if len(others) else (0, 1)
        )

    ended = here[runs.has_ended[here]]
    if len(ended) < _LEAST_RUNS:
        is_sure = suspect.rate >= max(_SURE_RATE, _FASTER * suspect.usual)
        youngest = here[np.argsort(runs.seconds[here])[:1]]
        is_odd = not len(here) or runs.seconds[youngest[0]] < _BRIEF_SECONDS <= typical(of_user, runs.user, youngest)[0]
        figures = f"That is {suspect.rate:,.1f} for each core, against {suspect.usual:,.1f} on its peers."
        return figures * bool(is_sure and is_odd), False
    seconds, failed = float(np.median(runs.seconds[ended])), ended[runs.has_failed[ended]]
    if seconds > _BRIEF_SECONDS:
        return "", False
    lasted = f"Of the last {len(ended):,}, {len(failed):,} failed, and half took {duration(seconds)} or less"
    if (longer := typical(of_cluster, runs.cluster, ended)[0]) >= _FASTER * max(seconds, 2):
        return f"{lasted}, while jobs of the same clusters run for {duration(longer)} or more elsewhere.", True
    users = len(set(runs.user[failed].tolist()))
    if len(failed) <= 0.8 * len(ended) or (typical(of_user, runs.user, failed)[1] >= 0.2 and users <= 2):
        return "", False
    is_certain = users > 1 or typical(of_cluster, runs.cluster, failed)[1] < 0.2
    return f"{lasted}, which the jobs of the same users do not do elsewhere.", is_certain


def _observed(site: str, group: Sequence[Sick]) -> Observation:
    worst, is_one = max(group, key=lambda each: each.is_certain), len(group) == 1
    first, them = worst.suspect, "it" if is_one else "them"
    many = f"{len(group):,} machines at {site} end jobs far faster than their peers. " * (not is_one)
    step = f"Block {them}, and read the StarterLog there."
    if not worst.is_certain:
        step = f"The jobs themselves could be the cause. Read the StarterLog there, and block {them} if they are not."
    return Observation(
        key=f"machine {first.machine}" if is_one else f"site {site}",
        severity=Severity.CRITICAL if worst.is_certain else Severity.WARNING,
        subject=first.machine if is_one else site,
        message=(
            f"{many}{first.machine} has ended {count(first.ended, 'job')} in the last {duration(RECENT_SECONDS)}. "
            f"{worst.evidence} {step}"
        ),
        page="slots",
        link="See the slots",
        query={"machine": first.machine} if is_one else {"site": site},
        sources=(
            # A pilot that has gone does not come back.
            *(f"node {each.suspect.node}" for each in group if not each.suspect.is_pilot),
            *sorted({f"history {name}" for each in group for name in each.schedds}),
        ),
        machines=tuple(each.suspect.machine for each in group),
    )


def _node_of(slot_name: str) -> str:
    return string_of(slot_name).split("@", 1)[-1]
