"""Reads a pool, and reconfigures or restarts its nodes. Each wait on a daemon is bounded by `timeout` seconds."""

from __future__ import annotations

import json
import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from poolpolicy.core.condor.ads.pool_tables import NO_ADS, PoolTables
from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Column
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.isolation import run_module

SCHEDD_COLUMN = "PoolPolicySchedd"
PARALLEL_READS = 16
PARALLEL_RECONFIGS = 64
_STARTUP_SECONDS = 30
# The queues of a poll get this many timeouts in all: enough for 128 schedds that all hang.
_QUEUE_ROUNDS = 8
_CLAIM_STATES = ("Matched", "Claimed", "Preempting")

T = TypeVar("T")
Role = Literal["schedd", "negotiator", "master"]
# The name of a function in daemon_calls, then its arguments.
_Call = tuple[str, ...]
# Starts the reading of these schedds, and returns a function that waits for what `read_queues` would give, by name.
Sharing = Callable[[AdTable], Callable[[], list[AdTable | str]]]


@dataclass(frozen=True)
class Failure:
    """`message` is whole sentences, and names the daemon."""

    kind: Literal["collector", "schedd", "node"]
    name: str
    message: str


@dataclass(frozen=True)
class PoolReading(PoolTables):
    """When no collector answered, `collector` is "" and the tables are empty: that is not an empty pool."""

    collector: str = ""
    collector_started: int | None = None
    # Seconds by which the collector's clock is ahead of ours. None if it could not be asked.
    clock_gap: int | None = None
    failures: tuple[Failure, ...] = ()


@dataclass(frozen=True)
class Startd:
    """`obstacle` says, in whole sentences, why a restart now might kill a job. `threat` names an idle job that would
    become an obstacle if it started here.
    """

    address: str
    started: int
    has_master: bool
    has_claims: bool
    obstacle: str
    threat: str


def read_pool(collectors: Sequence[str], *, timeout: float, share: Sharing | None = None) -> PoolReading:
    """Reads from the first collector that answers. No collectors means those of this machine's HTCondor config.

    With `share`, the queues are left to that function.
    """
    reading, failures = _from_first(collectors, timeout, partial(_read_from, timeout=timeout, share=share))
    return (
        replace(reading, failures=(*failures, *reading.failures)) if reading else PoolReading(failures=tuple(failures))
    )


def read_queues(schedds: Sequence[tuple[str, str]], *, timeout: float) -> list[AdTable | str]:
    """Takes each schedd's address and version. Returns its jobs, or the end of a sentence on why it gave none."""
    answers = _ask([("jobs", *schedd) for schedd in schedds], timeout, PARALLEL_READS)
    return [answer if isinstance(answer, AdTable) else str(answer) for answer in answers]


def read_slots(
    collectors: Sequence[str], attributes: Sequence[str], *, timeout: float
) -> tuple[AdTable, list[Failure]]:
    """Some attributes of each slot that is not dynamic. Failures are returned only when no collector answered."""
    return _ask_first(collectors, ("slot_attributes", *attributes), timeout)


def read_history(
    addresses: Mapping[str, str], since: int, nodes: Sequence[str], attributes: Sequence[str], *, timeout: float
) -> dict[str, AdTable]:
    """Returns jobs that have completed since then, on these nodes and on others, by each schedd that tells."""
    calls = [("history", address, str(since), ",".join(nodes), *attributes) for address in addresses.values()]
    answers = zip(addresses, _ask(calls, timeout, PARALLEL_RECONFIGS), strict=True)
    return {name: answer for name, answer in answers if isinstance(answer, AdTable)}


def read_settings(addresses: Mapping[str, str], names: Sequence[str], *, timeout: float) -> dict[str, dict[str, str]]:
    """Some config values of each daemon that will tell them, by the daemon's name."""
    answers = _ask([("settings", address, *names) for address in addresses.values()], timeout, PARALLEL_READS)
    return {
        daemon: {name: answer.strings(name)[0] for name in names}
        for daemon, answer in zip(addresses, answers, strict=True)
        if isinstance(answer, AdTable)
    }


