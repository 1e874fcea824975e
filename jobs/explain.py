"""The `explain` command: the analysis of two dumps, as a table for people or as JSON. No Django."""

import json
import re
import shutil
import statistics
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import numpy as np

from jobs.analysis import Analysis, analyse
from jobs.capacity.figures import Capacity, Cores
from jobs.matching.queue import Queue
from jobs.matching.supply import Supply
from jobs.why_idle.negotiation import Negotiation
from poolpolicy.core.beside import side_by_side
from poolpolicy.core.condor.ads.daemon_dumps import read_accounting, read_schedds
from poolpolicy.core.condor.ads.dumps import read_dump
from poolpolicy.core.condor.ads.pool_tables import NO_ADS, PoolTables
from poolpolicy.core.condor.ads.table import AdTable, Column
from poolpolicy.core.condor.classads.literals import number_of
from poolpolicy.core.condor.schedds import with_user_limits
from poolpolicy.core.environment import read_environment
from poolpolicy.core.units import count, listed
from sites.nodes.slots import Slots

_OF_EVERY_SLOT = ("Requirements", "Cpus", "Memory")
_LAST_EPOCH = 10**10
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def explain(
    *,
    slots_file: Path,
    jobs_file: Path,
    accounting_file: Path | None = None,
    schedds_file: Path | None = None,
    now: int | None,
    as_json: bool,
) -> None:
    _progress("Reading the ads")
    try:
        columns, jobs = side_by_side(partial(_columns_of_slots, slots_file), partial(read_dump, jobs_file, "jobs"))
    finally:
        _progress("")
    slots = AdTable(*columns)
    accounting = read_accounting(accounting_file) if accounting_file else NO_ADS
    schedds, users = read_schedds(schedds_file) if schedds_file else (NO_ADS, NO_ADS)
    if not len(slots):
        print(f"{slots_file} is empty. If the pool does have slots, dump them again.", file=sys.stderr)
    if now is None:
        now = time_of_dump(slots, jobs) or int(time.time())
    pool = PoolTables(slots, with_user_limits(jobs, users), schedds, accounting=accounting)
    not_given = [name for name, file in (("accounting", accounting_file), ("schedds", schedds_file)) if not file]
    queue = Queue(pool.jobs, own_schedds=read_environment().own_schedds)
    analysis = analyse(queue, _supply(slots, now), Negotiation(pool, not_given=not_given), _progress, side_by_side)[0]
    _progress("")
    as_of = datetime.fromtimestamp(now, UTC)
    lines = _json(analysis, as_of) if as_json else (_CONTROL.sub(" ", line) for line in _table(analysis, as_of))
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _columns_of_slots(file: Path) -> tuple[int, dict[str, Column]]:
    table = read_dump(file, "slots")
    return len(table), dict(table.columns)


def _progress(step: str) -> None:
    """Each step replaces the last on a terminal."""
    if sys.stderr.isatty():
        print(f"\r\033[K{step}{'…' * bool(step)}", end="", file=sys.stderr, flush=True)


def _supply(slots: AdTable, now: int) -> Supply:
    """A slot that lacks what every startd advertises comes from a dump of some attributes, and tells us nothing."""
    lacking = {name: rows for name in _OF_EVERY_SLOT if (rows := ~slots.has(name)).any()}
    if not lacking:
        return Supply(Slots(slots), now)
    is_partial = np.logical_or.reduce(list(lacking.values()))
    left_out = (
        f"The dump lacks {listed(list(lacking))} for {is_partial.sum():,} of {count(len(slots), 'slot')}, so nothing "
        "can be said of those. Dump whole ads, with `condor_status -long`."
    )
    return Supply(Slots(slots.where(~is_partial)), now, left_out=left_out)


