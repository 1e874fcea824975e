"""A setting of a daemon's own that no file of ours can make right, and the obstacle that it is to a change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from poolpolicy.core.units import listed
from sites.nodes.preflight.own_config import OwnConfig


@dataclass(frozen=True)
class Conflict:
    """`harm` and `fix` are sentences. `code` and `knob` tell conflicts apart, so that a reworded one stays accepted."""

    code: str
    knob: str
    harm: str
    fix: str
    # The harm comes with the new slots, and so only when the node restarts.
    at_restart: bool = False
    # The daemon already runs our file, and this has undone part of it.
    is_drift: bool = False

    def key(self, daemon: str) -> str:
        return f"{self.code} {self.knob} {daemon}"


@dataclass(frozen=True)
class Obstacle:
    conflict: Conflict
    daemons: tuple[str, ...]

    def __str__(self) -> str:
        return f"On {listed(list(self.daemons), most=6)}: {self.conflict.harm} {self.conflict.fix}"

    @property
    def keys(self) -> list[str]:
        return [self.conflict.key(daemon) for daemon in self.daemons]


def obstacles_of(conflicts: Mapping[str, Iterable[Conflict]]) -> list[Obstacle]:
    """Returns one obstacle for each conflict, with all the daemons that have it."""
    daemons: dict[Conflict, list[str]] = {}
    for daemon in sorted(conflicts):
        for conflict in dict.fromkeys(conflicts[daemon]):
            daemons.setdefault(conflict, []).append(daemon)
    return [Obstacle(conflict, tuple(names)) for conflict, names in daemons.items()]


def without(obstacles: Sequence[Obstacle], keys: set[str]) -> list[Obstacle]:
    """Returns the obstacles that are left on some daemon once those with these keys are taken out."""
    left = (
        (each.conflict, [name for name in each.daemons if each.conflict.key(name) not in keys]) for each in obstacles
    )
    return [Obstacle(conflict, tuple(names)) for conflict, names in left if names]


def overridden(
    config: OwnConfig, knob: str, effect: str, *, daemon: str, at_restart: bool = False, is_drift: bool = True
) -> Conflict:
    """Returns the conflict of a knob whose value is not, or would not be, the one in our file."""
    if f"{daemon}.{knob}" in config:
        harm = f"{daemon}.{knob} is set, which beats our file's {knob}, so {effect}."
        fix = f"Set plain {knob} instead, in a file that is read before ours."
    else:
        harm = f"{knob} is set again after our file, so {effect}."
        fix = "Move that setting to a file that sorts before ours. LOCAL_CONFIG_FILE is read after the whole folder."
    return Conflict("overridden", knob, harm, fix, at_restart, is_drift)


def unparsable(config: OwnConfig, knobs: Iterable[str], *, takes_comments: bool = True) -> Iterable[Conflict]:
    """Yields a conflict for each value that would be a syntax error inside our parentheses."""
    for knob in knobs:
        enclosed = OwnConfig({knob: f"({config[knob]}{chr(10) * takes_comments})"})
        if config[knob] and not config.is_built_on(knob) and enclosed.tree(knob) is None:
            harm = (
                f"{knob} is not a valid expression inside parentheses, so the daemon could stop when it reads our file."
            )
            yield Conflict(
                "unparsable", knob, harm, "Leave only the expression on that line, with no comment after it."
            )
