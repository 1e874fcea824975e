"""What is said of one obstacle."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobs.why_idle.outcome import Reason
from poolpolicy.core.units import listed


@dataclass(frozen=True)
class Words:
    reason: Reason
    # The same for jobs that differ only in their figures.
    headline: str
    cause: str
    # Followed as written, it removes the obstacle.
    remedy: str
    # What the remedy needs beside it where the cause is not given.
    aside: str = ""
    # The job's attribute that the remedy sets, to a value that every clause accepts.
    changes: str = ""


def remedy_of(words: Sequence[Words], *, with_asides: bool = True) -> str:
    words = list({each.changes or each.remedy: each for each in reversed(words)}.values())[::-1]
    remedies = (f"{each.remedy} ({each.aside})" if each.aside and with_asides else each.remedy for each in words)
    return listed(list(dict.fromkeys(remedies)), most=12)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
