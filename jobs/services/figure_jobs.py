"""The jobs behind a figure of the Capacity page."""

from dataclasses import replace

from jobs.analysis import Analysis
from jobs.services.results import Results
from jobs.services.selection import selection

FIGURES = ("unplaced", "limited", "unknown")
# The filters that say which figure it is, and of which placement.
OF_A_FIGURE = ("counted", "pilots_of", "job_constraint", "on_site", "node_class", "slot_constraint")


def jobs_of_figure(
    latest: Results, *, counted: str = "", pilots_of: str = "", on_site: str = "", **part_of_pool: str
) -> Analysis:
    """Returns the analysis with only those jobs visible."""
    chosen = selection(latest, site=on_site, **part_of_pool)
    jobs = chosen.counted(counted) if counted else chosen.jobs
    if pilots_of:
        jobs = chosen.calling_for(pilots_of, latest.matches) & (True if jobs is None else jobs)
    return replace(latest.analysis, visible=jobs)
