"""All the conflicts of one node's or pilot's config with a site's policy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from sites.nodes.preflight import access, layout, pairs, preference
from sites.nodes.preflight.conflicts import Conflict
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.policy.site import SitePolicy

CHECKS = {
    DaemonKind.NODE: (access.node_conflicts, preference.node_conflicts, layout.node_conflicts, pairs.node_conflicts),
    DaemonKind.PILOT: (access.pilot_conflicts,),
}


@lru_cache(maxsize=4096)
def conflicts_with(policy: SitePolicy, kind: DaemonKind, config: OwnConfig) -> tuple[Conflict, ...]:
    in_time = [policy, *(replace(policy, tier=window.tier) for window in policy.windows)]
    return tuple(
        dict.fromkeys(conflict for each in in_time for check in CHECKS[kind] for conflict in check(config, each))
    )


def conflicts_in_class(site: SitePolicy, own: SitePolicy, kind: DaemonKind, config: OwnConfig) -> Iterator[Conflict]:
    """`own` is the policy of the daemon's class. The site's one file builds on every knob that any class needs."""
    yield from conflicts_with(own, kind, config)
    for other in site.by_class.values() if site.classes else ():
        yield from (conflict for conflict in conflicts_with(other, kind, config) if conflict.code == "unparsable")
