"""One job against each site."""

from __future__ import annotations

from dataclasses import dataclass

from jobs.why_idle.outcome import Reason
from jobs.why_idle.verdicts import Judge
from jobs.why_idle.words import capitalized, remedy_of

RULE_TITLES = {
    Reason.MEMORY: "Memory",
    Reason.DISK: "Disk",
    Reason.GPUS: "GPUs",
    Reason.CPUS: "Cores",
    Reason.LIFETIME: "Time",
    Reason.POLICY: "Site policy",
    Reason.REQUIREMENTS: "Its Requirements",
}
_COLUMNS = {
    Reason.BLOCKED: Reason.POLICY,
    **dict.fromkeys([Reason.RESOURCE, Reason.PARALLEL, Reason.DEFERRED], Reason.REQUIREMENTS),
}


@dataclass(frozen=True)
class SiteAnswer:
    """`cells` has the sentences under each of RULE_TITLES: those that block the job on the site's nearest slots."""

    name: str
    slots: int
    fitting: int
    free: int
    cells: list[list[str]]
    remedy: str


def site_answers(judge: Judge, shape: int) -> list[SiteAnswer]:
    supply, matches = judge.supply, judge.matches.ever(shape)
    answers = []
    for name, positions in supply.sites.items():
        slots = positions & supply.potential
        gaps = [] if matches & positions else judge.wording.gaps(shape, slots, 1)
        words = judge.wording.explain(gaps[0], shape) if gaps else []
        cells = [
            [part.cause for part in words if _COLUMNS.get(part.reason, part.reason) == reason] for reason in RULE_TITLES
        ]
        fitting, free = (matches & slots).bit_count(), (matches & positions & supply.free).bit_count()
        answers.append(SiteAnswer(name, slots.bit_count(), fitting, free, cells, capitalized(remedy_of(words))))
    return sorted(answers, key=lambda site: (-site.free, -site.fitting, sum(map(len, site.cells))))


def smallest_changes(judge: Judge, shape: int) -> list[str]:
    """What would let it run at all or, if it could, start now."""
    supply, matches = judge.supply, judge.matches.ever(shape)
    # One that waits for its time has nothing to change.
    if matches & supply.free or (matches and not judge.matches.of(shape)):
        return []
    among = supply.free & ~supply.retiring if matches else supply.potential
    changes = []
    for gap in judge.wording.gaps(shape, among):
        remedy = remedy_of(judge.wording.explain(gap, shape))
        changes.append(f"{capitalized(remedy)}{', to start now' if matches else ''}.")
    return list(dict.fromkeys(changes))
