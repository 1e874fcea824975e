"""A policy for each feature, against which config can be judged before any site has one."""

from collections.abc import Sequence
from dataclasses import replace

from sites.nodes.preflight import daemons
from sites.nodes.preflight.conflicts import Conflict
from sites.nodes.preflight.judging import conflicts_with
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.policy.who import Who

_SITE = SitePolicy("", "")
_OF_SITES = {
    "any file of ours": _SITE,
    "user lists and restricted tiers": replace(_SITE, allowed_users=Who.of("someone")),
    "the preferred tier": replace(_SITE, tier=TierPolicy("preferred", "preferred", "IsProduction")),
    "hiding GPUs": replace(_SITE, layout=LayoutPolicy(hide_gpus=True)),
    "any layout": replace(_SITE, layout=LayoutPolicy("static")),
    "pairs": replace(_SITE, layout=LayoutPolicy("suspendable")),
}
_OF_THE_POOL = {
    "any file of ours": PoolPolicy(),
    "early_preemption": PoolPolicy(early_preemption=True),
    "QoS": PoolPolicy(qos_mode="enforce", classes=(QosPolicy("any", "any", 0, 1),)),
}


def conflicts_by_feature(kind: DaemonKind, config: OwnConfig, ranking: Sequence[str]) -> dict[str, list[Conflict]]:
    """Returns each conflict once, under the first feature that has it."""
    if kind in (DaemonKind.NODE, DaemonKind.PILOT):
        found = {feature: list(conflicts_with(policy, kind, config)) for feature, policy in _OF_SITES.items()}
    else:
        found = {
            name: list(daemons.conflicts_with(policy, kind, config, ranking)) for name, policy in _OF_THE_POOL.items()
        }
    first: dict[Conflict, str] = {}
    return {name: [each for each in some if first.setdefault(each, name) == name] for name, some in found.items()}