def read_knobs(requests: Sequence[tuple[str, str, str]], *, timeout: float) -> list[dict[str, str] | str]:
    """Returns each daemon's settings by upper-case name, or the end of a sentence on why it gave none.

    A request has an address, a pattern for the settings whose values are wanted, and one for those whose names are.
    """
    return [
        dict(zip(answer.strings("Name"), answer.strings("Value"), strict=True))
        if isinstance(answer, AdTable)
        else str(answer)
        for answer in _ask([("knobs", *request) for request in requests], timeout, PARALLEL_READS)
    ]


def try_permission(addresses: Sequence[str], level: str, *, timeout: float) -> list[str]:
    """Returns, for each daemon, "" or the end of a sentence on why it does not grant that level. Sends no command."""
    answers = _ask([("permission", address, level) for address in addresses], timeout, PARALLEL_RECONFIGS)
    return ["" if isinstance(answer, AdTable) else str(answer) for answer in answers]


def read_daemons(collectors: Sequence[str], role: Role, *, timeout: float) -> tuple[AdTable, list[Failure]]:
    """The ads of the schedds or negotiators. Failures are returned only when no collector answered."""
    return _ask_first(collectors, ("ads", role), timeout)


def _ask_first(collectors: Sequence[str], call: _Call, timeout: float) -> tuple[AdTable, list[Failure]]:
    tables, failures = _from_first(collectors, timeout, lambda one: _ask_all([(call[0], one, *call[1:])], timeout))
    return (tables[0], []) if tables else (NO_ADS, failures)


def reconfigure(collectors: Sequence[str], *, machines: Sequence[str], timeout: float) -> list[Failure]:
    """Sends Reconfig to the masters of `machines`. Collector failures are returned only when none answered."""
    if not machines:
        return []
    masters, failures = _ask_first(collectors, ("locations", "master"), timeout)
    return failures or _reconfigure_hosts(machines, masters, timeout)


def find_startds(
    collectors: Sequence[str], names: Sequence[str], *, timeout: float
) -> tuple[dict[str, Startd], list[Failure]]:
    """Those of the named startds that the pool lists. Failures are returned only when no collector answered."""

    def read(collector: str) -> list[AdTable]:
        return _ask_all(
            [("startds", collector), ("locations", collector, "master"), ("ads", collector, "schedd")], timeout
        )

    tables, failures = _from_first(collectors, timeout, read)
    if not tables:
        return {}, failures
    slots, masters, schedds = tables
    obstacles = _restart_obstacles(slots, schedds, timeout)
    claimed = set(map(_startd_of, slots.strings("Name")[np.isin(slots.strings("State"), _CLAIM_STATES)]))
    with_master = {machine.lower() for machine in masters.strings("Machine")}
    started = np.nan_to_num(slots.numbers("DaemonStartTime"), posinf=0, neginf=0)
    # A startd's newest ad comes last, and wins over any that an earlier run of it left behind.
    rows = {_startd_of(slots.strings("Name")[row]): row for row in np.argsort(started).tolist()}
    return {
        name: Startd(
            address=slots.strings("MyAddress")[row],
            started=int(started[row]),
            has_master=slots.strings("Machine")[row].lower() in with_master,
            has_claims=name in claimed,
            obstacle=obstacles.get(name, ""),
            threat=obstacles.get("", ""),
        )
        for name in names
        if (row := rows.get(name)) is not None
    }, []


def restart_peacefully(addresses: Mapping[str, str], *, timeout: float) -> list[Failure]:
    """Restarts startds, given by name, once their jobs have ended. Leave out any that has an obstacle or no master."""
    answers = _ask([("restart_startd", address) for address in addresses.values()], timeout, PARALLEL_RECONFIGS)
    return [
        Failure("node", name, f"The startd of {name} {answer}")
        for name, answer in zip(addresses, answers, strict=True)
        if isinstance(answer, _Unanswered)
    ]


def read_ceilings(address: str, *, timeout: float) -> dict[str, int] | str:
    """Returns a negotiator's ceilings by submitter, or why it did not answer, as the end of a sentence."""
    [answer] = _ask([("ceilings", address)], timeout, 1)
    if isinstance(answer, _Unanswered):
        return str(answer)
    return dict(zip(answer.strings("Name").tolist(), map(int, answer.numbers("Ceiling")), strict=True))


