"""The rules that read the job alone, as the Python that a GlideinWMS frontend matches jobs to entries with."""

import json
from collections.abc import Sequence

from sites.policy.places import Place
from sites.policy.site import SitePolicy
from sites.render.pilots.sections import Section
from sites.rules.kinds import ACCESS_KINDS
from sites.rules.rule import JobAttributes


def match_expr(sections: Sequence[Section], site_attributes: Sequence[str]) -> tuple[str, JobAttributes]:
    """Returns the expression, and the job attributes that the frontend must fetch for it."""
    attributes = {"owner": ("Owner", "string"), "user": ("User", "string")}
    names = [f'glidein["attrs"].get("{attribute}")' for attribute in site_attributes]
    site = "str(" + " or ".join([*names, '""']) + ")"
    guarded = [
        f"(not ({_name_fits(section.place, site)}) or {' and '.join(tests)})"
        for section in sections
        if (tests := _tests(section.policy, attributes) if section.policy else ["False"])
    ]
    return " and ".join(guarded) or "True", attributes


def _name_fits(place: Place, name: str) -> str:
    test = f"{name}.lower() in {json.dumps([each.lower() for each in place.names])}"
    if place.except_spellings:
        test += f" and {name} not in {json.dumps(place.except_spellings)}"
    return f"{test} or {name} in {json.dumps(place.spellings)}" if place.spellings else test


def _tests(policy: SitePolicy, attributes: JobAttributes) -> list[str]:
    return [test for kind in ACCESS_KINDS for test in kind.frontend_tests(policy, attributes)]
