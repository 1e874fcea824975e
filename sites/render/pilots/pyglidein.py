"""Shell hooks for pyglidein's start-up script, and the job constraint for its server.

The hooks set `_condor_` variables: in 1.x these override every file, and in 2.0 they pass into the container.
"""

import shlex
from collections.abc import Sequence

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.publishing.header import PILOTS, header
from sites.policy import stamps
from sites.policy.places import Place
from sites.policy.site import SitePolicy
from sites.render.pilots import limits
from sites.render.pilots.choice import BEGIN_CHOICE, END_CHOICE, READ_SETTINGS, choice, marked
from sites.render.pilots.expressions import job_constraint
from sites.render.pilots.sections import Section, guard_of_unplaced, site_section
from sites.render.preference import as_number

_WHERE = (
    "# Source this in glidein_start.sh, just before the line that starts condor_master (1.x) or the container (2.0)."
)

_FUNCTIONS = r"""poolpolicy_knobs=
poolpolicy_variables='APPTAINER_NO_EVAL SINGULARITY_NO_EVAL'
# Apptainer and Singularity pass the prefixed copies on, even with --cleanenv or --containall.
poolpolicy_export() {
    export "$1=$2" "APPTAINERENV_$1=$2" "SINGULARITYENV_$1=$2"
    poolpolicy_variables="$poolpolicy_variables $1 APPTAINERENV_$1 SINGULARITYENV_$1"
}
poolpolicy_set() {
    poolpolicy_export "_condor_$1" "$2"
    poolpolicy_knobs="$poolpolicy_knobs $1"
}
poolpolicy_advertise() {
    poolpolicy_value=$(poolpolicy_own SYSTEM_STARTD_ATTRS)
    poolpolicy_set SYSTEM_STARTD_ATTRS "${poolpolicy_value:-COLLECTOR_HOST_STRING DedicatedScheduler} $1"
}
# Sets knob $1 of every slot type to what function $3 makes of the pilot's own value, which by default is $2.
# The plain knob will not do: a variable that refers to itself makes the startd spin, unless the config sets it too.
poolpolicy_extend() {
    for poolpolicy_type in 0 1 2 3 4 5 6 7 8 9 10; do
        poolpolicy_value=$(poolpolicy_own "SLOT_TYPE_${poolpolicy_type}_$1")
        poolpolicy_set "SLOT_TYPE_${poolpolicy_type}_$1" "$("$3" "${poolpolicy_value:-$2}")"
    done
}"""

IF_MANAGED = 'if [ -n "$poolpolicy_knobs" ]; then'
_HAND_OVER = (
    IF_MANAGED
    + r"""
    # Otherwise a container's shell would run the macros in these variables as commands.
    export APPTAINER_NO_EVAL=1 SINGULARITY_NO_EVAL=1
    # A pilot that starts with an empty environment still reads its config.
    [ ! -w "$poolpolicy_config" ] || {
        [ -z "$(tail -c 1 "$poolpolicy_config")" ] || echo
        echo '# Begin PoolPolicy'
        for poolpolicy_name in $poolpolicy_knobs; do
            printf '%s = %s\n' "$poolpolicy_name" "$(poolpolicy_own "$poolpolicy_name")"
        done
        echo '# End PoolPolicy'
    } >>"$poolpolicy_config" || exit 1
    # From here on, env -i keeps the policy's variables, and no others.
    poolpolicy_bin=$(mktemp -d "$PWD/.poolpolicy.XXXXXX") || exit 1
    {
        printf '#!/bin/sh\ncase $1 in (-i|-|--ignore-environment) shift; [ "$1" != -- ] || shift; set -- -i'
        for poolpolicy_name in $poolpolicy_variables; do printf ' "%s=$%s"' "$poolpolicy_name" "$poolpolicy_name"; done
        printf ' "$@" ;; esac\nexec /usr/bin/env "$@"\n'
    } >"$poolpolicy_bin/env" && chmod 755 "$poolpolicy_bin/env" || exit 1
    export PATH="$poolpolicy_bin:${PATH:-/usr/bin:/bin}"
fi
unset poolpolicy_settings"""
)


def render_site_hook(policy: SitePolicy, revision: int) -> str:
    lines = [header(policy.key, revision, f"site {policy.name}"), _WHERE, *_comments(limits.HOOK, policy)]
    settings = _settings(site_section(policy, revision, Place()))
    return "\n".join([*lines, READ_SETTINGS, _FUNCTIONS, *settings, _HAND_OVER, ""])


def render_pool_hook(sections: Sequence[Section], revision: int, site_attributes: Sequence[str]) -> str:
    lines = [header(PILOTS, revision, "the pyglidein pilots of every site"), _WHERE]
    lines += [BEGIN_CHOICE, READ_SETTINGS, *choice(sections, site_attributes), END_CHOICE, _FUNCTIONS]
    lines.append('case "$poolpolicy_key" in')
    for section in sections:
        comments = (f"# {comment}" for comment in [f"{section.title}.", *section.comments(limits.POOL_HOOK)])
        body = [*comments, *_settings(section), ";;"]
        lines += marked(section, [f"({section.key})", *(f"    {line}" for line in body)])
    lines.append("('')")
    if guard := guard_of_unplaced(sections, site_attributes):
        lines += [
            '    if [ -z "$poolpolicy_site" ]; then',
            *(f"        {line}" for line in extending_start(guard)),
            "    fi",
        ]
    lines += [
        "    ;;",
        "(*)",
        '    echo "This hook lacks the policy of site $poolpolicy_site. Export the name before the pull." >&2',
        "    exit 1",
        "esac",
    ]
    return "\n".join([*lines, _HAND_OVER, ""])


def render_constraint(policy: SitePolicy, revision: int) -> str:
    lines = [header(policy.key, revision, f"site {policy.name}"), *_comments(limits.CONSTRAINT, policy)]
    return "\n".join([*lines, job_constraint(policy), ""])


def _comments(form: str, policy: SitePolicy) -> list[str]:
    return [f"# {comment}" for comment in limits.comments(form, policy)]


def _settings(section: Section) -> list[str]:
    lines = advertising(section.attributes)
    if section.rank_bonus:
        lines += [
            f'poolpolicy_rank() {{ printf %s "{as_number("$1")} + "{shlex.quote(section.rank_bonus)}; }}',
            "poolpolicy_extend RANK '$(RANK:0)' poolpolicy_rank",
        ]
    if section.rules:
        has_rules = shlex.quote(f"MY.{stamps.SITE_KEY} =?= {quote(section.key)}")
        lines += [
            *extending_start(" && ".join(f"MY.{rule.attribute}" for rule in section.rules)),
            "# A 2.0 container that is given this variable and not the others takes no job.",
            "poolpolicy_value=${APPTAINERENV_GLIDEIN_Start_Extra:-${GLIDEIN_Start_Extra:-true}}",
            f'poolpolicy_export GLIDEIN_Start_Extra "($poolpolicy_value) && "{has_rules}',
            "# Sourced before 1.x has set the pilot up, the hook has not seen its config, so this stops the pilot.",
            "readonly _condor_START",
        ]
    return lines


def advertising(attributes: dict[str, str]) -> list[str]:
    lines = [f"poolpolicy_set {name} {shlex.quote(value)}" for name, value in attributes.items()]
    return [*lines, f"poolpolicy_advertise '{' '.join(attributes)}'"]


def extending_start(clause: str) -> list[str]:
    return [
        f'poolpolicy_start() {{ printf %s "($1) && "{shlex.quote(clause)}; }}',
        "poolpolicy_extend START '$(START)' poolpolicy_start",
    ]
