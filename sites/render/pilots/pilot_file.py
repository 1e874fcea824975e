"""The one HTCondor file that the pilots of every site read, after their own config."""

from collections.abc import Sequence

from poolpolicy.core.publishing.header import PILOTS, header
from sites.policy.places import host_fits, name_fits
from sites.render.pilots import limits
from sites.render.pilots.choice import BEGIN_CHOICE, END_CHOICE, READ_SETTINGS, choice, marked
from sites.render.pilots.sections import Section, guard_of_unplaced
from sites.render.preference import as_number
from sites.render.start import rule_attributes, start_with
from sites.rules.rule import Rule

_NAME, _HOST = "$(POOLPOLICY_PILOT_SITE)", '"$(POOLPOLICY_PILOT_HOST)"'
_DROPPED = Rule("Dropped", "false", "takes no job, since its start-up script took it for another site")


def render_pilot_file(sections: Sequence[Section], revision: int, site_attributes: Sequence[str]) -> str:
    parts = [
        header(PILOTS, revision, "the pilots of every site"),
        _choice_section(sections, site_attributes),
        _name_section(site_attributes),
        *map(_site_section, sections),
        _last_section(guard_of_unplaced(sections, site_attributes)),
    ]
    return "\n\n".join(parts) + "\n"


def _choice_section(sections: Sequence[Section], site_attributes: Sequence[str]) -> str:
    code = [*READ_SETTINGS.splitlines(), *choice(sections, site_attributes)]
    title = "# By this shell code, poolpolicy-pull -p finds the one section that a pilot keeps."
    return "\n".join([BEGIN_CHOICE, title, *(f"#: {line}" for line in code), END_CHOICE])


def _name_section(site_attributes: Sequence[str]) -> str:
    lines = ["# The site name must be set above this file. A pilot of a site that is not named below is untouched."]
    lines += ['POOLPOLICY_PILOT_SITE = ""', "POOLPOLICY_IS_UNPLACED = 1", "POOLPOLICY_LACKS_RULES = 0"]
    lines.append("POOLPOLICY_PILOT_HOST = $(NETWORK_HOSTNAME:$(FULL_HOSTNAME))")
    # The first attribute that holds a name decides, so it is read last.
    for attribute in reversed(site_attributes):
        # $INT stops the daemons at a name that does not parse. $EVAL leaves it as text, which here begins with 0.
        lines += [
            f'POOLPOLICY_NAME_TEST = 0 + ifThenElse(isString($({attribute})) && $({attribute}) =!= "", 1, 0)',
            "POOLPOLICY_HAS_NAME = $EVAL(POOLPOLICY_NAME_TEST)",
            "if $SUBSTR(POOLPOLICY_HAS_NAME,0,1)",
            f"  POOLPOLICY_PILOT_SITE = $({attribute})",
            "  POOLPOLICY_IS_UNPLACED = 0",
            "endif",
        ]
    return "\n".join(lines)


def _site_section(section: Section) -> str:
    settings = [f"# {comment}" for comment in section.comments(limits.PILOT_FILE)]
    settings += ["POOLPOLICY_LACKS_RULES = 0", *advertising(section.attributes)]
    if section.rules:
        settings.append(f"START = {start_with('$(START)', list(section.rules))}")
    if section.rank_bonus:
        settings.append(f"RANK = {as_number('$(RANK:0)')} + {section.rank_bonus}")
    is_here = name_fits(section.place, _NAME)
    if section.place.hosts:
        is_here += f" || $(POOLPOLICY_IS_UNPLACED) == 1 && {host_fits(section.place, _HOST)}"
    lines = [
        f"# {section.title}.",
        f"POOLPOLICY_IS_HERE = ifThenElse({is_here}, 1, 0)",
        "if $INT(POOLPOLICY_IS_HERE)",
        "  POOLPOLICY_IS_UNPLACED = 0",
        f"  POOLPOLICY_LACKS_RULES = {int(bool(section.rules))}",
        *marked(section, [f"  {setting}" for setting in settings]),
        "endif",
    ]
    return "\n".join(lines)


def _last_section(guard: str) -> str:
    lines = [
        "# A pilot that lacks its site's rules takes no job.",
        "if $INT(POOLPOLICY_LACKS_RULES)",
        *(f"  {line}" for line in advertising(rule_attributes(_DROPPED))),
        f"  START = {start_with('$(START)', [_DROPPED])}",
    ]
    if guard:
        lines += ["elif $INT(POOLPOLICY_IS_UNPLACED)", f"  START = ($(START)) && {guard}"]
    return "\n".join([*lines, "endif"])


def advertising(attributes: dict[str, str]) -> list[str]:
    lines = [f"{name} = {value}" for name, value in attributes.items()]
    return [*lines, f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(attributes)}"]
