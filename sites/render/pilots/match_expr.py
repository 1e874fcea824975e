"""The rules that read the job alone, as the Python that a GlideinWMS frontend matches jobs to entries with."""

import json
from collections.abc import Sequence

from sites.policy.places import Place
from sites.policy.site import SitePolicy, TierPolicy, UserList
from sites.render.pilots.sections import Section

# For each job attribute in lower case, its one spelling and its type: Python minds case, and ClassAds do not.
JobAttributes = dict[str, tuple[str, str]]


def job_attributes(policies: Sequence[SitePolicy]) -> JobAttributes:
    attributes = {"owner": ("Owner", "string"), "user": ("User", "string")}
    for tier in (policy.tier for policy in policies):
        if tier.mode == "restricted" and tier.job_attribute:
            kind = "string" if tier.job_values else "bool"
            attributes.setdefault(tier.job_attribute.lower(), (tier.job_attribute, kind))
    return attributes


def match_expr(sections: Sequence[Section], site_attributes: Sequence[str]) -> str:
    attributes = job_attributes([section.policy for section in sections if section.policy])
    names = [f'glidein["attrs"].get("{attribute}")' for attribute in site_attributes]
    site = "str(" + " or ".join([*names, '""']) + ")"
    guarded = [
        f"(not ({_name_fits(section.place, site)}) or {' and '.join(tests)})"
        for section in sections
        if (tests := _tests(section.policy, attributes) if section.policy else ["False"])
    ]
    return " and ".join(guarded) or "True"


def _name_fits(place: Place, name: str) -> str:
    test = f"{name}.lower() in {json.dumps([each.lower() for each in place.names])}"
    if place.except_spellings:
        test += f" and {name} not in {json.dumps(place.except_spellings)}"
    return f"{test} or {name} in {json.dumps(place.spellings)}" if place.spellings else test


def _tests(policy: SitePolicy, attributes: JobAttributes) -> list[str]:
    tests = _qualifies(policy.tier, attributes) if policy.tier.mode == "restricted" else []
    if policy.allowed_users is not None:
        tests.append(_user_is_in(policy.allowed_users))
    if policy.denied_users.members:
        tests.append(f"not {_user_is_in(policy.denied_users)}")
    return tests


def _qualifies(tier: TierPolicy, attributes: JobAttributes) -> list[str]:
    tests = []
    if tier.job_attribute:
        value = f'job.get("{attributes[tier.job_attribute.lower()][0]}")'
        tests.append(f"{value} in {json.dumps(tier.job_values)}" if tier.job_values else f"{value} is True")
    if tier.users is not None:
        tests.append(_user_is_in(tier.users))
    return tests or ["False"]


def _user_is_in(users: UserList) -> str:
    lists = {"Owner": users.of_any_domain, "User": users.with_domain}
    tests = [f'job.get("{attribute}") in {json.dumps(names)}' for attribute, names in lists.items() if names]
    if users.of_home_domains and users.home_domains:
        homes = json.dumps([domain.lower() for domain in users.home_domains])
        is_home = f'("%s" % job.get("User")).partition("@")[2].lower() in {homes}'
        tests.append(f'(job.get("Owner") in {json.dumps(users.of_home_domains)} and {is_home})')
    return f"({' or '.join(tests) or 'False'})"
