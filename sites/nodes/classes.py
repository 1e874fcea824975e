"""Which class each slot is in, as the node's file decides it, and so which layout its node has."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable, Mask, Numbers, Rows, Strings
from poolpolicy.core.condor.classads.literals import string_of
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME, layout_choices
from sites.policy.site import NodeTest, SitePolicy

NodeTests = Sequence[tuple[str, NodeTest]]


def tests_of(policy: SitePolicy) -> NodeTests:
    return [(each.name, each.test) for each in policy.classes]


def classes_of(tests: NodeTests, ads: AdTable) -> Strings:
    """Returns the name of the first class that each slot fits, or ""."""
    names = np.full(len(ads), "", object)
    for name, test in reversed(tests):
        names[fits(test, ads)] = name
    return names


def fits(test: NodeTest, ads: AdTable) -> Mask:
    found = np.ones(len(ads), bool)
    for globs, attribute in ((test.hosts, "Machine"), (test.entries, ENTRY_NAME)):
        if globs:
            pattern = re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)
            found &= ads.column(attribute).map(partial(_is_like, pattern), bool)
    if test.min_gpus:
        found &= ads.numbers("TotalGPUs") >= test.min_gpus
    if test.min_memory_mb:
        found &= node_memory(ads) >= test.min_memory_mb
    return found


def node_memory(ads: AdTable) -> Numbers:
    return np.where(ads.has(stamps.MEMORY), ads.numbers(stamps.MEMORY), ads.numbers("TotalMemory"))


def layout_classes_of(policy: SitePolicy, ads: AdTable) -> Strings:
    """Returns the class whose layout each slot's node takes. That is never one which is picked by GPUs."""
    return classes_of([(each.name, each.test) for each, _ in layout_choices(policy)], ads)


def policies_of(policy: SitePolicy, ads: AdTable) -> list[SitePolicy]:
    """Returns the policy that holds on each slot."""
    if not policy.classes:
        return [policy] * len(ads)
    pairs = list(zip(classes_of(tests_of(policy), ads).tolist(), layout_classes_of(policy, ads).tolist(), strict=True))
    made = {pair: _with_slots_of(*map(policy.by_class.__getitem__, pair)) for pair in set(pairs)}
    return [made[pair] for pair in pairs]


def policies_of_nodes(policy: SitePolicy, ads: AdTable, nodes: Mapping[str, Rows]) -> dict[str, SitePolicy]:
    first = np.array([rows[0] for rows in nodes.values()], np.intp)
    return dict(zip(nodes, policies_of(policy, ads.take(first)), strict=True))


def _with_slots_of(policy: SitePolicy, other: SitePolicy) -> SitePolicy:
    own = policy.layout
    return replace(
        policy,
        layout=replace(other.layout, high_priority_users=own.high_priority_users, never_suspend=own.never_suspend),
    )


def _is_like(pattern: re.Pattern[str], text: str) -> bool:
    return text.startswith('"') and pattern.match(string_of(text)) is not None
