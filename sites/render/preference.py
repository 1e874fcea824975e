"""The part of a node's file that prefers some jobs, and that keeps a waiting claim from evicting the running one."""

from collections.abc import Sequence

from sites.policy import stamps
from sites.policy.classes import per_class
from sites.policy.clock import by_clock, per_tier
from sites.policy.own_settings import advertise, built_on
from sites.policy.site import SitePolicy, TierPolicy
from sites.rules.tier import qualifies

# Far above any RequestMemory, which pilots rank by.
RANK_BONUS = 1_000_000_000
# The default NEGOTIATOR_PRE_JOB_RANK multiplies this by 10,000,000, which outweighs its dislike of large free slots.
FREE_SLOT_BONUS = 100
RETIREMENT_SECONDS = 10 * 365 * 24 * 3600
RUNS_JOB_WITHOUT_RETIREMENT = (
    f'MY.State =?= "Claimed" && MY.Activity =!= "Idle" && (MY.RetirementTimeRemaining ?: 0) < {RETIREMENT_SECONDS // 2}'
)
# A slot shows a waiting claim only when the startd next looks at it, so reserving outlasts its window by this much.
_EDGE_SECONDS = 60
_CLAIM_WAITS = "MY.PreemptingRank =!= undefined"


def as_number(own_rank: str) -> str:
    """Returns the expression with 0 in place of undefined, which would erase a sum of ranks."""
    return f"ifThenElse(isReal(real({own_rank})), real({own_rank}), 0)"


def preference_stamps(policy: SitePolicy) -> dict[str, str]:
    """Returns the attributes that say which jobs a slot prefers. A site that never prefers any has none."""
    if all(tier.mode != "preferred" for tier in policy.all_tiers):
        return {}
    found = {stamps.PREFERRED: per_tier(policy, lambda tier: qualifies(tier) if tier.mode == "preferred" else "false")}
    prefers = per_tier(policy, lambda tier: str(tier.mode == "preferred").lower())
    return found | ({stamps.PREFERS: prefers} if prefers != "true" else {})


def preference_section(policy: SitePolicy) -> str:
    if not (attributes := preference_stamps(policy)):
        return ""
    tiers = [tier for tier in policy.all_tiers if tier.mode == "preferred"]

    def rank(own_rank: str) -> str:
        bonus = f'ifThenElse(MY.State =?= "Unclaimed", {RANK_BONUS + FREE_SLOT_BONUS}, {RANK_BONUS})'
        total = f"{as_number(own_rank)} + ifThenElse(MY.{stamps.PREFERRED}, {bonus}, 0)"
        waits = f"ifThenElse({RUNS_JOB_WITHOUT_RETIREMENT}, MY.CurrentRank, {total})"
        ours = per_tier(policy, lambda tier: waits if (tier if tier in tiers else tiers[0]).reserves else total)
        return f"ifThenElse(MY.{stamps.PREFERS}, {ours}, {own_rank})" if stamps.PREFERS in attributes else ours

    preferred = "; ".join(dict.fromkeys(tier.who_qualifies for tier in tiers))
    lines = [f"# Preferred: {preferred}.", advertise(attributes)]
    if any(tier.reserves for tier in tiers):
        lines.append("# Nothing outranks a job that has waived its retirement time, as nice_user does.")
    return "\n".join([*lines, built_on("RANK", "0", rank)])


def _protection(tier: TierPolicy, has_reserved: bool, since: str = f"MY.{stamps.READ_AT}") -> tuple[str, str]:
    """Returns a comment, and the test of when a running job may finish though a claim waits."""
    if tier.reserves:
        comment = "RANK alone evicts. With this, a preferred job waits until the running one ends."
        # A job that retires with no claim waiting does so by the node's own policy, or for a drain.
        # A slot turns to Retiring at once, and shows the claim only when the startd next looks at it.
        is_new = "time() - MY.EnteredCurrentActivity <= $(POLLING_INTERVAL:5) + 10"
        protects = f'MY.Activity =!= "Retiring" || {_CLAIM_WAITS} || {is_new}'
    elif tier.mode != "preferred" and has_reserved:
        comment = "This site was preferred. If a job still waits for a slot here, the running job may finish."
        # The claim may have come by the node's own RANK.
        protects = f"{_CLAIM_WAITS} && MY.JobStart <= {since}"
    else:
        comment = "If a job was already waiting for a slot at the last reconfig, the running job may finish."
        # The slot does not say by which rank the claim came. The node's own is put off only until it is made anew.
        protects = f'{_CLAIM_WAITS} && MY.Activity =!= "Busy" && MY.EnteredCurrentActivity <= {since}'
    return comment, protects


def _protection_by_clock(policy: SitePolicy, has_reserved: bool) -> str:
    """For one class. A claim that waits when a window ends the reserving is treated like one at a reconfig."""
    edges = {w.on_nodes[1] for w in policy.windows if w.tier.reserves} | {
        w.on_nodes[0] for w in policy.windows if policy.tier.reserves
    }
    if not edges:
        return by_clock(policy, lambda tier: _protection(tier, has_reserved)[1])
    passed = (f"ifThenElse(time() >= {edge}, {edge + _EDGE_SECONDS}, 0)" for edge in sorted(edges))
    since = f"max({{MY.{stamps.READ_AT}, {', '.join(passed)}}})"
    is_at_edge = " || ".join(f"time() >= {edge} && time() < {edge + _EDGE_SECONDS}" for edge in sorted(edges))
    reserving = _protection(TierPolicy(mode="preferred"), True)[1]
    return f"ifThenElse({is_at_edge}, {reserving}, {by_clock(policy, lambda tier: _protection(tier, True, since)[1])})"


def retirement_section(policy: SitePolicy, earlier: Sequence[SitePolicy]) -> str:
    """Every file has one, since a node may come to any site from a preferred one, with a claim that still waits."""
    has_reserved = any(tier.reserves for each in earlier for tier in each.all_tiers)
    protects = per_class(policy, lambda name: _protection_by_clock(policy.by_class[name], has_reserved))

    def retirement(own_time: str) -> str:
        is_retiring = f'MY.Activity =?= "Retiring" || {_CLAIM_WAITS}'
        own_evicts = f"({own_time} < 0) =?= true || ({is_retiring}) && (MY.PREEMPT_VANILLA ?: MY.PREEMPT) =?= true"
        return f"ifThenElse($(POOLPOLICY_PROTECTS) && !({own_evicts}), {RETIREMENT_SECONDS}, {own_time})"

    return "\n".join(
        [
            *dict.fromkeys(f"# {_protection(tier, has_reserved)[0]}" for tier in policy.all_tiers),
            "# The node's own PREEMPT and memory guards keep their own retirement time.",
            "POOLPOLICY_NOW = time()",
            advertise({stamps.READ_AT: "$INT(POOLPOLICY_NOW)"}),
            f"POOLPOLICY_PROTECTS = (({protects}) =?= true)",
            built_on("MAXJOBRETIREMENTTIME", "0", retirement),
        ]
    )
