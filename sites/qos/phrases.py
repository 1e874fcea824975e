"""Pieces of ClassAd expressions and config lines, for the schedd's file."""

from collections.abc import Iterable

from poolpolicy.core.condor.classads.literals import quote


def settings(macros: dict[str, str]) -> str:
    return "\n".join(f"{name} = {value}" for name, value in macros.items())


def append(setting: str, *names: str) -> str:
    return f"{setting} = $({setting}) {' '.join(names)}"


def span_of(attribute: str) -> str:
    """Exact to the second, and in days only past 48 hours, as people state these limits."""
    whole = f"ceiling({attribute})"
    days = f"ifThenElse({whole} > {48 * 3600}, {whole} / 86400, 0)"
    amounts = {"d": days, "h": f"{whole} / 3600 - 24 * {days}", "min": f"{whole} / 60 % 60", "s": f"{whole} % 60"}
    parts = [(f"{amount} != 0", f'strcat({amount}, " {unit}")') for unit, amount in amounts.items()]
    return f'({joined(" ", parts)} ?: "0 min")'


def joined(separator: str, cases: Iterable[tuple[str, str]]) -> str:
    """The texts whose conditions hold, or undefined if none does."""
    texts = list_of(f"ifThenElse({condition}, {text}, undefined)" for condition, text in cases)
    return f"join({quote(separator)}, {texts})"


def sum_of(terms: Iterable[str]) -> str:
    return f"sum({list_of(['0', *terms])})"


def list_of(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"
