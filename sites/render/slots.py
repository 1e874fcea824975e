"""The part of a node's file that gives the node the layout of its class."""

import textwrap

from sites.layouts.config import RESERVED_MEMORY, layout_sections, lent
from sites.policy import stamps
from sites.policy.classes import ENTRY_NAME, layout_choices, node_fits, slots_part
from sites.policy.own_settings import advertise
from sites.policy.site import LayoutPolicy, SitePolicy

_CHOICE = "POOLPOLICY_LAYOUT"


def facts_section(policy: SitePolicy) -> str:
    """Returns what a node must advertise for its slots to find the class that it found while it read the file."""
    lines = []
    if any(each.test.min_memory_mb for each in policy.classes):
        own_memory = lent("MEMORY:0")
        lines += [
            "# Classes go by the memory that the node's own config lends, whatever a layout makes of it.",
            f"POOLPOLICY_NODE_MEMORY = ifThenElse({own_memory} > 0, {own_memory}, $(DETECTED_MEMORY)) - "
            f"{RESERVED_MEMORY}",
            advertise({stamps.MEMORY: "$INT(POOLPOLICY_NODE_MEMORY)"}),
        ]
    if any(each.test.entries for each in policy.classes):
        lines += [
            "# Classes go by the node's factory entry. $INT stops the daemons at a name that does not parse.",
            'POOLPOLICY_ENTRY = ""',
            f"POOLPOLICY_ENTRY_TEST = 0 + ifThenElse(isString($({ENTRY_NAME}:0)), 1, 0)",
            "POOLPOLICY_HAS_ENTRY = $EVAL(POOLPOLICY_ENTRY_TEST)",
            "if $SUBSTR(POOLPOLICY_HAS_ENTRY,0,1)",
            f"  POOLPOLICY_ENTRY = $({ENTRY_NAME})",
            f"  SYSTEM_STARTD_ATTRS = $(SYSTEM_STARTD_ATTRS) {ENTRY_NAME}",
            "endif",
        ]
    return "\n".join(lines)


def slot_sections(policy: SitePolicy) -> list[str]:
    if not (choices := layout_choices(policy)):
        return _sections_of(policy.layout)
    layouts = list(dict.fromkeys([slots_part(policy.layout), *(layout for _, layout in choices)]))
    node = ('"$(NETWORK_HOSTNAME:$(FULL_HOSTNAME))"', "$(POOLPOLICY_ENTRY)", "$INT(POOLPOLICY_NODE_MEMORY)")
    # The choice is made in full first, since a layout changes the memory that it goes by.
    lines = ["# The node takes the layout of the first class that fits, and so the last here.", f"{_CHOICE} = 0"]
    for each, layout in reversed(choices):
        fits = f"POOLPOLICY_IN_CLASS = ifThenElse({node_fits(each.test, *node)}, 1, 0)"
        lines += [
            f"# Class {each.name}.",
            fits,
            "if $INT(POOLPOLICY_IN_CLASS)",
            f"  {_CHOICE} = {layouts.index(layout)}",
            "endif",
        ]
    sections = ["\n".join(lines)]
    for number, layout in enumerate(layouts):
        if body := "\n\n".join(_sections_of(layout)):
            is_chosen = f"POOLPOLICY_IS_CHOSEN = ifThenElse($({_CHOICE}) == {number}, 1, 0)"
            sections.append(
                "\n".join([is_chosen, "if $INT(POOLPOLICY_IS_CHOSEN)", textwrap.indent(body, "  "), "endif"])
            )
    return sections


def _sections_of(layout: LayoutPolicy) -> list[str]:
    return list(filter(None, [*layout_sections(layout), _size_section(layout)]))


def _size_section(layout: LayoutPolicy) -> str:
    if layout.kind == "keep":
        return ""
    return "\n".join(
        [
            "# The size that this node lends, against which the dashboard checks its slots.",
            f"POOLPOLICY_LENT_CPUS = {lent('NUM_CPUS')}",
            f"POOLPOLICY_LENT_MEMORY = {lent('MEMORY')} - {RESERVED_MEMORY}",
            advertise({stamps.CPUS: "$INT(POOLPOLICY_LENT_CPUS)", stamps.MEMORY: "$INT(POOLPOLICY_LENT_MEMORY)"}),
        ]
    )