def set_ceilings(address: str, cores: Mapping[str, int], *, timeout: float) -> str:
    """Returns "", or why the negotiator did not take one of them."""
    answers = _ask([("set_ceiling", address, name, str(most)) for name, most in cores.items()], timeout, PARALLEL_READS)
    return next((str(answer) for answer in answers if isinstance(answer, _Unanswered)), "")


def vacate(slots: Sequence[tuple[str, str, bool]], *, timeout: float) -> list[str]:
    """Takes each slot's address and name, and whether to kill its job at once. Returns "" or a cause for each."""
    calls = [("vacate", address, name, "Fast" if is_fast else "Graceful") for address, name, is_fast in slots]
    return [
        str(answer) if isinstance(answer, _Unanswered) else "" for answer in _ask(calls, timeout, PARALLEL_RECONFIGS)
    ]


def schedd_addresses(schedds: AdTable) -> dict[str, str]:
    """By name, in order."""
    return dict(sorted(zip(schedds.strings("Name"), schedds.strings("MyAddress"), strict=True)))


class _Unanswered(Exception):
    """Why a call gave no table, as the end of a sentence about the daemon."""


def _from_first(collectors: Sequence[str], timeout: float, read: Callable[[str], T]) -> tuple[T | None, list[Failure]]:
    """Returns what the first collector that answers gives, and the failures of those before it."""
    failures, named = [], [collector.strip() for collector in collectors if collector.strip()]
    try:
        named = named or _ask_all([("configured_collectors",)], timeout)[0].strings("Name").tolist()
    except _Unanswered as cause:
        failures.append(Failure("collector", "", f"No collector is named, and this machine's HTCondor config {cause}"))
    for collector in named:
        try:
            return read(collector), failures
        except _Unanswered as cause:
            failures.append(Failure("collector", collector, f"Collector {collector} {cause}"))
    return None, failures


def _read_from(collector: str, timeout: float, share: Sharing | None) -> PoolReading:
    directory: list[_Call] = [("ads", collector, kind) for kind in ("schedd", "negotiator", "accounting")]
    calls = [*directory, ("own_ad", collector), ("clock", collector), ("slots", collector)]
    if share:
        schedds, negotiators, accounting, itself, clock = _ask_all(calls[:-1], timeout)
        finish = share(schedds)
        [slots] = _ask_all(calls[-1:], timeout)
        queues: Sequence[AdTable | _Unanswered | str] = finish()
    else:
        answers = _ask(calls, timeout, PARALLEL_READS, queues=True)
        schedds, negotiators, accounting, itself, clock, slots = _tables(answers[: len(calls)])
        queues = answers[len(calls) :]
    failures, jobs = [], []
    for name, queue in zip(schedd_addresses(schedds), queues, strict=True):
        if not isinstance(queue, AdTable):
            failures.append(Failure("schedd", name, f"Schedd {name} {queue}"))
        else:
            origin = Column(SCHEDD_COLUMN, [ABSENT, quote(name)], np.ones(len(queue), np.int32))
            jobs.append(queue.with_columns([origin]))
    # A collector's ad for itself has no DaemonStartTime. This is right to a second or two.
    started = itself.numbers("MonitorSelfTime") - itself.numbers("MonitorSelfAge")
    return PoolReading(
        slots=slots,
        jobs=AdTable.concatenate(jobs),
        schedds=schedds,
        negotiators=negotiators,
        accounting=accounting,
        collector=collector,
        collector_started=next((int(time) for time in started if time > 0), None),
        clock_gap=int(clock.numbers("Ahead")[0]) if len(clock) else None,
        failures=tuple(failures),
    )


