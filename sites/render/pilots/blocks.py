"""Paused sites, downtimes and banned users, laid over the stored forms for pilots. Each test ends by the clock."""

import re
from collections.abc import Sequence
from dataclasses import replace
from xml.sax.saxutils import escape

from sites.policy import stamps
from sites.policy.clock import UNSTATED_SECONDS
from sites.policy.identities import IDENTITY_ATTRIBUTES
from sites.policy.job_attributes import JUST_CLAIMED
from sites.policy.places import Place
from sites.policy.submit_names import RUNTIMES
from sites.policy.who import Who
from sites.render.blocks import is_covered
from sites.render.pilots import limits, pilot_file, pyglidein
from sites.render.pilots.match_expr import entry_is_at
from sites.render.start import rule_attributes, start_with
from sites.rules.block import DRAIN_RULE, Blocked, ban_rule, is_banned
from sites.rules.rule import Rule

_END = '"no site is paused"]) and '
_BEGIN_BANS, _END_BANS = "# Begin bans\n", "# End bans\n"
_LINES = f"(?s:{_BEGIN_BANS}.*?{_END_BANS})"
# No test of a user holds the end of this clause, so its extent is known without parsing.
_CLAUSE = r"ifThenElse\(\(time\(\) (?:<|&lt;) .*?, false, true\) (?:&&|&amp;&amp;) "
_DECLARED = r'(?m:^ +<match_attr .* comment="for a (?:ban|downtime)"/>\n)'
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
    """A blocked machine changes no request, since a new pilot may start on any other."""
    files, of_requests = without_pilot_blocks(files), [block for block in blocks if not block.machine]
    if of_requests and limits.CONSTRAINT in files:
        comments, _, constraint = files[limits.CONSTRAINT].removesuffix("\n").rpartition("\n")
        pause = max((block.until for block in of_requests if not block.user and not block.starts), default=0)
        is_open = f"time() >= {pause} && " if pause else ""
        refusing = [is_banned(blocks, ""), *(f"({block.refuses_ahead('')})" for block in of_requests if block.starts)]
        files[limits.CONSTRAINT] = f"{comments}\n{is_open}{_clause(refusing)}{constraint}\n"
    if of_requests and limits.FRONTEND in files:
        tests = f"all([{''.join(f'{_lets_through(block)}, ' for block in of_requests)}{_END}"
        files[limits.FRONTEND] = _inserted(files[limits.FRONTEND], r'(?m)^ +match_expr="', tests)
        files[limits.FRONTEND] = _with_attributes(files[limits.FRONTEND])
    # A downtime may start between the startd's two looks at a new claim, which would crash it.
    down = " || ".join(f"({b.refuses_ahead()} && {is_covered(b)} && !({JUST_CLAIMED}))" for b in blocks if b.starts)
    if rules := list(filter(None, [ban_rule(blocks), replace(DRAIN_RULE, expression=f"!({down})") if down else None])):
        clause = _clause([is_banned(blocks), down])
        files |= {name: _inserted(files[name], _STARTS[name], clause) for name in files.keys() & _STARTS}
        files |= {name: _in_hook(files[name], rules) for name in files.keys() & {limits.HOOK, limits.POOL_HOOK}}
        files |= {name: files[name] + _for_config(rules) for name in files.keys() & {limits.PILOT_FILE}}
    return files


def without_pilot_blocks(files: dict[str, str]) -> dict[str, str]:
    return {name: _LAID_OVER[name].sub("", text) if name in _LAID_OVER else text for name, text in files.items()}


def _inserted(xml: str, after: str, text: str) -> str:
    return re.sub(after, lambda start: start[0] + escape(text, {'"': "&quot;"}), xml)


def _with_attributes(frontend: str) -> str:
    """A frontend fetches only the job attributes that its form declares."""
    wanted = dict.fromkeys(IDENTITY_ATTRIBUTES, ("string", "ban")) | dict.fromkeys(dict(RUNTIMES), ("int", "downtime"))
    lines = "".join(
        f'      <match_attr name="{name}" type="{kind}" comment="for a {cause}"/>\n'
        for name, (kind, cause) in wanted.items()
        if f"job.get(&quot;{name}&" in frontend and f'name="{name}"' not in frontend
    )
    return re.sub(r'(?m)^ +<match_attr name="User" .*\n', lambda line: line[0] + lines, frontend)


def _clause(refusing: Sequence[str]) -> str:
    return f"ifThenElse({tests}, false, true) && " if (tests := " || ".join(filter(None, refusing))) else ""


def _lets_through(block: Blocked) -> str:
    place = Place((block.site_name, *block.former_names), except_spellings=block.twins)
    applies = Who.of(block.user).as_python() if block.user else f"({entry_is_at(place, block.site_attributes)})"
    # A frontend gives the expression no modules of its own.
    now, seconds = '__import__("time").time()', str(UNSTATED_SECONDS * block.drain)
    for name, unit in reversed(RUNTIMES) if block.drain else ():
        seconds = f'(max(job.get("{name}"), 0) * {unit} if type(job.get("{name}")) in (int, float) else {seconds})'
    return f"not {applies} or {now} >= {block.until}" + f" or {now} + {seconds} < {block.starts}" * bool(block.starts)


def _for_config(rules: Sequence[Rule]) -> str:
    settings = [*pilot_file.advertising(_attributes(rules)), f"START = {start_with('$(START)', rules)}"]
    return _only(f"if defined {stamps.SITE_KEY}", settings, "endif")


def _attributes(rules: Sequence[Rule]) -> dict[str, str]:
    return {name: text for rule in rules for name, text in rule_attributes(rule).items()}


def _in_hook(hook: str, rules: Sequence[Rule]) -> str:
    """Only a pilot of a managed site has been given knobs by then."""
    named = " && ".join(f"MY.{rule.attribute}" for rule in rules)
    lines = [*pyglidein.advertising(_attributes(rules)), *pyglidein.extending_start(named)]
    head, found, tail = hook.rpartition(pyglidein.IF_MANAGED)
    return head + _only(found, lines, "fi") + found + tail if found else hook


def _only(condition: str, lines: list[str], end: str) -> str:
    return _BEGIN_BANS + "\n".join([condition, *(f"  {line}" for line in lines), end, _END_BANS])
