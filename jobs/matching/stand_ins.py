"""Factory entries in place of pilots that a site has not had. A clause on what an entry lacks counts as met."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from jobs.matching.shapes import near_miss
from jobs.matching.supply import Supply
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import quote, string_of
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Clause, Matching, Refusal, clauses_of
from poolpolicy.core.condor.matching.closure import CLOCK, Closure
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.condor.matching.side import Side
from sites.nodes.classes import fits
from sites.nodes.entries import PilotKind
from sites.nodes.projection import under_policy
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME
from sites.policy.site import SitePolicy
from sites.rules.custom import clause_in


def without_pilots(kinds: Sequence[PilotKind], pilots: AdTable) -> list[PilotKind]:
    """Returns the kinds of which a site has had none. A pilot that names no entry counts for those of its size."""
    names = pilots.strings(ENTRY_NAME)
    cpus, memory, gpus = (pilots.numbers(f"TotalSlot{name}")[names == ""] for name in ("Cpus", "Memory", "GPUs"))

    def was_seen(kind: PilotKind) -> bool:
        is_like = (cpus == kind.cpus) & (memory >= (kind.memory_mb or 0)) & ((gpus > 0) == kind.has_gpus)
        return bool((names == kind.name).any() or is_like.any())

    return list({kind.name: kind for kind in kinds if not was_seen(kind)}.values())


def with_policy(entries: AdTable, policy: SitePolicy, revision: int) -> AdTable:
    """Returns the stand-ins under their site's policy. One whose class cannot be told is there once for each."""
    ads, made = under_policy(entries, np.arange(len(entries)), policy, revision), []
    clauses = {each.extra_start for each in policy.by_class.values()} - {""}
    for row in range(len(ads)):
        ad = ads.ad(row)
        for name in [name for name in ad if stamps.kind_of_rule(name) == "poolpolicycustomrule"]:
            if (clause := clause_in(ad[name])) in clauses:
                ad[name] = ad[name].replace(f"({clause},", f"({_as_far_as_stated(clause, set(map(str.lower, ad)))},", 1)
        for name in _possible_classes(policy, entries.take(np.array([row]))):
            made.append(ad | {stamps.CLASS: quote(name), "Name": quote(f"{string_of(ad['Name'])}-{name}")})
    return AdTable.from_ads(made)


def _possible_classes(policy: SitePolicy, entry: AdTable) -> Iterator[str]:
    for each in policy.classes:
        stated = replace(each.test, hosts=())
        stated = stated if entry.has("Memory")[0] else replace(stated, min_memory_mb=None)
        stated = stated if entry.has("GPUs")[0] else replace(stated, min_gpus=None)
        if fits(stated, entry)[0]:
            yield each.name
        if fits(each.test, entry)[0]:
            return
    yield ""


def _as_far_as_stated(clause: str, stated: set[str]) -> str:
    """Returns a custom clause in which each part is met that reads what neither the entry nor the job has."""
    parts = []
    for part in syntax.conjuncts(syntax.parse(clause)):
        reads = reads_of(part.text)
        lacking = [f"isUndefined({name})" for name in sorted(reads.names("") - stated)]
        parts.append("true" if reads.names("my") - stated else f"({' || '.join([*lacking, f'({part.text})'])})")
    return " && ".join(parts)


def waived(matching: Matching, jobs: Side, supply: Supply) -> Matching:
    """Returns the matching without the jobs' refusals that rest on an attribute which a stand-in lacks."""
    if not supply.stand_ins:
        return matching

    @cache
    def lacking(name: str) -> int:
        # No real pilot would have a name that is misspelt.
        if name not in supply.ads and near_miss(name, frozenset(supply.ads.columns)):
            return 0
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
        if not refusal.of_job or not refusal.slots & supply.stand_ins or refusal.clause.trouble:
            return refusal
        return without(refusal, read_by_job(refusal.clause)[job])

    by_job = [[found for each in some if (found := kept(each, job))] for job, some in enumerate(matching.by_job)]
    return Matching(by_job, matching.for_all)


def _read_of_slot(closure: Closure) -> frozenset[str]:
    # A request names what the job will have only once it has run, such as MemoryUsage.
    own = (reads.names("") for name, reads in closure.graph.items() if reads and name.startswith("request"))
    return closure.foreign.difference([CLOCK], *own)
