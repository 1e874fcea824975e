"""The reference of settings, commands, metrics and reasons, made from their declarations."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jobs.matching.causes import CAUSE_TITLES, Cause
from jobs.why_idle.meanings import REASON_MEANINGS, VERDICT_MEANINGS
from jobs.why_idle.outcome import Reason, Verdict
from poolpolicy.core.accounts.provider import SIGN_ON_SETTINGS
from poolpolicy.core.environment import SETTINGS
from poolpolicy.metrics import METRICS


def reference(commands: Any) -> str:
    """`commands` is what argparse's `add_subparsers` returns."""
    opening = "# Reference", "Made from the code, by `poolpolicy reference > docs/reference.md`."
    return "\n\n".join([*opening, *_settings(), *_commands(commands), *_metrics(), *_answers()]) + "\n"


def _settings() -> Iterator[str]:
    yield "## Settings"
    yield (
        "Settings are environment variables. Give every service the same ones. Lists are separated by commas, and an\n"
        "empty variable counts as not set. A bad value, or a name that is nearly a setting's, stops the command with\n"
        "one line that names it. HTCondor's bindings also read `CONDOR_CONFIG` and `_CONDOR_*`."
    )
    rows = ((f"`{name}`", each.default, each.meaning) for name, each in (SETTINGS | SIGN_ON_SETTINGS).items())
    yield _table(("Variable", "Default", "Meaning"), rows)


def _commands(commands: Any) -> Iterator[str]:
    yield "## Commands"
    yield "In a checkout, write `python3 manage.py` for `poolpolicy`."
    rows = []
    for summary in commands._get_subactions():
        arguments = [each for each in commands.choices[summary.dest]._actions if each.dest != "help"]
        needed = [each for each in arguments if each.required]
        rows.append((f"**`{' '.join([summary.dest, *map(_as_typed, needed)])}`**", "", _sentence(summary.help)))
        rows += [("", f"`{_as_typed(each)}`", _sentence(each.help)) for each in arguments if each.help]
    yield _table(("Command", "Argument", "Meaning"), rows)


def _as_typed(argument: argparse.Action) -> str:
    value = "\\|".join(argument.choices) if argument.choices else str(argument.metavar or argument.dest.upper())
    repeats = "..." * (argument.nargs in ("+", "*"))
    return " ".join([*argument.option_strings, *([] if argument.nargs == 0 else [value + repeats])])


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _metrics() -> Iterator[str]:
    yield "## Metrics"
    yield (
        "[`GET /metrics`](operations.md#metrics) gives these, each with `poolpolicy_` before its name.\n"
        "Those that end in `_total` are counters, and the others gauges.\n"
        "Those from `poll_age_seconds` on exist once there has been a poll."
    )
    rows = (
        (f"`{name}`", ", ".join(f"`{label}`" for label in each.labels), each.meaning.removesuffix("."))
        for name, each in METRICS.items()
    )
    yield _table(("Metric", "Labels", "Meaning"), rows)


def _answers() -> Iterator[str]:
    yield "## Verdicts and reasons"
    yield "Each idle or held job has one of each. [Why-idle](why-idle.md) says how they are found."
    yield _table(("Verdict", "Meaning"), ((f"`{each}`", VERDICT_MEANINGS[each]) for each in Verdict))
    yield _table(("Reason", "Meaning"), ((f"`{each}`", REASON_MEANINGS[each]) for each in Reason))
    yield "A stranded core counts under the first of these causes that keeps its nearest job off it."
    yield _table(("Cause", "On the pages"), ((f"`{each}`", CAUSE_TITLES[each]) for each in Cause))


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])
