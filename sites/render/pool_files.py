"""The HTCondor files for the pool's negotiator and schedds."""

from poolpolicy.core.publishing.header import POOL, header
from sites.policy import stamps
from sites.policy.own_settings import END_SECTION, advertise, built_on
from sites.policy.pool import PoolPolicy
from sites.qos.schedd import qos_macros, qos_section
from sites.render.preference import RANK_BONUS, as_number

NEGOTIATOR_STAMP = f"{stamps.REVISION}OfNegotiator"
PRE_JOB_RANK = "NEGOTIATOR_PRE_JOB_RANK"


def checked_schedd_macros(policy: PoolPolicy) -> list[str]:
    return (["REQUEST_CLAIM_TIMEOUT"] if policy.early_preemption else []) + qos_macros(policy)


def render_negotiator(policy: PoolPolicy, revision: int) -> str:
    sections = [
        header(POOL, revision, "the negotiator"),
        stamp_section("NEGOTIATOR", revision),
        END_SECTION,
        _free_first(),
    ]
    if policy.early_preemption:
        sections.append(
            "# Lets a preferred job reserve a busy slot. It also lets any node's own RANK evict.\n"
            "POOLPOLICY_PREEMPTS = true\n"
            "NEGOTIATOR_CONSIDER_PREEMPTION = True\n"
            "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True"
        )
    return "\n\n".join(sections) + "\n"


def render_schedd(policy: PoolPolicy, revision: int) -> str:
    sections = [header(POOL, revision, "the schedds"), stamp_section("SCHEDD", revision)]
    if policy.early_preemption:
        sections.append(
            "# How long a preferred job waits for the slot that it reserved, before it looks again.\n"
            f"REQUEST_CLAIM_TIMEOUT = {policy.reservation_minutes * 60}"
        )
    if policy.stamps_in_history:
        sections.append(
            "# A job's history gets these stamps of the slot that it last ran on, as MachineAttrPoolPolicyTier0 and "
            "so on.\n"
            f"SYSTEM_JOB_MACHINE_ATTRS = $(SYSTEM_JOB_MACHINE_ATTRS) {stamps.SITE} {stamps.CLASS} {stamps.TIER} "
            f"{stamps.REVISION}"
        )
    return "\n\n".join(filter(None, [*sections, qos_section(policy)])) + "\n"


def stamp_section(daemon: str, revision: int) -> str:
    # Named apart from a site's stamp, since one host may run a startd too.
    name = f"{stamps.REVISION}Of{daemon.title()}"
    return advertise({name: str(revision)}, daemon)


def _free_first() -> str:
    # Taking from the busy slots, and not adding to the free ones, keeps the pool's own order among the free ones exact.
    is_taken = f'MY.State =?= "Claimed" && (MY.Rank > {RANK_BONUS // 2}) =?= true'
    rank = built_on(
        PRE_JOB_RANK, "0", lambda own: f"ifThenElse({is_taken}, {as_number(own)} - 1e18, {own})", "NEGOTIATOR"
    )
    return f"# A preferred job takes any free slot before a busy one.\nPOOLPOLICY_FREE_FIRST = true\n{rank}"
