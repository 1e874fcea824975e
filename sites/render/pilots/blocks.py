"""Paused sites and banned users, laid over the stored forms for pilots. Each test ends by the clock."""

import re
from collections.abc import Sequence
from xml.sax.saxutils import escape

from sites.policy import stamps
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.places import Place
from sites.policy.who import Who
from sites.render.pilots import limits, pilot_file, pyglidein
from sites.render.pilots.match_expr import entry_is_at
from sites.render.start import rule_attributes, start_with
from sites.rules.block import Blocked, ban_rule, is_banned
from sites.rules.rule import Rule

_END = '"no site is paused"]) and '
_BEGIN_BANS, _END_BANS = "# Begin bans\n", "# End bans\n"
_LINES = f"(?s:{_BEGIN_BANS}.*?{_END_BANS})"
# No test of a user holds the end of this clause, so its extent is known without parsing.
_CLAUSE = r"ifThenElse\(\(time\(\) (?:<|&lt;) .*?, false, true\) (?:&&|&amp;&amp;) "
_DECLARED = r'(?m:^ +<match_attr .* comment="for a ban"/>\n)'
_LAID_OVER = {
    limits.CONSTRAINT: re.compile(rf"^(?:time\(\) >= [0-9]+ && )?(?:{_CLAUSE})?", re.MULTILINE),
    limits.FRONTEND: re.compile(
        rf'(?<=match_expr=")all\(\[.*&quot;no site is paused&quot;\]\) and |(?<=start_expr="){_CLAUSE}|{_DECLARED}'
    ),
    limits.ENTRY: re.compile(f'(?<=type="expr" value="){_CLAUSE}'),
    **dict.fromkeys([limits.PILOT_FILE, limits.HOOK, limits.POOL_HOOK], re.compile(_LINES)),
}
# Where a clause goes in the forms that are XML.
_STARTS = {
    limits.ENTRY: r'(?m)^<attr name="GLIDEIN_Entry_Start" .*? value="',
    limits.FRONTEND: r'(?m)^<match start_expr="',
}


def with_pilot_blocks(files: dict[str, str], blocks: Sequence[Blocked]) -> dict[str, str]:
    """A blocked machine changes nothing here, since a new pilot may start on any other."""
    files, blocks = without_pilot_blocks(files), [block for block in blocks if not block.machine]
    if blocks and limits.CONSTRAINT in files:
        comments, _, constraint = files[limits.CONSTRAINT].removesuffix("\n").rpartition("\n")
        pause = max((block.until for block in blocks if not block.user), default=0)
        is_open = f"time() >= {pause} && " if pause else ""
        files[limits.CONSTRAINT] = f"{comments}\n{is_open}{_clause(blocks, scope='')}{constraint}\n"
    if blocks and limits.FRONTEND in files:
        tests = f"all([{''.join(f'{_lets_through(block)}, ' for block in blocks)}{_END}"
        files[limits.FRONTEND] = _inserted(files[limits.FRONTEND], r'(?m)^ +match_expr="', tests)
        files[limits.FRONTEND] = _with_attributes(files[limits.FRONTEND])
    if rule := ban_rule(blocks):
        files |= {name: _inserted(files[name], _STARTS[name], _clause(blocks)) for name in files.keys() & _STARTS}
        files |= {name: _in_hook(files[name], rule) for name in files.keys() & {limits.HOOK, limits.POOL_HOOK}}
        files |= {name: files[name] + _for_config(rule) for name in files.keys() & {limits.PILOT_FILE}}
    return files


def without_pilot_blocks(files: dict[str, str]) -> dict[str, str]:
    return {name: _LAID_OVER[name].sub("", text) if name in _LAID_OVER else text for name, text in files.items()}


def _inserted(xml: str, after: str, text: str) -> str:
    return re.sub(after, lambda start: start[0] + escape(text, {'"': "&quot;"}), xml)


def _with_attributes(frontend: str) -> str:
    """A frontend fetches only the job attributes that its form declares."""
    absent = [
        name
        for name in IDENTITY_ATTRIBUTES
        if f"job.get(&quot;{name}&" in frontend and f'name="{name}"' not in frontend
    ]
    lines = "".join(f'      <match_attr name="{name}" type="string" comment="for a ban"/>\n' for name in absent)
    return re.sub(r'(?m)^ +<match_attr name="User" .*\n', lambda line: line[0] + lines, frontend)


def _clause(blocks: Sequence[Blocked], scope: str = "TARGET.") -> str:
    return f"ifThenElse({tests}, false, true) && " if (tests := is_banned(blocks, scope)) else ""


def _lets_through(block: Blocked) -> str:
    place = Place((block.site_name, *block.former_names), except_spellings=block.twins)
    applies = Who.of(block.user).as_python() if block.user else f"({entry_is_at(place, block.site_attributes)})"
    # A frontend gives the expression no modules of its own.
    return f'not {applies} or __import__("time").time() >= {block.until}'


def _for_config(rule: Rule) -> str:
    settings = [*pilot_file.advertising(rule_attributes(rule)), f"START = {start_with('$(START)', [rule])}"]
    return _only(f"if defined {stamps.SITE_KEY}", settings, "endif")


def _in_hook(hook: str, rule: Rule) -> str:
    """Only a pilot of a managed site has been given knobs by then."""
    lines = [*pyglidein.advertising(rule_attributes(rule)), *pyglidein.extending_start(f"MY.{rule.attribute}")]
    head, found, tail = hook.rpartition(pyglidein.IF_MANAGED)
    return head + _only(found, lines, "fi") + found + tail if found else hook


def _only(condition: str, lines: list[str], end: str) -> str:
    return _BEGIN_BANS + "\n".join([condition, *(f"  {line}" for line in lines), end, _END_BANS])