def time_of_dump(*tables: AdTable) -> int | None:
    def moments(*clocks: str) -> list[int]:
        times = (number_of(text) for table in tables for name in clocks for text in table.column(name).texts)
        return [int(moment) for moment in times if 0 < moment < _LAST_EPOCH]

    if central := moments("ServerTime", "LastHeardFrom"):
        return max(central)
    # Each node has a clock of its own, and any of them may be wrong.
    return statistics.median_high(own) if (own := moments("MyCurrentTime")) else None


def _json(analysis: Analysis, as_of: datetime) -> Iterator[str]:
    """One job to a line, so that a large queue is never in memory as text."""
    capacity = asdict(analysis.capacity()) | {
        "as_of": f"{as_of:%Y-%m-%dT%H:%M:%SZ}",
        "complete": not analysis.supply.left_out,
    }
    queue, last, quoted = analysis.queue, len(analysis) - 1, cache(json.dumps)
    answers = [
        json.dumps({name: getattr(found, name) for name in ("free_slots", "verdict", "reason", "message")})[1:-1]
        for found in analysis.outcomes
    ]
    yield '{"jobs": ['
    for row, (schedd, owner, person, outcome) in enumerate(
        zip(queue.schedd, queue.owner, queue.person, analysis.outcome_of.tolist(), strict=True)
    ):
        identity = f'"job_id": "{queue.job_id(row)}", "schedd": {quoted(schedd)}, "owner": {quoted(owner)}'
        yield f'{{{identity}, {answers[outcome]}, "person": {quoted(person)}}}{"," * (row < last)}'
    yield f'], "capacity": {json.dumps(capacity)}}}'


def _table(analysis: Analysis, as_of: datetime) -> Iterator[str]:
    slots = count(len(analysis.supply.slots), "slot")
    yield f"{count(len(analysis), 'idle or held job')} and {slots}, at {as_of:%Y-%m-%d %H:%M:%S} UTC"
    yield from filter(None, [analysis.supply.left_out])
    if len(analysis):
        yield ""
        yield from _queue_table(analysis)
    yield ""
    yield from _capacity_table(analysis.capacity())


def _queue_table(analysis: Analysis) -> Iterator[str]:
    groups = analysis.groups()
    rows = [(f"{group.jobs:,}", group.outcome.verdict, group.outcome.headline) for group in groups]
    heading, *lines = _aligned([("JOBS", "VERDICT", "CAUSE"), *rows], "><<")
    indent = " " * heading.index("CAUSE")
    width = max(shutil.get_terminal_size((120, 0)).columns, len(indent) + 40)
    yield heading
    for line, group in zip(lines, groups, strict=True):
        example = analysis.job(group.example)
        users = listed([f"{user} ({jobs:,})" for user, jobs in group.users], most=4)
        yield line
        for detail in (f"Users: {users}", f"Job {example.job_id}: {example.message}"):
            yield from textwrap.wrap(
                detail, width, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
            )


def _capacity_table(capacity: Capacity) -> Iterator[str]:
    def row(name: str, cores: Cores) -> tuple[str, ...]:
        stranded = ", ".join(f"{amount:,} {cause}" for cause, amount in cores.stranded.items() if amount)
        return name, f"{cores.idle_cores:,}", f"{cores.fitting_cores:,}", f"{cores.usable_cores:,}", stranded

    sites = [row(site.name or "(no site)", site) for site in capacity.sites if site.idle_cores]
    heading = ("SITE", "IDLE CORES", "FITTING", "USABLE", "STRANDED")
    yield from _aligned([heading, *sites, row("Whole pool", capacity)], "<>>><")
    yield ""
    yield f"Left without a slot once the usable cores are filled: {count(capacity.unplaced_jobs, 'job')}"
    others = {
        "Held back by a quota or limit": capacity.limited_jobs,
        "Yet to be made by a job factory": capacity.unmaterialized_jobs,
    }
    yield from (f"{title}: {count(jobs, 'job')}" for title, jobs in others.items() if jobs)


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]
