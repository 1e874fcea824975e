"""The rules that need no running pilot, as the Python that a GlideinWMS frontend matches jobs to entries with."""

import json
from collections.abc import Sequence

from sites.policy.classes import ENTRY_NAME
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.places import Place
from sites.policy.site import NodeTest, SitePolicy
from sites.render.pilots.sections import Section
from sites.rules.gpu import entry_has_gpus
from sites.rules.kinds import ACCESS_KINDS
from sites.rules.rule import ENTRY_RESOURCES, JobAttributes

# What the expression may read of a factory entry, beside its site, each with its type.
ENTRY_ATTRIBUTES = {ENTRY_RESOURCES: "string", "EntryName": "string", "GLIDEIN_MaxMemMBs": "int"}
_NAME = f'str(glidein["attrs"].get("EntryName") or glidein["attrs"].get("{ENTRY_NAME}", "")).lower()'
_MEMORY = 'str(glidein["attrs"].get("GLIDEIN_MaxMemMBs"))'


def match_expr(sections: Sequence[Section], site_attributes: Sequence[str]) -> tuple[str, JobAttributes]:
    """Returns the expression, and the job attributes that the frontend must fetch for it."""
    attributes = {"owner": ("Owner", "string"), "user": ("User", "string")}
    guarded = [
        f"(not ({entry_is_at(section.place, site_attributes)}) or {' and '.join(tests)})"
        for section in sections
        if (tests := _tests(section.policy, attributes) if section.policy else ["False"])
    ]
    expression = " and ".join(guarded) or "True"
    read = [name for name in IDENTITY_ATTRIBUTES if f'job.get("{name}")' in expression]
    return expression, attributes | {name.lower(): (name, "string") for name in read}


def entry_is_at(place: Place, site_attributes: Sequence[str]) -> str:
    name = "str(" + " or ".join([*(f'glidein["attrs"].get("{each}")' for each in site_attributes), '""']) + ")"
    test = f"{name}.lower() in {json.dumps([each.lower() for each in place.names])}"
    if place.except_spellings:
        test += f" and {name} not in {json.dumps(place.except_spellings)}"
    return f"{test} or {name} in {json.dumps(place.spellings)}" if place.spellings else test


def _tests(policy: SitePolicy, attributes: JobAttributes) -> list[str]:
    """Where an entry does not tell which class its pilots will be in, a job that any of them takes gets a pilot."""
    tests = {
        name: [
            test
            for kind in ACCESS_KINDS
            for test in (*kind.frontend_tests(each, attributes), *kind.entry_tests(each, attributes))
        ]
        for name, each in policy.by_class.items()
    }
    rest = tests[""]
    for each in reversed(policy.classes):
        if tests[each.name] != rest:
            may_fit, must_fit = _entry_fits(each.test)
            rest = [
                f"({' and '.join(may_fit + tests[each.name]) or True} or {' and '.join([f'not ({must_fit})', *rest])})"
            ]
    return rest


def _entry_fits(test: NodeTest) -> tuple[list[str], str]:
    """Returns the tests of whether an entry's pilots may be in the class, and one of whether all of them are."""
    # A frontend gives the expression no modules of its own, and only a generator's first list can read `glidein`.
    named = (
        f'any(__import__("fnmatch").fnmatchcase(name, glob) for name in [{_NAME}] for glob in '
        f"{json.dumps([glob.lower() for glob in test.entries])})"
    )
    may, must = [named] * bool(test.entries), ["False"] if test.hosts or (test.min_gpus or 0) > 1 else []
    # GlideinWMS hides GPUs that the entry does not list.
    may += [entry_has_gpus()] * bool(test.min_gpus)
    if test.min_memory_mb:
        is_stated = f'({_MEMORY}.isdecimal() and {_MEMORY} != "0")'
        may.append(f"(not {is_stated} or int({_MEMORY}) >= {test.min_memory_mb})")
        must.append(is_stated)
    return may, "False" if "False" in must else " and ".join(must + may)
