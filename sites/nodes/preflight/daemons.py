"""What would defeat the pool's files on a schedd or a negotiator, or make them harmful."""

from collections.abc import Iterator, Sequence

from poolpolicy.core.units import listed
from sites.nodes.preflight.conflicts import Conflict, overridden, unparsable
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.policy.codec import digest_of_text
from sites.policy.pool import PoolPolicy
from sites.qos.attributes import HOLD_AFTER
from sites.render.blocks import BANNED_MACRO, BLOCKED_MACRO, JOB_CONSTRAINT, SLOT_CONSTRAINT
from sites.render.pool_files import PRE_JOB_RANK

PREEMPTION = ("NEGOTIATOR_CONSIDER_PREEMPTION", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION")
_QOS = "poolpolicyqos"
# Each list that the schedd's file adds to, one thing that it adds, and what happens without it.
_CLASSIFYING = [("JOB_TRANSFORM_NAMES", _QOS, "jobs get no QoS class, and where QoS is enforced none is accepted")]
_ENFORCING = [
    ("SUBMIT_REQUIREMENT_NAMES", _QOS, "no job is refused at submit"),
    ("SYSTEM_PERIODIC_HOLD_NAMES", _QOS, "no job is held for outrunning its time"),
    ("PROTECTED_JOB_ATTRS", HOLD_AFTER.lower(), "users can edit their jobs' class and limit"),
    ("IMMUTABLE_JOB_ATTRS", "jobuniverse", "users can edit their jobs out of QoS"),
    ("DAEMON_LIST", "poolpolicy_qos_watcher", "users can forge suspended time"),
]


def conflicts_with(
    policy: PoolPolicy, kind: DaemonKind, config: OwnConfig, ranking: Sequence[str] = ()
) -> Iterator[Conflict]:
    """`ranking` names the nodes whose own RANK would evict a job if the negotiator let it."""
    return _of_schedd(config, policy) if kind == DaemonKind.SCHEDD else _of_negotiator(config, policy, ranking)


def _of_schedd(config: OwnConfig, policy: PoolPolicy) -> Iterator[Conflict]:
    if not policy.classes:
        return
    parts = [("POOLPOLICY_QOS_JUDGED", _CLASSIFYING)]
    if policy.qos_mode == "enforce":
        parts.append(("POOLPOLICY_QOS_REFUSED", _ENFORCING))
        yield from unparsable(config, ["START_VANILLA_UNIVERSE", "START_LOCAL_UNIVERSE"], takes_comments=False)
    for marker, lists in parts:
        for knob, item, effect in lists:
            if item not in config.words(knob) and (marker in config or f"SCHEDD.{knob}" in config):
                yield overridden(config, knob, effect, daemon="SCHEDD", is_drift=marker in config)


def _of_negotiator(config: OwnConfig, policy: PoolPolicy, ranking: Sequence[str]) -> Iterator[Conflict]:
    yield from unparsable(config, [PRE_JOB_RANK, SLOT_CONSTRAINT])
    if replaces_blocks(config):
        yield overridden(config, SLOT_CONSTRAINT, "blocks do not reach the negotiator", daemon="NEGOTIATOR")
    if not policy.early_preemption:
        return
    yield from ranking_conflicts(config)
    is_running = "POOLPOLICY_PREEMPTS" in config
    for knob in PREEMPTION:
        if config.is_off(knob) and (is_running or f"NEGOTIATOR.{knob}" in config):
            effect = "a preferred job cannot reserve a busy slot"
            yield overridden(config, knob, effect, daemon="NEGOTIATOR", is_drift=is_running)
    if config.is_off(PREEMPTION[0]) and not is_running:
        turns_on = f"{PREEMPTION[0]} is off, and early_preemption turns it on"
        if ranking:
            harm = f"{turns_on}, so the RANK of {listed(list(ranking), most=6)} would evict running jobs."
            fix = "Remove that RANK, or give those nodes a long MAXJOBRETIREMENTTIME."
            # To accept it for these nodes is not to accept it for others.
            yield Conflict(f"evicts {digest_of_text(' '.join(ranking))}", "RANK", harm, fix)
        if not config.is_off("PREEMPTION_REQUIREMENTS"):
            harm = f"{turns_on}, so PREEMPTION_REQUIREMENTS would evict running jobs for users of better priority."
            yield Conflict("evicts", "PREEMPTION_REQUIREMENTS", harm, "Set it to false.")


def ranking_conflicts(config: OwnConfig) -> Iterator[Conflict]:
    if "POOLPOLICY_FREE_FIRST" in config and not config.is_built_on(PRE_JOB_RANK):
        effect = "a preferred job may reserve or take a busy slot while others are free"
        yield overridden(config, PRE_JOB_RANK, effect, daemon="NEGOTIATOR")


def replaces_blocks(config: OwnConfig, *, bans: bool = False) -> bool:
    macro, knob = (BANNED_MACRO, JOB_CONSTRAINT) if bans else (BLOCKED_MACRO, SLOT_CONSTRAINT)
    return macro in config and "!((time() < " not in config[knob]


def lets_jobs_reserve(config: OwnConfig) -> bool:
    return not any(map(config.is_off, PREEMPTION)) and config.is_built_on(PRE_JOB_RANK)
