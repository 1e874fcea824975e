"""The command `doctor`: what answers, what is permitted, and whose config conflicts with what. It changes nothing."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons import client
from poolpolicy.core.units import count, listed
from poolpolicy.core.web.inert_text import inert
from sites.nodes.cautions import ranks_that_could_evict
from sites.nodes.membership import Directory
from sites.nodes.preflight.conflicts import Conflict, obstacles_of
from sites.nodes.preflight.features import conflicts_by_feature
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.nodes.preflight.readers import Reader, Readings, readers_among, readers_of
from sites.nodes.slots import Slots

TRIED_SERIES = ("23", "25")
MASTERS_TRIED = 64


@dataclass(frozen=True)
class Check:
    subject: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class FeatureConflict:
    feature: str
    knob: str
    daemons: tuple[str, ...]
    message: str


@dataclass
class Report:
    collector: str
    checks: list[Check] = field(default_factory=list)
    # How many daemons run each version of HTCondor.
    versions: dict[str, int] = field(default_factory=dict)
    conflicts: list[FeatureConflict] = field(default_factory=list)

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def as_text(self) -> str:
        lines = [f"{'ok' if check.ok else 'PROBLEM':8} {check.subject}: {check.detail}" for check in self.checks]
        for feature in dict.fromkeys(conflict.feature for conflict in self.conflicts):
            lines += [
                "",
                f"Conflicts with {feature}:",
                *(f"- {c.message}" for c in self.conflicts if c.feature == feature),
            ]
        if self.collector and not self.conflicts:
            lines += ["", "No config that could be read conflicts with any feature."]
        return "\n".join(map(inert, lines))


def examine(collectors: Sequence[str], site_attributes: Sequence[str], timeout: float) -> Report:
    pool = client.read_pool(collectors, timeout=timeout)
    report = Report(pool.collector, [Check(f"{f.kind} {f.name}".strip(), False, f.message) for f in pool.failures])
    if not pool.collector:
        return report
    slots = Slots(pool.slots, Directory((), tuple(site_attributes)))
    nodes = np.array([rows[0] for rows in slots.nodes_of(np.arange(len(slots))).values()], np.intp)
    pilots, queues = int(slots.pilot[nodes].sum()), len(pool.schedds) - sum(f.kind == "schedd" for f in pool.failures)
    found = f"{count(len(nodes) - pilots, 'node')}, {count(pilots, 'pilot')} and {count(len(slots), 'slot')}"
    negotiators = pool.negotiators.strings("Name").tolist()
    report.checks += [
        Check(f"collector {pool.collector}", True, f"It grants READ, and lists {found}."),
        Check(
            "schedds", queues > 0, f"{queues} of {len(pool.schedds)} grant READ, with {count(len(pool.jobs), 'job')}."
        ),
        Check("negotiators", bool(negotiators), f"The collector lists {listed(negotiators) or 'none'}."),
        *(
            [Check("clock", False, f"The pool's is {pool.clock_gap:+,} s from this machine's.")]
            if pool.clock_gap
            else []
        ),
        _commands(pool.collector, timeout),
    ]
    report.versions = _versions(pool.slots.take(nodes), pool.schedds, pool.negotiators)
    shown = [f"{version} on {count(n, 'daemon')}" for version, n in report.versions.items()]
    untried = "" if all(v.startswith(TRIED_SERIES) for v in report.versions) else " Only 23 and 25 have been tried."
    report.checks.append(
        Check("versions", True, f"HTCondor {listed(shown, most=8) or 'of no known version'}.{untried}")
    )

    readers = readers_of(DaemonKind.NEGOTIATOR, pool.negotiators) + readers_of(DaemonKind.SCHEDD, pool.schedds)
    readers += [reader for rows in slots.by_site.values() for reader in readers_among(slots, rows, Readings())]
    answers = dict(
        zip(readers, client.read_knobs([reader.request for reader in readers], timeout=timeout), strict=True)
    )
    report.checks.append(_config_check(answers))
    ranking = sorted({node for rank in ranks_that_could_evict(slots) for node in rank.nodes})
    report.conflicts = list(_conflicts(answers, ranking))
    return report


def _commands(collector: str, timeout: float) -> Check:
    masters, _ = client.read_daemons([collector], "master", timeout=timeout)
    sample = dict(list(client.schedd_addresses(masters).items())[:MASTERS_TRIED])
    if not sample:
        detail = "The collector named no master, so no node can be reconfigured from here. A new pool takes a minute."
        return Check("commands", False, detail)
    answers = client.try_permission(list(sample.values()), "ADMINISTRATOR", timeout=timeout)
    denials = {name: why for name, why in zip(sample, answers, strict=True) if why}
    detail = f"{len(sample) - len(denials)} of the {count(len(sample), 'master')} tried grant ADMINISTRATOR."
    if denials:
        detail += f" Without it, {listed(list(denials))} cannot be reconfigured or restarted from here."
        detail += f" The first {next(iter(denials.values()))}"
    return Check("commands", not denials, detail)


def _versions(*tables: AdTable) -> dict[str, int]:
    texts = [text for table in tables for text in table.strings("CondorVersion").tolist()]
    return dict(Counter(found[0] for text in texts if (found := re.search(r"\d+\.\d+\.\d+", text))).most_common())


def _config_check(answers: dict[Reader, dict[str, str] | str]) -> Check:
    silent = {reader.subject: answer for reader, answer in answers.items() if isinstance(answer, str)}
    told = sum(not isinstance(answer, str) for answer in answers.values())
    check = Check("config", not silent, f"{told} of the {count(len(answers), 'daemon')} asked told theirs.")
    if silent:
        more = f" That of {listed(list(silent))} could not be read. The first {next(iter(silent.values()))}"
        return replace(check, detail=check.detail + more)
    return check


def _conflicts(answers: dict[Reader, dict[str, str] | str], ranking: Sequence[str]) -> Iterator[FeatureConflict]:
    judged: dict[object, dict[str, list[Conflict]]] = {}
    by_feature: dict[str, dict[str, list[Conflict]]] = {}
    for reader, knobs in answers.items():
        if isinstance(knobs, str):
            continue
        if (key := (reader.kind, frozenset(knobs.items()))) not in judged:
            judged[key] = conflicts_by_feature(reader.kind, OwnConfig(knobs), ranking)
        for feature, conflicts in judged[key].items():
            by_feature.setdefault(feature, {}).setdefault(reader.subject, []).extend(conflicts)
    for feature, conflicts_by_daemon in by_feature.items():
        for obstacle in obstacles_of(conflicts_by_daemon):
            yield FeatureConflict(feature, obstacle.conflict.knob, obstacle.daemons, str(obstacle))
