"""The one HTCondor file that the pilots of every site read, after their own config."""

from collections.abc import Sequence

from poolpolicy.condor.literals import quote
from poolpolicy.publishing.header import PILOTS, header
from sites.pilots import limits
from sites.pilots.expressions import advertised, named_rules, rank_bonus
from sites.policy import SitePolicy
from sites.site_file import advertise, as_number


def render_pilot_file(sites: Sequence[tuple[SitePolicy, int]], revision: int, site_attributes: Sequence[str]) -> str:
    sections = [header(PILOTS, revision, "the pilots of every site"), _name_section(site_attributes)]
    return "\n\n".join([*sections, *(_site_section(*site) for site in sites)]) + "\n"


def _name_section(site_attributes: Sequence[str]) -> str:
    lines = ["# The site name must be set above this file. A pilot of a site that is not named below is untouched."]
    lines.append('POOLPOLICY_PILOT_SITE = ""')
    # The first attribute that holds a name decides, so it is read last.
    for attribute in reversed(site_attributes):
        # $INT stops the daemons at a name that does not parse. $EVAL leaves it as text, which here begins with 0.
        lines += [
            f'POOLPOLICY_NAME_TEST = 0 + ifThenElse(isString($({attribute})) && $({attribute}) =!= "", 1, 0)',
            "POOLPOLICY_HAS_NAME = $EVAL(POOLPOLICY_NAME_TEST)",
            "if $SUBSTR(POOLPOLICY_HAS_NAME,0,1)",
            f"  POOLPOLICY_PILOT_SITE = $({attribute})",
            "endif",
        ]
    return "\n".join(lines)


def _site_section(policy: SitePolicy, revision: int) -> str:
    settings = advertise(advertised(policy, revision)).splitlines()
    if rules := named_rules(policy):
        settings.append(f"START = ($(START)) && {rules}")
    if bonus := rank_bonus(policy.tier):
        settings.append(f"RANK = {as_number('$(RANK:0)')} + {bonus}")
    lines = [
        f"# Site {policy.name}, revision {revision}.",
        *(f"# {comment}" for comment in limits.comments(limits.PILOT_FILE, policy)),
        f"POOLPOLICY_IS_HERE = ifThenElse($(POOLPOLICY_PILOT_SITE) =?= {quote(policy.name)}, 1, 0)",
        "if $INT(POOLPOLICY_IS_HERE)",
        *(f"  {setting}" for setting in settings),
        "endif",
    ]
    return "\n".join(lines)
