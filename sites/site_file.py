"""The HTCondor file that a site's nodes read."""

from poolpolicy.condor.literals import quote
from poolpolicy.publishing.header import header
from sites import stamps
from sites.policy import SitePolicy, TierPolicy
from sites.rules import Rule, qualifies, site_rules

# Far above any RequestMemory, which pilots rank by.
RANK_BONUS = 1_000_000_000
RETIREMENT_SECONDS = 10 * 365 * 24 * 3600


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
        return ""
    # A bare $(RANK) kills a startd that has none, and an undefined one would erase the sum.
    own_rank = "ifThenElse(isReal(real($(RANK:0))), real($(RANK:0)), 0)"
    lines = [
        f"# Preferred: {tier.who_qualifies}.",
        advertise({stamps.PREFERRED: qualifies(tier)}),
        f"RANK = {own_rank} + ifThenElse(MY.{stamps.PREFERRED}, {RANK_BONUS}, 0)",
    ]
    if tier.reserves:
        lines += [
            "# RANK alone evicts. With this, a preferred job waits until the running one ends.",
            f"MAXJOBRETIREMENTTIME = {RETIREMENT_SECONDS}",
        ]
    return "\n".join(lines)
