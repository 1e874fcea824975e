"""The analysis of a whole queue against a whole pool: match, judge, fit, place. `analyse` is where to start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from jobs.capacity.factories import Factories
from jobs.capacity.figures import Capacity, capacity_of
from jobs.capacity.fit import Fit
from jobs.capacity.placement import Placement, place
from jobs.matching.matches import Matches, match_queue
from jobs.matching.queue import Queue
from jobs.matching.supply import Supply
from jobs.why_idle.charges import Charges
from jobs.why_idle.negotiation import Negotiation
from jobs.why_idle.outcome import Job, Outcome, Reason, Verdict
from jobs.why_idle.whole_queue import judge_queue
from poolpolicy.core.beside import in_turn
from poolpolicy.core.condor.ads.table import Mask, Rows
from poolpolicy.core.condor.matching.side import members
from poolpolicy.core.condor.matching.stored_sets import NumberOf
from poolpolicy.core.memo import kept_with_first_argument
from poolpolicy.core.units import count


@dataclass(frozen=True)
class Group:
    """Jobs that are idle for the same cause. `example` is the row of the oldest."""

    outcome: Outcome
    jobs: int
    users: list[tuple[str, int]]
    example: int


@dataclass(frozen=True, eq=False)
class Analysis:
    """The first outcomes are those of the shapes, so a job that needs a slot has its shape as its outcome."""

    queue: Queue
    supply: Supply
    outcomes: list[Outcome]
    outcome_of: Rows
    fit: Fit
    placement: Placement
    # The only jobs that `select` returns. None is all.
    visible: Mask | None = None

    def __len__(self) -> int:
        return len(self.queue)

    def outcome(self, row: int) -> Outcome:
        return self.outcomes[self.outcome_of[row]]

    def job(self, row: int) -> Job:
        queue, found = self.queue, self.outcome(row)
        identity = (queue.job_id(row), queue.schedd[row], queue.owner[row])
        return Job(*identity, found.free_slots, found.verdict, found.reason, found.message, queue.person[row])

    def select(
        self, *, owner: str = "", schedd: str = "", verdict: str = "", site: str = "", job_id: str = "", cause: str = ""
    ) -> Rows:
        """Returns the jobs that fit. `site` keeps those that could run there, and `cause` is a headline."""
        site = site and self.supply.slots.site_called(site)
        wanted = np.ones(len(self), bool)
        if verdict:
            wanted &= np.array([verdict == each for each in Verdict])[self._verdict_of]
        if cause:
            wanted &= self.where(lambda found: found.headline == cause)
        if site:
            wanted &= self.where(lambda found: site in found.sites)
        if self.visible is not None:
            wanted &= self.visible
        if owner:
            wanted &= self.queue.owned_by(owner)
        if schedd:
            wanted &= self.queue.schedd == schedd
        if job_id:
            wanted &= self.queue.with_id(job_id)
        return np.flatnonzero(wanted)

    def ranks_by(self, field: str) -> Rows:
        """Each job's place when the outcomes are sorted by one of their fields."""
        return np.unique([getattr(found, field) for found in self.outcomes], return_inverse=True)[1][self.outcome_of]

    def where(self, test: Any) -> Mask:
        return np.fromiter(map(test, self.outcomes), bool, len(self.outcomes))[self.outcome_of]

    def groups(self, rows: Rows | None = None) -> list[Group]:
        """Returns jobs grouped by outcome: the worst verdicts first, and within each the largest group first."""
        rows = np.arange(len(self)) if rows is None else rows
        groups = []
        for part in members(self._group_of[rows]):
            users = Counter(self.queue.person[rows[part]].tolist()).most_common()
            groups.append(Group(self.outcome(rows[part[0]]), len(part), users, int(rows[part[0]])))
        return sorted(groups, key=lambda group: (list(Verdict).index(group.outcome.verdict), -group.jobs))

    def verdict_counts(self, rows: Rows | None = None) -> dict[str, int]:
        places = self._verdict_of if rows is None else self._verdict_of[rows]
        return dict(zip(Verdict, np.bincount(places, minlength=len(Verdict)).tolist(), strict=True))

    def placement_of(self, jobs: Mask | None = None, slots: Mask | None = None) -> Placement:
        """As if only these jobs of the queue, and these of the pool's slots, existed."""
        if jobs is None and slots is None:
            return self.placement
        rows = self.queue.is_demand if jobs is None else self.queue.is_demand & jobs
        free = np.ones(self.supply.free_count, bool) if slots is None else slots[self.supply.free_rows]
        return place(self.fit, self.supply, self.outcome_of[rows], Factories.of(self.queue).behind[rows], free)

    @kept_with_first_argument(1)
    def capacity(self) -> Capacity:
        return self.capacity_of(self.placement)

    def capacity_of(
        self, placement: Placement, jobs: Mask | None = None, slots: Mask | None = None, factories: Mask | None = None
    ) -> Capacity:
        """Returns the figures of a placement in which these took part. None is all."""
        unknown = self.where(lambda found: found.verdict == Verdict.UNKNOWN) & self.queue.is_own
        remaining = Factories.of(self.queue).remaining
        return capacity_of(
            placement,
            self.supply,
            slots,
            unknown_jobs=int(unknown.sum(where=True if jobs is None else jobs)),
            unmaterialized_jobs=int(remaining.sum(where=True if factories is None else factories)),
        )

    def as_data(self, number_of: NumberOf) -> dict[str, Any]:
        return {
            "outcomes": [tuple(vars(outcome).values()) for outcome in self.outcomes],
            "outcome_of": self.outcome_of.tolist(),
            "fit": self.fit.as_data(number_of),
            "placement": [array.tolist() for array in astuple(self.placement)],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any], sets: Sequence[int], queue: Queue, supply: Supply) -> Analysis:
        outcomes = [
            Outcome(Verdict(verdict), Reason(reason), headline, message, free_slots, tuple(sites))
            for verdict, reason, headline, message, free_slots, sites in data["outcomes"]
        ]
        types = (np.float64, np.float64, np.float64, np.intp, np.intp, bool, bool, np.intp)
        placement = Placement(*(np.array(values, kind) for values, kind in zip(data["placement"], types, strict=True)))
        return cls(
            queue,
            supply,
            outcomes,
            np.array(data["outcome_of"], np.intp),
            Fit.from_data(data["fit"], sets, queue.ads, supply),
            placement,
        )

    @cached_property
    def _verdict_of(self) -> Rows:
        """The place in Verdict of each job's verdict."""
        places = {verdict: place for place, verdict in enumerate(Verdict)}
        return np.array([places[found.verdict] for found in self.outcomes], np.intp)[self.outcome_of]

    @cached_property
    def _group_of(self) -> Rows:
        keys: dict[tuple[str, str], int] = {}
        groups = [keys.setdefault((found.verdict, found.headline), len(keys)) for found in self.outcomes]
        return np.array(groups, np.intp)[self.outcome_of]


def analyse(
    queue: Queue,
    supply: Supply,
    negotiation: Negotiation,
    progress: Callable[[str], object] = str,
    both: Callable[..., Any] = in_turn,
) -> tuple[Analysis, Matches]:
    """Matches, and then judges and places. Those two read only the matches, so `both` may run them side by side."""
    progress(f"Matching {count(len(queue), 'job')} with {count(len(supply.slots), 'slot')}")
    matches, shape_of = match_queue(queue, supply)
    charges = Charges.of(matches.shapes.ads, negotiation, supply.now)

    def fit_and_place() -> tuple[Fit, Placement]:
        fit, behind = Fit.of(matches, charges), Factories.of(queue).behind[queue.is_demand]
        shapes = shape_of[queue.is_own[queue.needs_slot]]
        return fit, place(fit, supply, shapes, behind, np.ones(supply.free_count, bool))

    progress(f"Explaining and placing {count(len(matches.shapes), 'kind')} of job")
    judged, placed = both(partial(judge_queue, queue, matches, shape_of, negotiation, charges), fit_and_place)
    return Analysis(queue, supply, judged[0], judged[1], placed[0], placed[1]), matches
