"""The files that enforce the QoS classes on Slurm."""

import re
from collections.abc import Iterator, Mapping
from importlib.resources import files as package_files

from poolpolicy.core.publishing.header import POOL, header, read_header
from sites.policy.names import is_name
from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.who import ANY_DOMAIN, Who
from sites.qos.verdict import automatic_classes

# Slurm counts minutes in 32 bits, and the two highest values mean "unset" and "unlimited".
MAX_MINUTES = 2**32 - 3
# Keeps an argument under Linux's limit of 128 KiB.
USERS_PER_COMMAND = 200

_ENTRY_POINTS = {"slurm": "slurm_hooks.lua", "slurm-module": "slurm_module.lua"}

# All that may stand between a file's header and its fixed code. No string can hold a quote, backslash or newline.
_TABLE = re.compile(
    r"local policy = \{\n"
    r"    enforce = (?:true|false),\n"
    r"    default_minutes = \d+,\n"
    r"    automatic = \{cpu = \{(?:\d+(?:, \d+)*)?\}, gpu = \{(?:\d+(?:, \d+)*)?\}\},\n"
    r"    classes = \{\n"
    r'(?:        \{name = "[\w.-]+", kind = "(?:cpu|gpu|any)", min = \d+, max = \d+, unlimited = (?:true|false), '
    r'users = (?:nil|"[\w.+@ -]+")\},\n)*'
    r"    \},\n"
    r"\}\n",
    re.ASCII,
)
_SHELL_LINE = re.compile(r"|#.*|sacctmgr --immediate [\w.+@=, -]+", re.ASCII)


def slurm_files(policy: PoolPolicy, revision: int) -> dict[str, str]:
    _check_policy(policy)
    opening = f"{header(POOL, revision, 'Slurm', '--')}\n\n{_table(policy)}"
    commands = "\n".join([header(POOL, revision, "Slurm's accounting database"), "", *_sacctmgr_lines(policy), ""])
    return {key: opening + _code(key) for key in _ENTRY_POINTS} | {"sacctmgr": commands}


def check_slurm_files(files: Mapping[str, str]) -> None:
    """A syntax error stops slurmctld at its next start, so a Lua file must be plain data and then our own code."""
    for key in (*_ENTRY_POINTS, "sacctmgr"):
        if read_header(files.get(key, "")) is None:
            raise ValueError(f"The {key} file is missing, or lacks its header.")
    for key in _ENTRY_POINTS:
        comments, _, body = files[key].partition("\n\n")
        table = _TABLE.match(body)
        if table is None or not all(line.startswith("-- ") for line in comments.splitlines()):
            raise ValueError(f"The {key} file has something other than names and numbers in its table of classes.")
        if body[table.end() :] != _code(key):
            raise ValueError(f"The code of the {key} file is cut short or altered.")
    for number, line in enumerate(files["sacctmgr"].split("\n"), start=1):
        if not _SHELL_LINE.fullmatch(line):
            raise ValueError(f"Line {number} of the sacctmgr file is not a plain sacctmgr command: {line[:80]!r}.")


def _check_policy(policy: PoolPolicy) -> None:
    if not 1 <= policy.default_minutes <= MAX_MINUTES:
        raise ValueError(f"Slurm needs a default time of 1 to {MAX_MINUTES:,} minutes, not {policy.default_minutes:,}.")
    for qos in policy.classes:
        if not is_name("word", qos.name):
            raise ValueError(f"{qos.name[:80]!r} cannot name a class. Use letters, digits and _ . -.")
        if qos.max_minutes > MAX_MINUTES:
            raise ValueError(f"Class {qos.name} is longer than Slurm can count. Use at most {MAX_MINUTES:,} minutes.")
        for user in qos.users.members:
            if not is_name("account", user):
                raise ValueError(f"{user[:80]!r}, in class {qos.name}, is no user name. Write alice or alice@domain.")


def _code(key: str) -> str:
    sources = ("slurm_verdict.lua", "slurm_nodes.lua", "slurm_request.lua", _ENTRY_POINTS[key])
    return "".join(f"\n{(package_files('sites.qos') / name).read_text(encoding='utf-8')}" for name in sources)


def _table(policy: PoolPolicy) -> str:
    positions = {qos.name: str(position) for position, qos in enumerate(policy.classes, start=1)}
    cpu, gpu = (", ".join(positions[qos.name] for qos in automatic_classes(policy, gpu)) for gpu in (False, True))
    return (
        "local policy = {\n"
        f"    enforce = {_boolean(policy.qos_mode == 'enforce')},\n"
        f"    default_minutes = {policy.default_minutes},\n"
        f"    automatic = {{cpu = {{{cpu}}}, gpu = {{{gpu}}}}},\n"
        f"    classes = {{\n{''.join(map(_row, policy.classes))}    }},\n"
        "}\n"
    )


def _row(qos: QosPolicy) -> str:
    users = "nil" if qos.users.is_everyone else f'" {" ".join(_accounts(qos.users))} "'
    return (
        f'        {{name = "{qos.name}", kind = "{qos.kind}", min = {qos.min_minutes}, max = {qos.max_minutes}, '
        f"unlimited = {_boolean(qos.unlimited)}, users = {users}}},\n"
    )


def _accounts(users: Who) -> list[str]:
    """Slurm knows no domain, so alice and alice@* both name the account alice. It knows no VO or token."""
    return list(dict.fromkeys(name.removesuffix(ANY_DOMAIN) for name in users.accounts))


def _boolean(value: bool) -> str:
    return "true" if value else "false"


def _sacctmgr_lines(policy: PoolPolicy) -> Iterator[str]:
    if not policy.classes:
        yield "# No class is defined, so there is nothing to run."
        return
    yield "# Run with sh, as a Slurm administrator. A command that finds nothing to change says so and does no harm."
    prefix = ""
    if policy.qos_mode != "enforce":
        yield "# The pool is in report mode, so the commands that set limits or grant access are comments."
        prefix = "# "
    for qos in policy.classes:
        name = qos.name.lower()
        yield ""
        yield f"sacctmgr --immediate add qos name={name}"
        changes = [f"qos where name={name} set MaxWall={-1 if qos.unlimited else qos.max_minutes}"]
        changes += [f"{holders} set qos+={name}" for holders in _holders(qos)]
        yield from (f"{prefix}sacctmgr --immediate modify {change}" for change in changes)


def _holders(qos: QosPolicy) -> Iterator[str]:
    if qos.users.is_everyone:
        yield "account where name=root"
        return
    accounts = _accounts(qos.users)
    for start in range(0, len(accounts), USERS_PER_COMMAND):
        yield f"user where name={','.join(accounts[start : start + USERS_PER_COMMAND])}"
