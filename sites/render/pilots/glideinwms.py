"""XML for GlideinWMS: a factory entry's attributes, and a frontend group's match element.

Values pass through the pilot's shell scripts, which break on a single quote. No name that we allow holds one.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from xml.sax.saxutils import escape

from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.publishing.header import PILOTS, header
from sites.layouts.plan import wanted_resources
from sites.layouts.resources import ResourceSlot, format_resource_slots
from sites.policy.places import may_overlap, slot_is_at
from sites.policy.site import SitePolicy
from sites.render.pilots import limits
from sites.render.pilots.expressions import advertised, all_of, job_constraint, named_rules, rank_bonus, without_stamps
from sites.render.pilots.match_expr import ENTRY_ATTRIBUTES, match_expr
from sites.render.pilots.sections import Section
from sites.rules.rule import ENTRY_RESOURCES


def render_entry(policy: SitePolicy, revision: int) -> str:
    lines = [
        header(policy.key, revision, _comment_text(f"site {policy.name}"), "<!--", " -->"),
        _comment("Put these in each of the site's entries. Join an entry's own start with &&, and its rank with +."),
        *map(_comment, limits.comments(limits.ENTRY, policy)),
        _attr("GLIDEIN_Entry_Start", "expr", named_rules(policy) or "True"),
        _attr("GLIDEIN_Entry_Rank", "expr", rank_bonus(policy) or "1"),
    ]
    if specs := wanted_resources(policy.layout):
        text = format_resource_slots(map(_for_pilot, specs))
        # Only memory is still a percentage, which the pilot's script would divide in whole numbers too.
        lines.append(_attr(ENTRY_RESOURCES, "string", text.replace("%", "/100")))
    for name, value in advertised(policy, revision).items():
        string = string_of(value)
        lines.append(_attr(name, "string" if string else "expr", string or value, in_slot_ad=True))
    return "\n".join([*lines, ""])


def render_frontend(sections: Sequence[Section], revision: int, site_attributes: Sequence[str]) -> str:
    policies = [section.policy for section in sections if section.policy]
    matching, job_attributes = match_expr(sections, site_attributes)
    entry_attributes = dict.fromkeys(site_attributes, "string")
    entry_attributes |= {name: kind for name, kind in ENTRY_ATTRIBUTES.items() if f'.get("{name}")' in matching}
    lines = [
        header(PILOTS, revision, "a GlideinWMS frontend group", "<!--", " -->"),
        *(
            _comment(f"Site {policy.name}. {comment}")
            for policy in policies
            for comment in limits.comments(limits.FRONTEND, policy)
        ),
        _comment("Join each expression to the group's own. Entries of sites that are not named here are untouched."),
        f"<match start_expr={_quoted(_start_expr(sections, site_attributes))}",
        f"       match_expr={_quoted(matching)}>",
        *_match_attrs("factory", list(entry_attributes.items())),
        *_match_attrs("job", list(job_attributes.values())),
        "</match>",
    ]
    for policy in (each for each in policies if job_constraint(each) != "true"):
        # The query hides a job from every entry of the group, so no one query suits a group of unlike sites.
        lines.append(_comment(f"Only for a group that serves {policy.name} and no other site:"))
        lines.append(f"<job query_expr={_quoted(job_constraint(policy))}/>")
    return "\n".join([*lines, ""])


def _start_expr(sections: Sequence[Section], site_attributes: Sequence[str]) -> str:
    tests: list[str] = []
    earlier_hosts: list[str] = []
    for section in sections:
        if section.rules:
            place = replace(section.place, except_hosts=may_overlap(earlier_hosts, section.place.hosts))
            policy = section.policy
            rules = all_of([without_stamps(rule, policy) if policy else rule.expression for rule in section.rules])
            tests.append(f"!{slot_is_at(place, site_attributes)} || {rules}")
        earlier_hosts += section.place.hosts
    return all_of(tests)


def _for_pilot(spec: ResourceSlot) -> ResourceSlot:
    """The pilot's script has other default types, and divides a percentage in whole numbers but a fraction exactly."""
    share = spec.disk_share
    return replace(spec, type=spec.effective_type, disk=f"{share.numerator}/{share.denominator}" if share else "")


def _match_attrs(element: str, attributes: Sequence[tuple[str, str]]) -> list[str]:
    return [
        f'  <{element} query_expr="True">',
        "    <match_attrs>",
        *(f'      <match_attr name="{name}" type="{kind}"/>' for name, kind in attributes),
        "    </match_attrs>",
        f"  </{element}>",
    ]


def _attr(name: str, kind: str, value: str, *, in_slot_ad: bool = False) -> str:
    # Frontends size their requests by the resources that an entry publishes.
    to_frontends = name == ENTRY_RESOURCES
    return (
        f'<attr name="{name}" const="True" glidein_publish="{in_slot_ad}" job_publish="False" parameter="True" '
        f'publish="{to_frontends}" type="{kind}" value={_quoted(value)}/>'
    )


def _quoted(value: str) -> str:
    return '"' + escape(value, {'"': "&quot;"}) + '"'


def _comment(text: str) -> str:
    return f"<!-- {_comment_text(text)} -->"


def _comment_text(text: str) -> str:
    """Returns the text as an XML comment may hold it, with no two hyphens in a row."""
    return re.sub("-(?=-)", "- ", text)
