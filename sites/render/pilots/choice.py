"""Shell code that finds a starting pilot's section, and the marks by which `poolpolicy-pull -p` drops the others."""

from collections.abc import Sequence

from sites.render.pilots.sections import Section

BEGIN_CHOICE, END_CHOICE = "# Begin choice", "# End choice"

# `poolpolicy_own KNOB [VARIABLES]` prints the pilot's own value of a knob, from its variables or else its config.
READ_SETTINGS = r"""# In an HTCondor batch job, a config outside the scratch folder is the batch system's.
case ${CONDOR_CONFIG:-} in
    ("${_CONDOR_SCRATCH_DIR:-}"*) poolpolicy_config=${CONDOR_CONFIG:-} ;;
    (*) poolpolicy_config= ;;
esac
[ -f "$poolpolicy_config" ] || poolpolicy_config=
# Pilots may share a config, so what an earlier one added to it goes first.
if [ -w "$poolpolicy_config" ] && grep -q '^# Begin PoolPolicy$' "$poolpolicy_config"; then
    sed -i --follow-symlinks '/^# Begin PoolPolicy$/,/^# End PoolPolicy$/d' "$poolpolicy_config" || exit 1
fi
poolpolicy_settings=$(
    [ -z "$poolpolicy_config" ] || condor_config_val -dump -expand 2>/dev/null || cat "$poolpolicy_config"
    [ ! -f "${glidein_config:-}" ] || sed 's/ / = /' "$glidein_config"
)
poolpolicy_own() {
    eval "poolpolicy_value=\${_condor_$1:-\${_CONDOR_$1:-${2:-}}}"
    [ -n "$poolpolicy_value" ] ||
        poolpolicy_value=$(printf '%s\n' "$poolpolicy_settings" | grep -i "^ *$1 *=" | sed -n '$s/^[^=]*= *//p')
    printf %s "$poolpolicy_value"
}"""


def choice(sections: Sequence[Section], site_attributes: Sequence[str]) -> list[str]:
    """Sets `poolpolicy_site` to the pilot's name and `poolpolicy_key` to its section's key. Each may be empty."""
    lines = ["poolpolicy_site=", "poolpolicy_key="]
    for attribute in site_attributes:
        name = f"poolpolicy_own {attribute} '${{APPTAINERENV_{attribute}:-${{{attribute}:-}}}}'"
        lines.append(f"""[ -n "$poolpolicy_site" ] || poolpolicy_site=$({name} | tr -d '"' | sed 's/ *$//')""")
    return [
        *lines,
        "poolpolicy_host=$(poolpolicy_own NETWORK_HOSTNAME)",
        '[ -n "$poolpolicy_site$poolpolicy_host" ] || poolpolicy_host=$(hostname -f 2>/dev/null || uname -n)',
        'if [ -n "$poolpolicy_site" ]; then',
        *_case(_lower("poolpolicy_site"), {s.key: [f"'{name.lower()}'" for name in s.place.names] for s in sections}),
        *_case('"$poolpolicy_site"', {s.key: [f"'{name}'" for name in s.place.spellings] for s in sections}),
        "else",
        *_case(_lower("poolpolicy_host"), {s.key: [glob.lower() for glob in s.place.hosts] for s in sections}),
        "fi",
    ]


def marked(section: Section, lines: Sequence[str]) -> list[str]:
    """Marks lines as one site's, so that other sites' pilots drop them. All that names a user must be marked."""
    return [f"# Begin section {section.key}", *lines, "# End section"]


def _lower(variable: str) -> str:
    return f"""$(printf %s "${variable}" | LC_ALL=C tr A-Z a-z)"""


def _case(subject: str, patterns: dict[str, list[str]]) -> list[str]:
    branches = [f"        ({'|'.join(some)}) poolpolicy_key={key} ;;" for key, some in patterns.items() if some]
    return [f"    case {subject} in", *branches, "    esac"]
