"""Local and scheduler universe jobs. The schedd matches each against an ad of its own, which stands for a slot here."""

from __future__ import annotations

import re

import numpy as np

from jobs.matching.causes import tested_request
from jobs.matching.matches import Matches, match_queue
from jobs.matching.queue import SLOTLESS_UNIVERSES, Queue
from jobs.matching.supply import Supply
from jobs.why_idle.charges import Charges
from jobs.why_idle.figures import moment, quoted, safe_request
from jobs.why_idle.holdups import Holdups
from jobs.why_idle.negotiation import Negotiation
from jobs.why_idle.outcome import Outcome, Reason, Verdict
from jobs.why_idle.values import Values
from jobs.why_idle.words import capitalized
from poolpolicy.core.condor.ads.table import AdTable, Mask, Rows
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.matching.clauses import Refusal
from poolpolicy.core.units import count, listed
from sites.nodes.slots import Slots

SCHEDD_UNIVERSES = (7, 12)
# The ad that a schedd matches against has these, and the one that it sends to the collector may not.
_PERHAPS_UNSEEN = re.compile(
    r"arch|opsys\w*|memory|disk|cpus|hascontainer|hassif|name|machine|condor\w+|\w*domain|(total|max|num)\w+|jobs?\w+|\w*swap\w*"
)


def judge_schedd_jobs(queue: Queue, jobs: Mask, negotiation: Negotiation, now: int) -> tuple[list[Outcome], Rows]:
    """Returns the distinct outcomes of these jobs, and the index of each job's."""
    universes = [SLOTLESS_UNIVERSES[int(number)] for number in queue.numbers("JobUniverse")[jobs].tolist()]
    homes = list(zip(queue.schedd[jobs].tolist(), universes, strict=True))
    positions = {home: position for position, home in enumerate(dict.fromkeys(homes))}
    supply = Supply(Slots(AdTable.from_ads(_ad_of(*home, negotiation) for home in positions)), now)
    matches, shape_of = match_queue(queue, supply, jobs)
    judge = _Judge(matches, negotiation)
    firsts = np.unique(shape_of, return_index=True)[1].tolist()
    return [judge.outcome(shape, positions[homes[job]], *homes[job]) for shape, job in enumerate(firsts)], shape_of


def _ad_of(schedd: str, universe: str, negotiation: Negotiation) -> dict[str, str]:
    row, schedds = negotiation.schedd_rows.get(schedd), negotiation.pool.schedds
    if row is None:
        return {"Name": quote(schedd), "Requirements": "true"}
    start = f"Start{universe.title()}Universe"
    sizes = {name: schedds.text(f"Detected{name}", row) for name in ("Memory", "Cpus")}
    return sizes | schedds.ad(row) | {"Requirements": f"MY.{start}" if schedds.text(start, row) else "true"}


class _Judge:
    def __init__(self, matches: Matches, negotiation: Negotiation) -> None:
        self.matches, self.negotiation, self.jobs = matches, negotiation, matches.shapes.ads
        self.values = Values(matches.shapes, "schedd")
        self.holdups = Holdups(self.jobs, negotiation, Charges.of(self.jobs, negotiation, matches.supply.now))

    def outcome(self, shape: int, position: int, schedd: str, universe: str) -> Outcome:
        reason, start = Reason(f"{universe}_universe"), f"A {universe} universe job needs no slot"
        if found := self._refusal(shape, position, universe) or self._per_user(shape, schedd, universe):
            return Outcome(Verdict.NO_SLOT_NEEDED, reason, found[0], f"{start}, but {found[1]}")
        if holdup := self.holdups.known(shape):
            return Outcome(Verdict.NO_SLOT_NEEDED, *holdup[:2], f"{start}. {holdup[2]}")
        unseen = f" Without `--schedds`, nothing is known of START_{universe.upper()}_UNIVERSE, which may hold it back."
        message = f"{start}; its schedd starts it.{unseen * ('schedds' in self.negotiation.not_given)}"
        return Outcome(Verdict.NO_SLOT_NEEDED, reason, f"{universe.title()} universe", message)

    def _refusal(self, shape: int, position: int, universe: str) -> tuple[str, str] | None:
        def sure(refusals: list[Refusal]) -> list[Refusal]:
            return [r for r in refusals if (r.slots & ~r.unknown) >> position & 1 and self._is_seen(r, shape, position)]

        if not (refusals := sure(self.matches.matching.refusals(shape))):
            return None
        lasting = sure(self.matches.lasting_refusals(shape))
        refusal = min(lasting or refusals, key=lambda each: not each.of_job)
        text, knob = refusal.clause.text, f"START_{universe.upper()}_UNIVERSE"
        test = f"`{quoted(text)}`{self.values.of(text, refusal.of_job, shape, 1 << position)}"
        if not refusal.of_job:
            way_on = "It waits until that holds, or until an admin changes that setting."
            return f"Held back by {knob}", f"its schedd holds it back by {knob}, which needs {test}. {way_on}"
        if not lasting:
            deferred, now = self.matches.shapes.deferral_times[shape], self.matches.supply.now
            until = f"its `deferral_time`, {moment(deferred, now)}" if deferred > 0 else f"the time when {test}"
            return "Waits for its time", f"it waits for {until}."
        remedy = listed(list(dict.fromkeys(self._remedy(r.clause.text, position) for r in lasting if r.of_job)), most=8)
        cause = f"it will never start: the schedd tests its Requirements against itself, and does not meet {test}"
        return f"Its schedd does not meet {quoted(text)}", f"{cause}. {capitalized(remedy)}."

    def _remedy(self, clause: str, position: int) -> str:
        if not (resource := tested_request(clause)):
            return (
                "remove `deferral_time`"
                if "DeferralTime" in clause
                else f"correct or drop `{quoted(clause)}` in `requirements`"
            )
        most = self.matches.supply.amount(resource)[position]
        return f"lower `request_{resource}` to {safe_request(resource, most)}" if most else f"drop `request_{resource}`"

    def _is_seen(self, refusal: Refusal, shape: int, position: int) -> bool:
        names = self.matches.shapes.reach.of(refusal.clause.text)
        schedds = self.matches.supply.ads
        return bool(self.jobs.text("Requirements", shape) or not refusal.of_job) and not any(
            _PERHAPS_UNSEEN.fullmatch(name) and not schedds.text(name, position) and not self.jobs.text(name, shape)
            for name in names
        )

    def _per_user(self, shape: int, schedd: str, universe: str) -> tuple[str, str] | None:
        if universe != "scheduler" or (row := self.negotiation.schedd_rows.get(schedd)) is None:
            return None
        user = self.jobs.strings("User")[shape]
        running = self.negotiation.running_of_users[schedd, user, True]
        if not running >= (most := self.negotiation.pool.schedds.numbers("MaxRunningSchedulerJobsPerOwner")[row]) > 0:
            return None
        knob = "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER"
        return (
            f"Held back by {knob}",
            f"{user} runs {count(running, 'such job')}, and {knob} is {most:,.0f}. It waits for one to end.",
        )
