"""Config lines that build on what a daemon's own config has set, and that a later file can still override."""

from collections.abc import Callable

END_MACRO = "POOLPOLICY_END"
# The text by which a daemon's expanded value shows that a file of ours has built on it.
END_MARK = "/* PoolPolicy */"
END_SECTION = (
    "# This follows each value of the daemon's own. Its line break ends a // comment in that value.\n"
    f"{END_MACRO} @=end\n//\n{END_MARK}\n@end"
)
# The slot types that a node can have without raising MAX_SLOT_TYPES.
OWN_SLOT_TYPES = range(1, 11)
# The type of the slots of a node that defines none.
DEFAULT_SLOT_TYPE = 0


def own(knob: str, default: str) -> str:
    """Returns the knob's value in parentheses. In the knob's own definition, that is its earlier value."""
    return f"($({knob}:{default}) $({END_MACRO}))"


def built_on(knob: str, default: str, build: Callable[[str], str], daemon: str = "STARTD") -> str:
    """Returns lines that set the knob to `build(its own value)`.

    A prefixed knob beats the plain one even from an earlier file, so it is built on too. It is never added, since
    the admin's later plain setting would then be ignored.
    """
    plain, prefixed = (f"{name} = {build(own(name, default))}" for name in (knob, f"{daemon}.{knob}"))
    return f"{plain}\nif defined {daemon}.{knob}\n  {prefixed}\nendif"


def advertise(attributes: dict[str, str], daemon: str = "STARTD") -> str:
    """Admins often replace STARTD_ATTRS in a later file, and seldom the second list."""
    lists = (f"{daemon}_ATTRS", f"SYSTEM_{daemon}_ATTRS")
    lines = [f"{name} = {value}" for name, value in attributes.items()]
    return "\n".join([*lines, *(f"{name} = $({name}) {' '.join(attributes)}" for name in lists)])
