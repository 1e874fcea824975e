"""Capacity for a part of the queue and a part of the pool."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from django.core.exceptions import ValidationError

from jobs.analysis import Analysis
from jobs.capacity.demand import Demand, demand_of, pilots_taking
from jobs.capacity.factories import Factories
from jobs.capacity.figures import Capacity
from jobs.capacity.placement import Placement
from jobs.matching.matches import Matches
from jobs.matching.renewal import DIE, RETIRE, TIME_TO_LIVE
from jobs.services.results import Results
from jobs.why_idle.outcome import Verdict
from poolpolicy.core.condor.ads.table import AdTable, Mask
from poolpolicy.core.condor.classads.syntax import ExpressionError
from poolpolicy.core.condor.matching.evaluation import select
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.memo import kept_with_first_argument


@dataclass(frozen=True, eq=False)
class Selection:
    """The jobs are placed as if no others existed, on these slots alone. None is all."""

    analysis: Analysis
    jobs: Mask | None
    slots: Mask | None
    factories: Mask | None
    slot_constraint: str
    unknown_site: bool

    @cached_property
    def placement(self) -> Placement:
        return self.analysis.placement_of(self.jobs, self.slots)

    @cached_property
    def shapes(self) -> np.ndarray:
        """The shape of each job that takes part, oldest first."""
        return self.analysis.outcome_of[self.analysis.queue.is_demand & (True if self.jobs is None else self.jobs)]

    @cached_property
    def capacity(self) -> Capacity:
        figures = self.analysis.capacity_of(self.placement, self.jobs, self.slots, self.factories)
        return replace(figures, unknown_site=self.unknown_site)

    def counted(self, figure: str) -> Mask:
        """Returns the jobs behind the figure of "unplaced", "limited" or "unknown" jobs."""
        queue, chosen = self.analysis.queue, True if self.jobs is None else self.jobs
        if figure == "unknown":
            return self.analysis.where(lambda found: found.verdict == Verdict.UNKNOWN) & queue.is_own & chosen
        jobs = np.zeros(len(queue), bool)
        jobs[queue.is_demand & chosen] = self.placement.limited if figure == "limited" else self.placement.unplaced
        return jobs

    @kept_with_first_argument(1)
    def demand(self, matches: Matches) -> Demand:
        return demand_of(self.analysis, self._pilots_taking(matches), self.shapes, self.placement)

    def calling_for(self, site: str, matches: Matches) -> Mask:
        """Returns the unplaced jobs that a new pilot of that site would take."""
        positions = self.analysis.supply.sites.get(self.analysis.supply.slots.site_called(site), 0)
        shapes = [shape for shape, pilots in self._pilots_taking(matches).items() if pilots & positions]
        return self.counted("unplaced") & np.isin(self.analysis.outcome_of, shapes)

    @kept_with_first_argument(1)
    def _pilots_taking(self, matches: Matches) -> dict[int, int]:
        waiting = self.placement.unplaced | (self.placement.unplaced_behind > 0)
        return pilots_taking(self.analysis, matches, self.shapes[waiting], self.slots)

    @cached_property
    def usable_constraint(self) -> str:
        """For `condor_status -constraint`: free glideins with room and time for the smallest and shortest job."""
        analysis = self.analysis
        memory, seconds = 0.0, 0.0
        if len(self.shapes):
            memory = analysis.fit.requests[self.shapes, analysis.supply.resources.index("memory")].min()
            seconds = analysis.fit.runtimes[self.shapes].min()
        clauses = [
            'State == "Unclaimed" && Cpus >= 1 && Offline =!= true && BackfillSlot =!= true',
            f"Memory >= {max(np.ceil(memory), 1):.0f}",
            f"(isUndefined({RETIRE}) || {RETIRE} > time())",
            f"(isUndefined({DIE}) || {DIE} - time() >= {seconds:.0f})",
            f"(isUndefined({TIME_TO_LIVE}) || {TIME_TO_LIVE} >= {seconds:.0f})",
        ]
        return " && ".join(clauses + [f"({self.slot_constraint})"] * bool(self.slot_constraint))


@kept_with_first_argument(32)
def selection(
    results: Results, *, site: str = "", node_class: str = "", slot_constraint: str = "", job_constraint: str = ""
) -> Selection:
    analysis, now = results.analysis, results.pool.now
    slots = _selected(analysis.supply.slots.ads, now, slot_constraint, "slot_constraint")
    pool, is_unknown = analysis.supply.slots, False
    if site:
        site = pool.site_called(site)
        slots = (pool.site == site) & (True if slots is None else slots)
        is_unknown = site not in pool.by_site and all(known.name != site for known in pool.directory.sites)
    if node_class:
        slots = pool.in_class(node_class) & (True if slots is None else slots)
    jobs, factories = (
        _selected(ads, now, job_constraint, "job_constraint")
        for ads in (analysis.queue.ads, Factories.of(analysis.queue).ads)
    )
    return Selection(analysis, jobs, slots, factories, slot_constraint, is_unknown)


def _selected(ads: AdTable, now: int, constraint: str, field: str) -> Mask | None:
    try:
        return select(Side(ads, now), constraint) if constraint else None
    except ExpressionError as error:
        raise ValidationError({field: f"{error}."}) from None
