"""Slots as they would be if they were empty and new, which tells a job that waits from one that can never run."""

import re

import numpy as np

from poolpolicy.core.condor.ads.table import ABSENT, AdTable, Column, Numbers, Rows
from sites.nodes.slots import PILOT_ATTRIBUTES
from sites.policy import stamps
from sites.rules.block import BAN_RULE, BLOCK_RULE

RETIRE, DIE, TIME_TO_LIVE = "GLIDEIN_ToRetire", "GLIDEIN_ToDie", "PYGLIDEIN_TIME_TO_LIVE"
HEALTH_CHECKS = "HealthExprs"
# What a slot says of its load and its owner once both have gone.
AT_REST = {
    **dict.fromkeys(["loadavg", "totalloadavg", "condorloadavg", "totalcondorloadavg"], "0.0"),
    **dict.fromkeys(["keyboardidle", "consoleidle"], "2147483647"),
    "cpuisbusy": "false",
    "cpubusytime": "0",
}

# For a pilot that does not say when it began. Too long a life can only turn "never" into "waiting".
_UNKNOWN_AGE = 365 * 24 * 3600
_WALLTIME = "GLIDEIN_Max_Walltime"
_STATE = re.compile(r"(?:slot[0-9_]+_)?state")
_ACTIVITY = re.compile(r"(?:slot[0-9_]+_)?activity")
_CLAIM = re.compile(
    r"(?:slot[0-9_]+_)?(?:remoteuser|remoteowner|jobid|globaljobid|jobstart)|draining|(?:memory|cpus)usage"
)
_BLOCK = re.compile(f"{BLOCK_RULE.attribute}|{BAN_RULE.attribute}".lower())


def renewed(ads: AdTable, rows: Rows, now: int) -> AdTable:
    """A copy of the table in which those rows are renewed."""
    columns = []
    for key in ads.columns:
        if key.startswith("totalslot") and (resource := key.removeprefix("totalslot")) in ads.columns:
            columns.append(_replaced(ads.columns[resource], rows, np.floor(ads.numbers(key))))
        for pattern, text in ((_STATE, '"Unclaimed"'), (_ACTIVITY, '"Idle"'), (_CLAIM, ABSENT), (_BLOCK, "true")):
            if pattern.fullmatch(key):
                columns.append(ads.columns[key].rewritten(rows, lambda old, new=text: old and new))  # type: ignore[misc]
    columns += [ads.column(name).rewritten(rows, lambda old, new=new: old and new) for name, new in AT_REST.items()]  # type: ignore[misc]
    columns.append(ads.column("Healthy").rewritten(rows[ads.has(HEALTH_CHECKS)[rows]], lambda old: old and "true"))
    # `condor_drain -start` puts another START in place of the node's own, which cannot be seen until the drain ends.
    draining = rows[ads.numbers("Draining")[rows] == 1]
    columns.append(ads.column("Start").rewritten(draining, lambda old: old and "true"))
    age = _age(ads, now)
    columns += [_replaced(ads.column(name), rows, ads.numbers(name) + age) for name in (RETIRE, DIE, TIME_TO_LIVE)]
    # Any other node only gets older, so a START that waits for it to warm up is no obstacle.
    pilots = rows[np.logical_or.reduce([ads.has(name)[rows] for name in (*PILOT_ATTRIBUTES, _WALLTIME)])]
    columns.append(ads.column("DaemonStartTime").rewritten(pilots, lambda old: old and str(now)))
    columns.append(ads.column("MonitorSelfAge").rewritten(pilots, lambda old: old and "0"))
    if "AvailableGPUs" in ads:
        columns.append(_all_gpus(ads, rows))
    columns.append(_reopened(ads, rows, draining))
    return ads.with_columns(column for column in columns if column.name in ads)


def moved_in_time(ads: AdTable, seconds: int) -> AdTable:
    """A copy in which each slot is as old, and has as much life left, that many seconds later."""
    rows, minutes = np.arange(len(ads)), ads.numbers("ClockMin") + seconds // 60
    moved = {name: ads.numbers(name) + seconds for name in (RETIRE, DIE, "DaemonStartTime", "MyCurrentTime")}
    moved |= {"ClockMin": minutes % 1440, "ClockDay": (ads.numbers("ClockDay") + minutes // 1440) % 7}
    return ads.with_columns(_replaced(ads.column(name), rows, values) for name, values in moved.items() if name in ads)


def _reopened(ads: AdTable, rows: Rows, draining: Rows) -> Column:
    """A startd advertises false for its Requirements while it drains or preempts, and no START while it shuts down."""
    closed = rows[ads.numbers("Requirements")[rows] == 0]
    closed = np.union1d(draining, closed[~ads.has("Start")[closed] | (ads.strings("State")[closed] != "Unclaimed")])
    parts = ["Start", "WithinResourceLimits", *filter(stamps.is_rule, ads.columns)]
    present = {name: ads.has(name) for name in parts}
    texts = [" && ".join(f"MY.{name}" for name in parts if present[name][row]) or "true" for row in closed.tolist()]
    return _with_texts(ads.column("Requirements"), closed, texts) if texts else ads.column("Requirements")


def _age(ads: AdTable, now: int) -> Numbers:
    age = now - ads.numbers("DaemonStartTime")
    age = np.where(age >= 0, age, now + ads.numbers(_WALLTIME) - ads.numbers(DIE))
    return np.where((age >= 0) & ~(ads.numbers(RETIRE) + age <= now), age, _UNKNOWN_AGE)


def _replaced(column: Column, rows: Rows, values: Numbers) -> Column:
    rows = rows[np.isfinite(values[rows])]
    return _with_texts(column, rows, [f"{value:.0f}" for value in values[rows].tolist()])


def _with_texts(column: Column, rows: Rows, texts: list[str]) -> Column:
    merged = column.map(str, object)
    merged[rows] = texts
    return Column.of(column.name, merged.tolist())


def _all_gpus(ads: AdTable, rows: Rows) -> Column:
    """Each GPU has a nested ad of its own, and AvailableGPUs lists those that are not taken."""
    devices: dict[int, list[str]] = {}
    for key in ads.columns:
        if key.startswith("gpus_") and (column := ads.columns[key]).texts[-1].startswith("["):
            for row in column.present().tolist():
                devices.setdefault(row, []).append(column.name)
    taken = ads.numbers("GPUs") < ads.numbers("TotalSlotGPUs")
    rows = rows[taken[rows] & np.isin(rows, list(devices))]
    return _with_texts(ads.column("AvailableGPUs"), rows, ["{" + ",".join(devices[row]) + "}" for row in rows.tolist()])
