"""The jobs behind a figure of the Capacity page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jobs.analysis import Analysis
from jobs.services.results import Results
from jobs.services.selection import selection

FIGURES = ("unplaced", "limited", "unknown")
# The filters that say which figure it is, and of which placement.
_OF_SLOTS = ("on_site", "node_class", "slot_constraint")
OF_A_FIGURE = ("counted", "pilots_of", "job_constraint", *_OF_SLOTS)


def without_effect(filters: Mapping[str, Any]) -> list[str]:
    """Returns the filters that choose the slots of a placement, when no figure of that placement is asked for."""
    if filters.get("counted") or filters.get("pilots_of"):
        return []
    return [name for name in _OF_SLOTS if filters.get(name)]


def jobs_of_figure(
    latest: Results, *, counted: str = "", pilots_of: str = "", on_site: str = "", **part_of_pool: str
) -> Analysis:
    """Returns the analysis with only those jobs visible."""
    chosen = selection(latest, site=on_site, **part_of_pool)
    jobs = chosen.counted(counted) if counted else chosen.jobs
    if pilots_of:
        jobs = chosen.calling_for(pilots_of, latest.matches) & (True if jobs is None else jobs)
    return replace(latest.analysis, visible=jobs)
