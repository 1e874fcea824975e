"""Sizes, durations and counts, as people read and type them."""

import math
import re
from datetime import UTC, datetime

_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) *(?:([kmgt])(?:i?b)?)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:,[0-9]{3})+(?![0-9,]).*")
_MEGABYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,6})?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?) *")
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])")
_MINUTES = {"w": 7 * 24 * 60, "d": 24 * 60, "h": 60, "m": 1}


def parse_megabytes(text: str) -> int:
    """`4GB`, `4 gb`, `4096` or `4,096 MB`. As in HTCondor, a GB is 1,024 MB."""
    match = _SIZE.fullmatch(without_thousands(text))
    if not match:
        raise ValueError(f"“{text[:40]}” is not a size. Write it like 4GB or 4096 (MB).")
    return math.ceil(float(match[1]) * _MEGABYTES[(match[2] or "m").lower()])


def parse_minutes(text: str) -> int:
    """`90`, `48h`, `1d 12h`, `7 days` or Slurm's `2-00:00:00`."""
    cleaned = without_thousands(text).lower()
    if re.fullmatch("[0-9]{1,9}", cleaned):
        return int(cleaned)
    if clock := _CLOCK.fullmatch(cleaned):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return (days * 24 + hours) * 60 + minutes + bool(seconds)
    if not cleaned or _SPAN.sub("", cleaned):
        raise ValueError(f"“{text[:40]}” is not a duration. Write it like 90 (minutes), 48h or 7d.")
    return math.ceil(sum(float(amount) * _MINUTES[unit[0]] for amount, unit in _SPAN.findall(cleaned)))


def size(megabytes: float) -> str:
    """Exact, since two rounded sizes can look equal when one does not fit in the other."""
    for unit, factor in (("TB", 1024**2), ("GB", 1024)):
        if megabytes >= factor and (megabytes * 2) % factor == 0:
            return f"{megabytes / factor:,g} {unit}"
    return f"{megabytes:,.0f} MB" if megabytes >= 1 or not megabytes else f"{megabytes * 1024:,.0f} KB"


def duration(seconds: float) -> str:
    """The two largest units."""
    minutes = int(seconds // 60)
    if minutes < 1:
        return f"{max(seconds, 0):.0f} s"
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24) if hours > 48 else (0, hours)
    parts = [f"{amount:,} {unit}" for amount, unit in ((days, "d"), (hours, "h"), (minutes, "min")) if amount]
    return " ".join(parts[:2])


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def without_thousands(text: str) -> str:
    text = text.strip()
    return text.replace(",", "") if _THOUSANDS.fullmatch(text) else text


def listed(names: list[str], most: int = 3) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def utc(epoch: float) -> str:
    """Seconds are shown only where there are any."""
    return f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"
