"""A daemon's settings, as it tells them: expanded, and with no word of which file set them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import number_of
from sites.policy.own_settings import END_MACRO, END_MARK


class DaemonKind(StrEnum):
    NODE = auto()
    PILOT = auto()
    SCHEDD = auto()
    NEGOTIATOR = auto()


_POLICY = r"(SLOT_TYPE_\d+_)?(START|RANK|MAXJOBRETIREMENTTIME|IS_OWNER|(PREEMPT|(WANT_)?SUSPEND|CONTINUE)(_VANILLA)?)"
_SLOTS = r"NUM_CPUS|MEMORY|MAX_SLOT_TYPES|(NUM_SLOTS|SLOT)_TYPE_\d+|MACHINE_RESOURCE_(NAMES|(INVENTORY_)?GPUS)"
_STARTD = (
    rf"{_POLICY}|{_SLOTS}|(SYSTEM_|SLOT\d+_)?STARTD_ATTRS|STARTD_SLOT_ATTRS|(ASSIGN|ENFORCE)_CPU_AFFINITY"
    r"|MODIFY_REQUEST_EXPR_\w+|MUST_MODIFY_REQUEST_EXPRS",
    r"SLOT_TYPE_\d+_\w+|SLOT\d+_\w+|STARTD\.\w+|POOLPOLICY\w+|MACHINE_RESOURCE_\w+",
)
# For each kind, the settings whose values are read, and those of which the name is enough.
WANTED = {
    DaemonKind.NODE: _STARTD,
    DaemonKind.PILOT: _STARTD,
    DaemonKind.SCHEDD: (
        r"(JOB_TRANSFORM|SUBMIT_REQUIREMENT|SYSTEM_PERIODIC_HOLD)_NAMES|(PROTECTED|IMMUTABLE)_JOB_ATTRS|DAEMON_LIST"
        r"|START_(VANILLA|LOCAL)_UNIVERSE",
        r"SCHEDD\.\w+|POOLPOLICY_QOS_(JUDGED|REFUSED)",
    ),
    DaemonKind.NEGOTIATOR: (
        r"NEGOTIATOR_(CONSIDER_(EARLY_)?PREEMPTION|PRE_JOB_RANK|(SLOT|JOB)_CONSTRAINT)|PREEMPTION_REQUIREMENTS"
        r"|[\w.]+_LIMIT|CONCURRENCY_LIMIT_DEFAULT\w*",
        r"NEGOTIATOR\.\w+|POOLPOLICY\w+",
    ),
}


@dataclass(frozen=True, eq=False)
class OwnConfig:
    """Names are in upper case. Daemons with the same settings share one of these, and are judged once."""

    knobs: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.knobs.get(name.upper(), "")

    def __contains__(self, name: str) -> bool:
        return name.upper() in self.knobs

    def named(self, pattern: str) -> list[str]:
        return sorted(name for name in self.knobs if re.fullmatch(pattern, name, re.IGNORECASE))

    def words(self, name: str) -> set[str]:
        """Returns the items of a list, in lower case."""
        return set(self[name].lower().replace(",", " ").split())

    def tree(self, name: str) -> syntax.Node | None:
        """Returns the parsed value, or None if it is not set or is no expression."""
        try:
            return syntax.unwrap(syntax.parse(syntax.to_new_syntax(self[name])))
        except syntax.ExpressionError:
            return None

    def number(self, name: str) -> float:
        """Returns the value of a plain number or truth value, and NaN for any other."""
        return number_of(tree.text if (tree := self.tree(name)) else "")

    def is_off(self, name: str) -> bool:
        return not self[name] or self.number(name) == 0

    def reads(self, name: str) -> set[str]:
        """Returns the lower-case names of the attributes that the value refers to."""
        parts = syntax.walk(tree) if (tree := self.tree(name)) else ()
        return {reference[1] for part in parts if (reference := syntax.reference(part))}

    @property
    def marks_values(self) -> bool:
        """Whether the daemon runs a file of ours that leaves a mark in each value that it builds on."""
        return END_MACRO in self

    def is_built_on(self, name: str) -> bool:
        return END_MARK in self[name]

    def before_ours(self, name: str) -> "OwnConfig":
        """Returns a config with that one setting, as it was before our file built on it."""
        tree = self.tree(name)
        marked = [part for part in syntax.walk(tree) if END_MARK in part.text] if tree else []
        whole = syntax.to_new_syntax(self[name])
        # The mark ends the parentheses that hold the daemon's own value, and the innermost such are the first.
        inner = [part for part in marked if re.search(rf"{re.escape(END_MARK)}\s*\)\Z", part.text)]
        own = min((part for part in inner if part.kind is syntax.Kind.PARENS), key=lambda p: len(p.text), default=None)
        return OwnConfig({name.upper(): syntax.unwrap(own).text if own else whole})