def _reconfigure_hosts(hosts: Sequence[str], masters: AdTable, timeout: float) -> list[Failure]:
    addresses = defaultdict(list)
    for machine, address in zip(masters.strings("Machine"), masters.strings("MyAddress"), strict=True):
        addresses[machine.lower()].append(address)
    names = {host.lower(): host for host in hosts}
    failures = [
        Failure("node", name, f"Node {name} has no master ad in the collector. Run condor_reconfig on it.")
        for key, name in names.items()
        if key not in addresses
    ]
    targets = [(name, address) for key, name in names.items() for address in addresses[key]]
    answers = _ask([("reconfig", address) for _, address in targets], timeout, PARALLEL_RECONFIGS)
    for (name, _), answer in zip(targets, answers, strict=True):
        if isinstance(answer, _Unanswered):
            failures.append(Failure("node", name, f"Node {name} {answer}"))
    return failures


def _startd_of(slot_name: str) -> str:
    return slot_name.split("@", 1)[-1]


def _restart_obstacles(slots: AdTable, schedds: AdTable, timeout: float) -> dict[str, str]:
    """By startd, and under "" for idle jobs.

    Even a peaceful shutdown evicts a job that limits its own retirement, which only its schedd shows.
    """
    addresses = schedd_addresses(schedds)
    answers = _ask([("jobs_waiving_retirement", address) for address in addresses.values()], timeout, PARALLEL_READS)
    queues = {name: queue for name, queue in zip(addresses, answers, strict=True) if isinstance(queue, AdTable)}
    obstacles = {}
    for slot, job in zip(slots.strings("Name"), slots.strings("GlobalJobId"), strict=True):
        if job and (schedd := job.rsplit("#", 2)[0]) not in queues:
            obstacles[_startd_of(slot)] = (
                f"It runs a job of schedd {schedd}, which could not be asked whether the job would survive."
            )
    for schedd, queue in queues.items():
        for slot, job in zip(queue.strings("RemoteHost"), queue.strings("GlobalJobId"), strict=True):
            obstacles[_startd_of(slot)] = (
                f"Job {job.removeprefix(f'{schedd}#').partition('#')[0]} of {schedd} sets nice_user or "
                "max_job_retirement_time, so even a peaceful restart could evict it."
            )
    return obstacles


def _ask_all(calls: Sequence[_Call], timeout: float) -> list[AdTable]:
    return _tables(_ask(calls, timeout, PARALLEL_READS))


def _tables(answers: Sequence[AdTable | _Unanswered]) -> list[AdTable]:
    tables = []
    for answer in answers:
        if isinstance(answer, _Unanswered):
            raise answer
        tables.append(answer)
    return tables


def _ask(calls: Sequence[_Call], timeout: float, parallel: int, *, queues: bool = False) -> list[AdTable | _Unanswered]:
    """With `queues`, the first call lists schedds, and the jobs of each follow the other answers."""
    if timeout <= 0:
        raise ValueError(f"The timeout must be more than 0 seconds, not {timeout:g}.")
    if not calls:
        return []
    rounds = math.ceil(len(calls) / parallel) + (_QUEUE_ROUNDS if queues else 0)
    request = {"calls": calls, "timeout": timeout, "parallel": parallel, "queues": queues}
    with tempfile.TemporaryDirectory(prefix="poolpolicy-") as folder:
        process = run_module(
            "poolpolicy.core.condor.daemons.process",
            stdin=json.dumps(request | {"folder": folder}),
            environment=os.environ,
            timeout=timeout * rounds + _STARTUP_SECONDS,
        )
        detail = " ".join(process.stderr.split())[-300:] or f"exit status {process.returncode}"
        answers = [_answer(Path(folder, str(number)), detail) for number in range(len(calls))]
        if queues and isinstance(schedds := answers[0], AdTable):
            numbers = range(len(calls), len(calls) + len(schedd_addresses(schedds)))
            answers += [_answer(Path(folder, str(number)), detail) for number in numbers]
        return answers


def _answer(stem: Path, crash: str) -> AdTable | _Unanswered:
    if (table := stem.with_suffix(".table")).exists():
        return AdTable.from_bytes(table.read_bytes())
    if (failure := stem.with_suffix(".failure")).exists():
        return _Unanswered(failure.read_text(encoding="utf-8"))
    return _Unanswered(f"could not be read, because the HTCondor bindings stopped: {crash}")
