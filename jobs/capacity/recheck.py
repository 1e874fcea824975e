"""START again, on slots that placed jobs have made smaller."""

from collections import defaultdict

from poolpolicy.core.condor.matching.leftovers import LeftoverClause

# A few seconds' worth. Past it, a slot's first answer stands.
MAX_EVALUATIONS = 100_000


class Recheck:
    """A slot that has refused a job is closed to all later ones that the clause cannot tell from it."""

    def __init__(self, clauses: list[LeftoverClause]) -> None:
        self._on_slot: defaultdict[int, list[tuple[LeftoverClause, str]]] = defaultdict(list)
        for clause in clauses:
            for slot, ad in zip(clause.slots, clause.slot_ads, strict=True):
                self._on_slot[slot].append((clause, ad))
        self._closed: dict[LeftoverClause, dict[int, int]] = {}
        self._evaluations = 0

    def applies_to(self, slot: int) -> bool:
        return slot in self._on_slot and self._evaluations < MAX_EVALUATIONS

    def closed_to(self, shape: int) -> int:
        slots = 0
        for clause, by_class in self._closed.items():
            slots |= by_class.get(clause.job_classes[shape], 0)
        return slots

    def admits(self, shape: int, slot: int, left: dict[str, float]) -> bool:
        for clause, ad in self._on_slot[slot]:
            self._evaluations += 1
            if clause.refuses(ad, left, job_class := clause.job_classes[shape]):
                by_class = self._closed.setdefault(clause, {})
                by_class[job_class] = by_class.get(job_class, 0) | 1 << slot
                return False
        return True
