"""A site's nodes by class, and the classes that its hardware suggests."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.units import count, listed, size
from sites.nodes.classes import NodeTests, classes_of, fits, node_memory, tests_of
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME
from sites.policy.names import is_name
from sites.policy.site import NodeTest, SitePolicy

# Nodes count as another kind once they have this many times the memory of the next smaller ones.
_MEMORY_STEP = 1.5
_MOST_SUGGESTED = 6


@dataclass(frozen=True)
class Members:
    """`name` is "" for the nodes that are in no class."""

    name: str
    nodes: list[str]
    # The factory entries of which the pool shows no pilot.
    entries: list[str]
    hosts_with_gpus: list[str]

    def __str__(self) -> str:
        nodes = f"{count(len(self.nodes), 'node')} ({listed(list(dict.fromkeys(self.nodes)), 5)})"
        entries = f"the pilots of {listed(self.entries, 5)}"
        return "; ".join([nodes] * bool(self.nodes) + [entries] * bool(self.entries)) or "no node that the pool shows"


@dataclass(frozen=True)
class Suggestion:
    name: str
    test: NodeTest
    nodes: int


def one_ad_of_each_node(slots: Slots, site: str) -> AdTable:
    rows = slots.of_site(site)
    return slots.ads.take(
        np.array([members[0] for members in slots.nodes_of(rows[~slots.dynamic[rows]]).values()], np.intp)
    )


def members_of(policy: SitePolicy, nodes: AdTable) -> list[Members]:
    """`nodes` has an ad for each node, and for each factory entry that stands in for its pilots."""
    classes, is_entry = classes_of(tests_of(policy), nodes), nodes.has(stamps.STAND_IN)
    hosts, entries = nodes.strings("Machine"), nodes.strings(ENTRY_NAME)
    return [
        Members(
            name,
            hosts[(classes == name) & ~is_entry].tolist(),
            entries[(classes == name) & is_entry].tolist(),
            list(gpus_by_host(nodes.where(classes == name))),
        )
        for name in policy.by_class
    ]


def suggestions(tests: NodeTests, nodes: AdTable) -> list[Suggestion]:
    """Returns classes that would split the nodes which are in none yet, if those are not all of one kind."""
    rest, found = nodes.where(classes_of(tests, nodes) == ""), []
    candidates = [("gpu", NodeTest(min_gpus=1))]
    memory = node_memory(rest)[~fits(candidates[0][1], rest)]
    sizes = np.unique(memory[memory > 0]).tolist()
    # The bound lies a little under the size, since nodes of one model report slightly different amounts.
    bounds = [int(large * 0.9) for small, large in pairwise(sizes) if large >= _MEMORY_STEP * small]
    for least in (bound - bound % 1024 if bound > 8192 else bound for bound in reversed(bounds)):
        candidates.append((f"mem-{size(least).replace(' ', '').replace(',', '')}", NodeTest(min_memory_mb=least)))
    for name, test in candidates:
        if (taken := fits(test, rest)).any() and not taken.all() and name not in dict(tests):
            found.append(Suggestion(name, test, int(taken.sum())))
            rest = rest.where(~taken)
    return found[:_MOST_SUGGESTED]


def gpus_by_host(nodes: AdTable) -> dict[str, int]:
    pairs = zip(nodes.strings("Machine").tolist(), nodes.numbers("TotalGPUs").tolist(), strict=True)
    return {host: int(min(gpus, 2**20)) for host, gpus in pairs if gpus > 0 and is_name("machine", host)}
