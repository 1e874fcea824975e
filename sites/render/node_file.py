"""The HTCondor file that a site's nodes read."""

from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.publishing.header import header
from sites.layouts import pairs
from sites.policy import stamps
from sites.policy.classes import class_expression, layout_choices, per_class
from sites.policy.clock import per_tier
from sites.policy.codec import content_digest
from sites.policy.own_settings import END_SECTION, advertise, built_on
from sites.policy.site import SitePolicy
from sites.render.preference import preference_section, preference_stamps, retirement_section
from sites.render.slots import facts_section, slot_sections
from sites.render.start import rule_section, start_section
from sites.rules.kinds import layouts_in_use, site_rules


def render_site(policy: SitePolicy, revision: int, earlier: Sequence[SitePolicy] = ()) -> str:
    """Returns the node's file. `earlier` is the site's earlier policies, whose slots a node runs until it restarts."""
    rules = site_rules(policy, earlier)
    sections = [
        header(policy.key, revision, f"site {policy.name}"),
        "# Stamps, by which the dashboard sees what this node runs.\n" + advertise(stamps_of(policy, revision)),
        END_SECTION,
        *map(rule_section, rules),
        preference_section(policy),
        retirement_section(policy, earlier),
        suspension_section(policy, earlier),
        facts_section(policy),
        *slot_sections(policy),
        start_section(rules),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def checked_macros(policy: SitePolicy, earlier: Sequence[SitePolicy] = ()) -> list[str]:
    """Returns the macros of the site's file that must each expand to one expression."""
    macros = ["START", "MAXJOBRETIREMENTTIME"]
    if preference_stamps(policy):
        macros.append("RANK")
    if pairs.paired_layout(layouts_in_use(policy, earlier)):
        macros += ["IS_OWNER", "WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT"]
    if policy.layout.kind != "keep" and not layout_choices(policy):
        macros += ["NUM_CPUS", "MEMORY"]
    return macros


def stamps_of(policy: SitePolicy, revision: int) -> dict[str, str]:
    return {
        stamps.SITE_KEY: quote(policy.key),
        stamps.SITE: quote(policy.name),
        **({stamps.CLASS: class_expression(policy)} if policy.classes else {}),
        stamps.TIER: per_tier(policy, lambda tier: quote(tier.name)),
        stamps.REVISION: str(revision),
        stamps.DIGEST: quote(content_digest(policy)),
    }


def suspension_section(policy: SitePolicy, earlier: Sequence[SitePolicy]) -> str:
    paired = {name: pairs.paired_layout(layouts_in_use(policy, earlier, name)) for name in policy.by_class}
    if not any(paired.values()):
        return ""
    is_spared = per_class(policy, lambda name: (paired[name] or policy.layout).never_suspend.as_classad())
    suspends = "$(POOLPOLICY_SUSPENDS)"
    lines = [
        "# Pairs: a low slot's job is suspended while its partner is claimed. The node's own policy applies as well.",
        advertise(pairs.PAIR_STAMPS),
        "STARTD_SLOT_ATTRS = $(STARTD_SLOT_ATTRS) State",
        f"POOLPOLICY_YIELDS = ({pairs.YIELDS})",
        f"POOLPOLICY_SUSPENDS = ($(POOLPOLICY_YIELDS) && !({is_spared}))",
        built_on("IS_OWNER", "false", lambda own: f"ifThenElse($(POOLPOLICY_YIELDS), true, {own})"),
        built_on("WANT_SUSPEND", "false", lambda own: f"ifThenElse({suspends}, true, {own})"),
        built_on("SUSPEND", "false", lambda own: f"ifThenElse({suspends}, true, {own})"),
        built_on("CONTINUE", "true", lambda own: f"ifThenElse({pairs.IS_LOW}, !{suspends} && {own} =!= false, {own})"),
        "# The node's own PREEMPT waits until a suspended low job has resumed.",
        built_on(
            "PREEMPT", "false", lambda own: f'ifThenElse({pairs.IS_LOW} && MY.Activity =?= "Suspended", false, {own})'
        ),
    ]
    return "\n".join(lines)
