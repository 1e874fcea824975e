"""Shell hooks for pyglidein's start-up script, and the job constraint for its server.

The hooks set `_condor_` variables: in 1.x these override every file, and in 2.0 they pass into the container.
"""

import shlex
from collections.abc import Sequence

from poolpolicy.condor.literals import quote
from poolpolicy.publishing.header import PILOTS, header
from sites import stamps
from sites.pilots import limits
from sites.pilots.expressions import advertised, job_constraint, named_rules, rank_bonus
from sites.policy import SitePolicy
from sites.site_file import as_number

_WHERE = (
    "# Source this in glidein_start.sh, just before the line that starts condor_master (1.x) or the container (2.0)."
)


def render_site_hook(policy: SitePolicy, revision: int) -> str:
    lines = [header(policy.key, revision, f"site {policy.name}"), _WHERE, *_comments(limits.HOOK, policy)]
    return "\n".join([*lines, *_exports(policy, revision), ""])


def render_pool_hook(sites: Sequence[tuple[SitePolicy, int]], revision: int, site_attributes: Sequence[str]) -> str:
    lines = [header(PILOTS, revision, "the pyglidein pilots of every site"), _WHERE, "poolpolicy_site="]
    for attribute in site_attributes:
        value = f'"${{_condor_{attribute}:-${{{attribute}:-}}}}"'
        lines.append(f"""[ -n "$poolpolicy_site" ] || poolpolicy_site=$(printf %s {value} | tr -d '"')""")
    lines.append('case "$poolpolicy_site" in')
    for policy, site_revision in sites:
        body = [*_comments(limits.POOL_HOOK, policy), *_exports(policy, site_revision), ";;"]
        lines += [f"'{policy.name}')", *(f"    {line}" for line in body)]
    return "\n".join([*lines, "esac", ""])


def render_constraint(policy: SitePolicy, revision: int) -> str:
    lines = [header(policy.key, revision, f"site {policy.name}"), *_comments(limits.CONSTRAINT, policy)]
    return "\n".join([*lines, job_constraint(policy), ""])


def _comments(form: str, policy: SitePolicy) -> list[str]:
    return [f"# {comment}" for comment in limits.comments(form, policy)]


def _exports(policy: SitePolicy, revision: int) -> list[str]:
    attributes = advertised(policy, revision)
    lines = [f"export _condor_{name}={shlex.quote(value)}" for name, value in attributes.items()]
    lines.append(f'export _condor_STARTD_ATTRS="{_own("STARTD_ATTRS")} {" ".join(attributes)}"')
    if bonus := rank_bonus(policy.tier):
        lines.append(f'export _condor_RANK="{as_number(_own("RANK", ":0"))} + "{shlex.quote(bonus)}')
    if rules := named_rules(policy):
        is_stamped = shlex.quote(f"MY.{stamps.SITE_KEY} =?= {quote(policy.key)}")
        lines += [
            f'export _condor_START="({_own("START")}) && {rules}"',
            "# Sourced too early, this stops the pilot, which would otherwise have the stamps without the rules.",
            "readonly _condor_START",
            "# A 2.0 container that does not get the variables above takes no job.",
            f'export GLIDEIN_Start_Extra="(${{GLIDEIN_Start_Extra:-true}}) && "{is_stamped}',
        ]
    return lines


def _own(macro: str, default: str = "") -> str:
    """The pilot's own value, for use within double quotes: its variable if it has one, else its config's macro."""
    return f"${{_condor_{macro}:-\\$({macro}{default})}}"
