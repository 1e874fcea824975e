"""The rules that need no running pilot, as the Python that a GlideinWMS frontend matches jobs to entries with."""

import json
from collections.abc import Sequence

from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.places import Place
from sites.policy.site import SitePolicy
from sites.render.pilots.sections import Section
from sites.rules.kinds import ACCESS_KINDS
from sites.rules.rule import JobAttributes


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
    return [
        test
        for kind in ACCESS_KINDS
        for test in (*kind.frontend_tests(policy, attributes), *kind.entry_tests(policy, attributes))
    ]
