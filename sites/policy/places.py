"""The names and hosts by which a slot with no stamp is known as a site's, and ClassAd tests of them.

sites/nodes/membership.py decides the same for the dashboard.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote

# A regular expression that is too large to compile would fit no host.
_GLOBS_IN_A_REGEXP = 40


@dataclass(frozen=True)
class Place:
    # These fit in any letter case.
    names: Sequence[str] = ()
    # These fit only as they are spelled. They tell twins apart: stored sites whose names differ only in letter case.
    spellings: Sequence[str] = ()
    except_spellings: Sequence[str] = ()
    # These count only for a slot with no name. Other sites' patterns in `except_hosts` win over them.
    hosts: Sequence[str] = ()
    except_hosts: Sequence[str] = ()


def slot_is_at(place: Place, site_attributes: Sequence[str]) -> str:
    """Returns a test of a slot ad. The first of `site_attributes` that holds a name decides."""
    test = host_fits(place, "MY.Machine")
    for attribute in reversed(site_attributes):
        name = f"MY.{attribute}"
        test = f'ifThenElse(isString({name}) && {name} =!= "", {name_fits(place, name)}, {test})'
    return test


def name_fits(place: Place, name: str) -> str:
    """Returns a test of whether the expression `name` gives one of the site's names."""
    tests = [f"{name} =?= {quote(spelling)}" for spelling in place.spellings]
    if place.names:
        # member() ignores case. A daemon has no stringList functions yet when it first reads its config.
        in_any_case = f"member({name}, {{{', '.join(map(quote, place.names))}}})"
        tests.append(" && ".join([in_any_case, *(f"{name} =!= {quote(other)}" for other in place.except_spellings)]))
    return " || ".join(tests) or "false"


def host_fits(place: Place, host: str) -> str:
    """Returns a test of whether the expression `host` fits one of the patterns."""
    if not place.hosts:
        return "false"
    test = any_fits(place.hosts, host)
    return f"{test} && !{any_fits(place.except_hosts, host)}" if place.except_hosts else test


def any_fits(globs: Sequence[str], host: str) -> str:
    batches = (globs[first : first + _GLOBS_IN_A_REGEXP] for first in range(0, len(globs), _GLOBS_IN_A_REGEXP))
    # The lookahead stands for a dollar sign, which a GlideinWMS pilot's shell would mangle.
    patterns = (f"^({'|'.join(map(_as_regexp, some))})(?!.)" for some in batches)
    tests = (f'regexp({quote(pattern)}, {host}, "i") =?= true' for pattern in patterns)
    return f"({' || '.join(tests)})"


def _as_regexp(glob: str) -> str:
    def translate(match: re.Match[str]) -> str:
        if len(part := match[0]) > 1:
            return "[^" + part[2:] if part[1] == "!" else part
        # Brackets and not backslashes, which old and new ClassAds read differently.
        return {"*": ".*", "?": "."}.get(part, f"[{part}]")

    # A backward range such as [9-0] fits nothing, and must not spoil the patterns beside it.
    if any(low > high for members in re.findall(r"\[(.*?)\]", glob) for low, high in re.findall("(.)-(.)", members)):
        return "(?!)"
    return re.sub(r"\[!?[\w.-]+\]|[*?.\[\]]", translate, glob)


def twins_among(names: Iterable[str]) -> list[list[str]]:
    """Each group of names that differ only in letter case, in order."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(name.lower(), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def may_overlap(globs: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    """Those of `globs` that might fit the same machine as one of `others`, to judge by their fixed ends."""
    ends = {_fixed_ends(glob) for glob in others}

    def overlaps(glob: str) -> bool:
        head, tail = _fixed_ends(glob)
        return any(
            (head.startswith(start) or start.startswith(head)) and (tail.endswith(end) or end.endswith(tail))
            for start, end in ends
        )

    return tuple(filter(overlaps, globs)) if ends else ()


def _fixed_ends(glob: str) -> tuple[str, str]:
    parts = re.split(r"[*?\[\]]", glob.lower())
    return parts[0], parts[-1]
