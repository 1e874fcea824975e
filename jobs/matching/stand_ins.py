"""Factory entries in place of pilots that a site has not had. A clause on what an entry lacks counts as met."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, reduce

from jobs.matching.causes import rule_of
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Clause, Matching, Refusal, clauses_of
from poolpolicy.core.condor.matching.closure import CLOCK, Closure
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.side import Side
from sites.nodes.entries import PilotKind
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME
from sites.rules.custom import clause_in


def without_pilots(kinds: Sequence[PilotKind], remembered: AdTable) -> list[PilotKind]:
    """Returns the kinds of which a site has had none. A pilot that names no entry counts for those of its size."""
    names = remembered.strings(ENTRY_NAME)
    cpus, gpus = (remembered.numbers(f"TotalSlot{name}")[names == ""] for name in ("Cpus", "GPUs"))
    seen, sizes = set(names.tolist()), set(zip(cpus.tolist(), (gpus > 0).tolist(), strict=True))
    found = {kind.name: kind for kind in kinds if kind.name not in seen and (kind.cpus, kind.has_gpus) not in sizes}
    return list(found.values())


def waived(matching: Matching, jobs: Side, supply: Supply) -> Matching:
    """Returns the matching without the refusals that rest on an attribute which a stand-in lacks."""
    if not supply.stand_ins:
        return matching

    @cache
    def lacking(name: str) -> int:
        return supply.stand_ins & ~bitsets.of(supply.ads.has(name))

    @cache
    def read_by_job(clause: Clause) -> dict[int, frozenset[str]]:
        rows = clauses_of(jobs)[clause]
        grouping = jobs.group(reads_of(clause.text), rows, frozenset(clause.via))
        names = list(map(_read_of_slot, grouping.closures))
        return {
            row: names[index]
            for row, index in zip(rows.tolist(), grouping.closure_of[grouping.classes].tolist(), strict=True)
        }

    @cache
    def without(refusal: Refusal, names: frozenset[str]) -> Refusal | None:
        slots = refusal.slots & ~reduce(operator.or_, map(lacking, names), 0)
        return replace(refusal, slots=slots, unknown=refusal.unknown & slots) if slots else None

    def kept(refusal: Refusal, job: int) -> Refusal | None:
        if not refusal.slots & supply.stand_ins or refusal.clause.trouble:
            return refusal
        return without(refusal, read_by_job(refusal.clause)[job] if refusal.of_job else _read_by_rule(refusal.clause))

    lists = enumerate([*matching.by_job, matching.for_all])
    *by_job, for_all = ([found for each in some if (found := kept(each, job))] for job, some in lists)
    return Matching(by_job, for_all)


def _read_of_slot(closure: Closure) -> frozenset[str]:
    # A request names what the job will have only once it has run, such as MemoryUsage.
    own = (reads.names("") for name, reads in closure.graph.items() if reads and name.startswith("request"))
    return closure.foreign.difference([CLOCK], *own)


@lru_cache(maxsize=4096)
def _read_by_rule(clause: Clause) -> frozenset[str]:
    """Of our own rules, only a custom clause may read what an entry does not state."""
    is_custom = stamps.kind_of_rule(rule_of(clause)) == "poolpolicycustomrule"
    return reads_of(clause_in(clause.text)).names("my") if is_custom else frozenset()
