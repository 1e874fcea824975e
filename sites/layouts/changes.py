"""The difference between two layouts: in words, and whether it takes a restart."""

from collections.abc import Callable
from typing import Any

from poolpolicy.core.units import size
from sites.policy.classes import layout_choices, slots_part
from sites.policy.site import LayoutPolicy, SitePolicy

_LAYOUT_WORDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "kind": ("The layout changes", str),
    "hide_gpus": ("GPUs change", lambda hidden: "hidden" if hidden else "shown"),
    "cpus": ("A node's cores change", lambda cores: cores or "the node's own"),
    "memory_mb": ("A node's memory changes", lambda amount: size(amount) if amount else "the node's own"),
    "disk_mb": ("A node's disk changes", lambda amount: size(amount) if amount else "the node's own"),
    "reserved_cpus": ("Reserved cores change", str),
}


def layout_changes(old: LayoutPolicy, new: LayoutPolicy) -> list[str]:
    return [
        f"{title} from {show(getattr(old, field))} to {show(getattr(new, field))}."
        for field, (title, show) in _LAYOUT_WORDS.items()
        if getattr(old, field) != getattr(new, field)
    ]


def needs_restart(old: SitePolicy | None, new: SitePolicy, *, gains_nodes: bool) -> bool:
    """Returns whether slots change. With `gains_nodes`, some nodes have had no file of the site's yet."""

    def slots_of(policy: SitePolicy) -> object:
        return [(each.test, layout) for each, layout in layout_choices(policy)], slots_part(policy.layout)

    own, wanted = slots_of(SitePolicy("", "")), slots_of(new)
    return wanted != (slots_of(old) if old else own) or (gains_nodes and wanted != own)
