"""The HTCondor file that a site's nodes read."""

from poolpolicy.condor.literals import quote
from poolpolicy.publishing.header import header
from sites import stamps
from sites.policy import SitePolicy, TierPolicy
from sites.rules import Rule, qualifies, site_rules

# Far above any RequestMemory, which pilots rank by.
RANK_BONUS = 1_000_000_000
RETIREMENT_SECONDS = 10 * 365 * 24 * 3600
RUNS_JOB_WITHOUT_RETIREMENT = (
    f'MY.State =?= "Claimed" && MY.Activity =!= "Idle" && (MY.RetirementTimeRemaining ?: 0) < {RETIREMENT_SECONDS // 2}'
)


def render_site(policy: SitePolicy, revision: int) -> str:
    rules = site_rules(policy)
    sections = [
        header(policy.key, revision, f"site {policy.name}"),
        "# Stamps, by which the dashboard sees what this node runs.\n" + advertise(stamps_of(policy, revision)),
        *(f"# Rule: {rule.refusal}.\n" + advertise(rule_attributes(rule)) for rule in rules),
        start_section(rules),
        preference_section(policy.tier),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def stamps_of(policy: SitePolicy, revision: int) -> dict[str, str]:
    return {
        stamps.SITE_KEY: quote(policy.key),
        stamps.SITE: quote(policy.name),
        stamps.TIER: quote(policy.tier.name),
        stamps.REVISION: str(revision),
    }


def rule_attributes(rule: Rule) -> dict[str, str]:
    return {rule.attribute: rule.expression, rule.attribute + stamps.SENTENCE_SUFFIX: quote(rule.refusal)}


def advertise(attributes: dict[str, str]) -> str:
    lines = [f"{name} = {value}" for name, value in attributes.items()]
    return "\n".join([*lines, f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(attributes)}"])


def start_with(own_start: str, rules: list[Rule]) -> str:
    return " && ".join([f"({own_start})", *(f"MY.{rule.attribute}" for rule in rules)])


def start_section(rules: list[Rule]) -> str:
    if not rules:
        return "# No rule refuses a job here: the node's own START stands."
    return f"# A job must pass the node's own START, and every rule.\nSTART = {start_with('$(START)', rules)}"


def preference_section(tier: TierPolicy) -> str:
    if tier.mode != "preferred":
        return former_preference_section()
    # A bare $(RANK) kills a startd that has none, and an undefined one would erase the sum.
    own_rank = "ifThenElse(isReal(real($(RANK:0))), real($(RANK:0)), 0)"
    rank = f"{own_rank} + ifThenElse(MY.{stamps.PREFERRED}, {RANK_BONUS}, 0)"
    lines = [f"# Preferred: {tier.who_qualifies}.", advertise({stamps.PREFERRED: qualifies(tier)})]
    if not tier.reserves:
        return "\n".join([*lines, f"RANK = {rank}"])
    lines += [
        "# RANK alone evicts. With this, a preferred job waits until the running one ends.",
        f"MAXJOBRETIREMENTTIME = {RETIREMENT_SECONDS}",
        "# A job can waive that time (nice_user, max_job_retirement_time), so nothing outranks one that has.",
        f"RANK = ifThenElse({RUNS_JOB_WITHOUT_RETIREMENT}, MY.CurrentRank, {rank})",
    ]
    return "\n".join(lines)


def former_preference_section() -> str:
    # The waiting claim is known by our bonus. It outlives the RANK that let it in, and evicts once retirement ends.
    lowest, highest = RANK_BONUS // 2, RANK_BONUS * 3 // 2
    preferred_job_waits = f"(MY.PreemptingRank > {lowest} && MY.PreemptingRank < {highest}) =?= true"
    return (
        "# If this site was preferred and a job still waits for a slot here, the running job may finish.\n"
        f"MAXJOBRETIREMENTTIME = ifThenElse({preferred_job_waits}, {RETIREMENT_SECONDS}, $(MAXJOBRETIREMENTTIME:0))"
    )
