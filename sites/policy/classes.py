"""Which class a node is in, as ClassAd expressions. sites/nodes/classes.py decides the same for the dashboard."""

from collections.abc import Callable, Collection
from dataclasses import replace

from poolpolicy.core.condor.classads.literals import quote
from sites.policy import stamps
from sites.policy.places import any_fits
from sites.policy.site import LayoutPolicy, NodeClass, NodeTest, SitePolicy
from sites.policy.who import EVERYONE, NOBODY

ENTRY_NAME = "GLIDEIN_Entry_Name"
MAX_CLASSES = 20


def class_expression(policy: SitePolicy) -> str:
    """Returns the name of a slot's class. It reads nothing that a claim changes, or that a dynamic slot has less of."""
    expression, memory = '""', f"(MY.{stamps.MEMORY} ?: MY.TotalMemory)"
    for each in reversed(policy.classes):
        expression = (
            f"ifThenElse({node_fits(each.test, 'MY.Machine', f'MY.{ENTRY_NAME}', memory)}, {quote(each.name)}, "
            f"{expression})"
        )
    return expression


def node_fits(test: NodeTest, host: str, entry: str, memory: str) -> str:
    """Returns a test that is true or false. The other arguments are expressions for what the node is."""
    tests = [any_fits(globs, name) for globs, name in ((test.hosts, host), (test.entries, entry)) if globs]
    least = ((test.min_gpus, "MY.TotalGPUs"), (test.min_memory_mb, memory))
    return " && ".join(tests + [f"({has} >= {bound}) =?= true" for bound, has in least if bound])


def is_in(names: Collection[str], policy: SitePolicy) -> str:
    """Returns a test of whether a slot is in one of these classes. "" stands for being in none."""
    if "" in names:
        return " && ".join(f"MY.{stamps.CLASS} =!= {quote(name)}" for name in policy.by_class if name not in names)
    return " || ".join(f"MY.{stamps.CLASS} =?= {quote(name)}" for name in names)


def per_class(policy: SitePolicy, expression_of: Callable[[str], str]) -> str:
    """Returns an expression that on each slot is `expression_of(its class)`. Classes that agree need no test."""
    alike: dict[str, list[str]] = {}
    for name in policy.by_class:
        alike.setdefault(expression_of(name), []).append(name)
    del alike[expression := expression_of("")]
    for other, names in reversed(alike.items()):
        expression = f"ifThenElse({is_in(names, policy)}, {other}, {expression})"
    return expression


def slots_part(layout: LayoutPolicy) -> LayoutPolicy:
    """Returns the layout without what changes no slot."""
    if layout.kind == "keep":
        return LayoutPolicy(hide_gpus=layout.hide_gpus)
    return replace(layout, hide_gpus=False, high_priority_users=EVERYONE, never_suspend=NOBODY)


def layout_choices(policy: SitePolicy) -> list[tuple[NodeClass, LayoutPolicy]]:
    """Returns the classes that a node tries for its layout, in order. If none fits, it takes the site's.

    A class that is picked by GPUs is not among them, since a node does not know its GPUs while it reads its config.
    """
    choices = [
        (each, slots_part(policy.by_class[each.name].layout)) for each in policy.classes if not each.test.min_gpus
    ]
    while choices and choices[-1][1] == slots_part(policy.layout):
        choices.pop()
    return choices
