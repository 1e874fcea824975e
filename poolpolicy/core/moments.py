"""Dates and times, as people type them."""

import calendar
import re
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil import parser, tz

_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAY = re.compile(r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)(?:day|s|sday|nesday|r|rs|rsday|urday)?\b")
_ADVICE = "Write it like 2027-03-01 08:00, 1 March 8am or tomorrow 9:00."


def parse_moment(text: str, zone: tzinfo, now: datetime, *, is_past: bool = False) -> datetime:
    """Raises ValueError with the cause. A day without a time is its start.

    A day without a year, or a weekday, is the next such day, or with `is_past` the last.
    """
    typed, today = (
        " ".join(text.split())[:80],
        now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None),
    )
    if typed.lower() == "now":
        return now
    clean = re.sub(
        rf"(?i)\b({'|'.join(_DAYS)})\b", lambda day: f"{today + timedelta(_DAYS[day[0].lower()]):%Y-%m-%d}", typed
    )
    clean = re.sub(r"(?i)\b(?:UTC|GMT|CES?T|BST|[ECMP][SD]T)\b", lambda name: name[0].upper(), clean)
    # dateutil reads UTC+2 as POSIX does, which is the opposite of what people mean.
    clean = re.sub(r"(?i)\b(?:UTC|GMT) ?(?=[+-][0-9])", "", clean).replace("noon", "12:00")
    try:
        found, named = _day_and_time(clean, today, is_past)
    except (parser.ParserError, OverflowError):
        raise ValueError(f"“{typed}” is not a date. {_ADVICE}") from None
    except ValueError as error:
        raise ValueError(f"“{typed}” {error}") from None
    if found.tzinfo:
        return found.astimezone(UTC)
    if not tz.datetime_exists(found, zone):
        raise ValueError(f"{found:%Y-%m-%d %H:%M} does not exist in {zone}, since the clocks go forward then.")
    twice = [found.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]
    fitting = {each.astimezone(UTC) for each in twice if named in ("", each.tzname())}
    if not fitting:
        raise ValueError(
            f"{named} is not the time of {zone} on that day. Leave it out, or write an offset such as +01:00."
        )
    if len(fitting) > 1:
        raise ValueError(
            f"{found:%Y-%m-%d %H:%M} comes twice in {zone}, since the clocks go back then. Add {twice[0]:%z} or "
            f"{twice[1]:%z}."
        )
    return fitting.pop()


def _day_and_time(text: str, today: datetime, is_past: bool) -> tuple[datetime, str]:
    """Returns the time, and the name of a zone that was typed with no offset."""
    names = []

    def zone_of(name: str | None, offset: int | None) -> tzinfo | None:
        names.append(name or "")
        return None if offset is None else tz.tzoffset(name, offset)

    def read(default: datetime, **order: bool) -> datetime:
        return parser.parse(text, default=default, tzinfos=zone_of, **order)

    # Both years are leap years, and their days fall on other weekdays.
    one, other = read(datetime(2000, 1, 1)), read(datetime(2004, 3, 3))
    weekday, has_year = _WEEKDAY.search(text), one.year == other.year
    has_day = (one.month, one.day) == (other.month, other.day)
    if not has_day and (has_year or one.month == other.month or (one.day == other.day and not weekday)):
        raise ValueError(f"names no whole day. {_ADVICE}")
    found = read(today.replace(year=2000) if has_day else today)
    if has_day and not re.search(r"\b[0-9]{4}[-/. ][0-9]{1,2}[-/. ]|\b[0-9]{8}", text):
        is_numeric = re.search(r"\b[0-9]{1,2}[-/.][0-9]{1,2}\b", text) is not None
        swapped = read(today.replace(year=2000), dayfirst=True)
        if is_numeric and swapped != found:
            raise ValueError(
                f"could be {found.day} {found:%B} or {swapped.day} {swapped:%B}. Write the month as a word, or the "
                "year first."
            )
    if has_day and not has_year:
        years = [today.year - back for back in range(5)] if is_past else [today.year + ahead for ahead in range(5)]
        days = (
            found.replace(year=year) for year in years if (found.month, found.day) != (2, 29) or calendar.isleap(year)
        )
        found = next(day for day in days if (day.date() <= today.date() if is_past else day.date() >= today.date()))
    elif not has_day and is_past and found.date() > today.date():
        found -= timedelta(days=7)
    if not 2000 <= found.year <= 2200:
        raise ValueError(f"is in the year {found.year}. {_ADVICE}")
    if weekday and weekday[1].lower() != ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[found.weekday()]:
        raise ValueError(f"names the wrong weekday: {found:%Y-%m-%d} is a {found:%A}.")
    return found, names[-1] if names else ""
