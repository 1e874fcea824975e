"""The part of a node's file that prefers some jobs, and that keeps a waiting claim from evicting the running one."""

from collections.abc import Sequence

from sites.policy import stamps
from sites.policy.classes import is_in, per_class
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


def preference_stamps(policy: SitePolicy) -> dict[str, str]:
    """Returns the attributes that say which jobs a slot prefers. A site that prefers none has none."""
    tiers = {name: each.tier for name, each in policy.by_class.items() if each.tier.mode == "preferred"}
    if not tiers:
        return {}
    found = {stamps.PREFERRED: per_class(policy, lambda name: qualifies(tiers[name]) if name in tiers else "false")}
    return found | ({stamps.PREFERS: is_in(tiers, policy)} if len(tiers) < len(policy.by_class) else {})


def preference_section(policy: SitePolicy) -> str:
    if not (attributes := preference_stamps(policy)):
        return ""
    tiers = {name: each.tier for name, each in policy.by_class.items() if each.tier.mode == "preferred"}

    def rank(own_rank: str) -> str:
        bonus = f'ifThenElse(MY.State =?= "Unclaimed", {RANK_BONUS + FREE_SLOT_BONUS}, {RANK_BONUS})'
        total = f"{as_number(own_rank)} + ifThenElse(MY.{stamps.PREFERRED}, {bonus}, 0)"
        waits = f"ifThenElse({RUNS_JOB_WITHOUT_RETIREMENT}, MY.CurrentRank, {total})"
        ranks = {name: waits if tier.reserves else total for name, tier in tiers.items()}
        ours = per_class(policy, lambda name: ranks.get(name, next(iter(ranks.values()))))
        return f"ifThenElse(MY.{stamps.PREFERS}, {ours}, {own_rank})" if stamps.PREFERS in attributes else ours

    preferred = "; ".join(dict.fromkeys(tier.who_qualifies for tier in tiers.values()))
    lines = [f"# Preferred: {preferred}.", advertise(attributes)]
    if any(tier.reserves for tier in tiers.values()):
        lines.append("# Nothing outranks a job that has waived its retirement time, as nice_user does.")
    return "\n".join([*lines, built_on("RANK", "0", rank)])


def _protection(tier: TierPolicy, has_reserved: bool) -> tuple[str, str]:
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
        protects = f"{_CLAIM_WAITS} && MY.JobStart <= MY.{stamps.READ_AT}"
    else:
        comment = "If a job was already waiting for a slot at the last reconfig, the running job may finish."
        # The slot does not say by which rank the claim came. The node's own is put off only until it is made anew.
        protects = f'{_CLAIM_WAITS} && MY.Activity =!= "Busy" && MY.EnteredCurrentActivity <= MY.{stamps.READ_AT}'
    return comment, protects


def retirement_section(policy: SitePolicy, earlier: Sequence[SitePolicy]) -> str:
    """Every file has one, since a node may come to any site from a preferred one, with a claim that still waits."""
    has_reserved = any(tier.reserves for each in earlier for tier in each.tiers.values())
    cases = {name: _protection(each.tier, has_reserved) for name, each in policy.by_class.items()}
    protects = per_class(policy, lambda name: cases[name][1])

    def retirement(own_time: str) -> str:
        is_retiring = f'MY.Activity =?= "Retiring" || {_CLAIM_WAITS}'
        own_evicts = f"({own_time} < 0) =?= true || ({is_retiring}) && (MY.PREEMPT_VANILLA ?: MY.PREEMPT) =?= true"
        return f"ifThenElse($(POOLPOLICY_PROTECTS) && !({own_evicts}), {RETIREMENT_SECONDS}, {own_time})"

    return "\n".join(
        [
            *dict.fromkeys(f"# {comment}" for comment, _ in cases.values()),
            "# The node's own PREEMPT and memory guards keep their own retirement time.",
            "POOLPOLICY_NOW = time()",
            advertise({stamps.READ_AT: "$INT(POOLPOLICY_NOW)"}),
            f"POOLPOLICY_PROTECTS = (({protects}) =?= true)",
            built_on("MAXJOBRETIREMENTTIME", "0", retirement),
        ]
    )
