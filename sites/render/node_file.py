"""The HTCondor file that a site's nodes read."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.publishing.header import header
from sites.layouts import pairs
from sites.layouts.config import layout_sections, lent
from sites.policy import stamps
from sites.policy.codec import content_digest
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.rules.kinds import layouts_in_use, site_rules
from sites.rules.rule import Rule
from sites.rules.tier import qualifies

# Far above any RequestMemory, which pilots rank by.
RANK_BONUS = 1_000_000_000
RETIREMENT_SECONDS = 10 * 365 * 24 * 3600
RUNS_JOB_WITHOUT_RETIREMENT = (
    f'MY.State =?= "Claimed" && MY.Activity =!= "Idle" && (MY.RetirementTimeRemaining ?: 0) < {RETIREMENT_SECONDS // 2}'
)


def render_site(policy: SitePolicy, revision: int, earlier: Sequence[SitePolicy] = ()) -> str:
    """Returns the node's file. `earlier` is the site's earlier policies, whose slots a node runs until it restarts."""
    rules = site_rules(policy, earlier)
    sections = [
        header(policy.key, revision, f"site {policy.name}"),
        "# Stamps, by which the dashboard sees what this node runs.\n" + advertise(stamps_of(policy, revision)),
        *(f"# Rule: {rule.refusal}.\n" + advertise(rule_attributes(rule)) for rule in rules),
        start_section(rules),
        preference_section(policy.tier) or former_preference_section(earlier),
        suspension_section(pairs.paired_layout(layouts_in_use(policy, earlier))),
        *layout_sections(policy.layout),
        size_section(policy.layout),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def checked_macros(policy: SitePolicy, earlier: Sequence[SitePolicy] = ()) -> list[str]:
    """The macros of the site's file that must each expand to one expression."""
    macros = ["START"]
    if policy.tier.mode == "preferred":
        macros.append("RANK")
    if policy.tier.reserves or (policy.tier.mode != "preferred" and former_preference_section(earlier)):
        macros.append("MAXJOBRETIREMENTTIME")
    if pairs.paired_layout(layouts_in_use(policy, earlier)):
        macros += ["IS_OWNER", "WANT_SUSPEND", "SUSPEND", "CONTINUE"]
    if policy.layout.kind != "keep":
        macros += ["NUM_CPUS", "MEMORY"]
    return macros


def stamps_of(policy: SitePolicy, revision: int) -> dict[str, str]:
    return {
        stamps.SITE_KEY: quote(policy.key),
        stamps.SITE: quote(policy.name),
        stamps.TIER: quote(policy.tier.name),
        stamps.REVISION: str(revision),
        stamps.DIGEST: quote(content_digest(policy)),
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


def size_section(layout: LayoutPolicy) -> str:
    if layout.kind == "keep":
        return ""
    return "\n".join(
        [
            "# The size that this node lends, against which the dashboard checks its slots.",
            f"POOLPOLICY_LENT_CPUS = {lent('NUM_CPUS')}",
            f"POOLPOLICY_LENT_MEMORY = {lent('MEMORY')} - ($(RESERVED_MEMORY:0))",
            advertise({stamps.CPUS: "$INT(POOLPOLICY_LENT_CPUS)", stamps.MEMORY: "$INT(POOLPOLICY_LENT_MEMORY)"}),
        ]
    )


def suspension_section(layout: LayoutPolicy | None) -> str:
    if layout is None:
        return ""
    is_paired = f"{pairs.IS_LOW} || {pairs.IS_HIGH}"
    lines = [
        "# Pairs: a low slot's job is suspended while its partner is claimed. Other slots keep the node's own policy.",
        advertise(pairs.PAIR_STAMPS),
        "STARTD_SLOT_ATTRS = $(STARTD_SLOT_ATTRS) State",
        f"POOLPOLICY_YIELDS = ({pairs.YIELDS})",
        f"POOLPOLICY_SUSPENDS = ($(POOLPOLICY_YIELDS) && !({layout.never_suspend.as_classad()}))",
        "IS_OWNER = ifThenElse($(POOLPOLICY_YIELDS), true, $(IS_OWNER:false))",
        f"WANT_SUSPEND = ifThenElse({is_paired}, $(POOLPOLICY_SUSPENDS), $(WANT_SUSPEND:false))",
        f"SUSPEND = ifThenElse({is_paired}, $(POOLPOLICY_SUSPENDS), $(SUSPEND:false))",
        f"CONTINUE = ifThenElse({is_paired}, !$(POOLPOLICY_SUSPENDS), $(CONTINUE:true))",
    ]
    return "\n".join(lines)


def as_number(own_rank: str) -> str:
    """Returns the expression with 0 in place of undefined, which would erase a sum of ranks."""
    return f"ifThenElse(isReal(real({own_rank})), real({own_rank}), 0)"


def preference_section(tier: TierPolicy) -> str:
    if tier.mode != "preferred":
        return ""
    # A bare $(RANK) kills a startd that has none.
    rank = f"{as_number('$(RANK:0)')} + ifThenElse(MY.{stamps.PREFERRED}, {RANK_BONUS}, 0)"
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


def former_preference_section(earlier: Sequence[SitePolicy]) -> str:
    if not any(policy.tier.reserves for policy in earlier):
        return ""
    # A waiting claim outlives the RANK that let it in, ours or the node's own, and evicts once retirement ends.
    claim_waits = "MY.PreemptingRank =!= undefined && (MY.JobStart <= MY.DaemonLastReconfigTime) =!= false"
    return (
        "# This site was preferred. If a job still waits for a slot here, the running job may finish.\n"
        f"MAXJOBRETIREMENTTIME = ifThenElse({claim_waits}, {RETIREMENT_SECONDS}, $(MAXJOBRETIREMENTTIME:0))"
    )
