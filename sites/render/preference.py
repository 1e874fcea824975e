"""The part of a node's file that prefers some jobs, and that keeps a waiting claim from evicting the running one."""

from collections.abc import Sequence

from sites.policy import stamps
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
_CLAIM_WAITS = "MY.PreemptingRank =!= undefined"


def as_number(own_rank: str) -> str:
    """Returns the expression with 0 in place of undefined, which would erase a sum of ranks."""
    return f"ifThenElse(isReal(real({own_rank})), real({own_rank}), 0)"


def preference_section(tier: TierPolicy) -> str:
    if tier.mode != "preferred":
        return ""

    def rank(own_rank: str) -> str:
        bonus = f'ifThenElse(MY.State =?= "Unclaimed", {RANK_BONUS + FREE_SLOT_BONUS}, {RANK_BONUS})'
        total = f"{as_number(own_rank)} + ifThenElse(MY.{stamps.PREFERRED}, {bonus}, 0)"
        return f"ifThenElse({RUNS_JOB_WITHOUT_RETIREMENT}, MY.CurrentRank, {total})" if tier.reserves else total

    lines = [f"# Preferred: {tier.who_qualifies}.", advertise({stamps.PREFERRED: qualifies(tier)})]
    if tier.reserves:
        lines.append("# Nothing outranks a job that has waived its retirement time, as nice_user does.")
    return "\n".join([*lines, built_on("RANK", "0", rank)])


def retirement_section(tier: TierPolicy, earlier: Sequence[SitePolicy]) -> str:
    """Every file has one, since a node may come to any site from a preferred one, with a claim that still waits."""
    if tier.reserves:
        comment = "RANK alone evicts. With this, a preferred job waits until the running one ends."
        # A job that retires with no claim waiting does so by the node's own policy, or for a drain.
        # A slot turns to Retiring at once, and shows the claim only when the startd next looks at it.
        is_new = "time() - MY.EnteredCurrentActivity <= $(POLLING_INTERVAL:5) + 10"
        protects = f'MY.Activity =!= "Retiring" || {_CLAIM_WAITS} || {is_new}'
    elif tier.mode != "preferred" and any(policy.tier.reserves for policy in earlier):
        comment = "This site was preferred. If a job still waits for a slot here, the running job may finish."
        # The claim may have come by the node's own RANK.
        protects = f"{_CLAIM_WAITS} && MY.JobStart <= MY.{stamps.READ_AT}"
    else:
        comment = "If a job was already waiting for a slot at the last reconfig, the running job may finish."
        # The slot does not say by which rank the claim came. The node's own is put off only until it is made anew.
        protects = f'{_CLAIM_WAITS} && MY.Activity =!= "Busy" && MY.EnteredCurrentActivity <= MY.{stamps.READ_AT}'

    def retirement(own_time: str) -> str:
        is_retiring = f'MY.Activity =?= "Retiring" || {_CLAIM_WAITS}'
        own_evicts = f"({own_time} < 0) =?= true || ({is_retiring}) && (MY.PREEMPT_VANILLA ?: MY.PREEMPT) =?= true"
        return f"ifThenElse($(POOLPOLICY_PROTECTS) && !({own_evicts}), {RETIREMENT_SECONDS}, {own_time})"

    return "\n".join(
        [
            f"# {comment}",
            "# The node's own PREEMPT and memory guards keep their own retirement time.",
            "POOLPOLICY_NOW = time()",
            advertise({stamps.READ_AT: "$INT(POOLPOLICY_NOW)"}),
            f"POOLPOLICY_PROTECTS = (({protects}) =?= true)",
            built_on("MAXJOBRETIREMENTTIME", "0", retirement),
        ]
    )
