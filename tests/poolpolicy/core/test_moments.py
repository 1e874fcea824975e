"""Dates as people type them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from poolpolicy.core.moments import parse_moment

BERLIN, NOW = ZoneInfo("Europe/Berlin"), datetime(2026, 12, 30, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2027-01-18 08:00",
            "2027/1/18 8:00",
            "18.1.2027 8:00",
            "1/18/2027 8am",
            "18 Jan 8 AM",
            "January 18th, 2027 at 08:00",
        ),
        *(
            "Mon 18 Jan 2027 08:00 CET",
            "2027-01-18T07:00Z",
            "2027-01-18 09:00 UTC+2",
            "2027-01-18 07:00 utc",
            " 18/01/27  8:00 ",
        ),
    ],
)
def test_every_spelling_gives_the_same_time(text):
    assert parse_moment(text, BERLIN, NOW) == datetime(2027, 1, 18, 7, tzinfo=UTC)


def test_days_without_a_year_are_the_next_or_the_last():
    days = [
        parse_moment(text, UTC, NOW, is_past=past).date().isoformat()
        for text in ("Monday", "5 Jan", "tomorrow 9:00")
        for past in (False, True)
    ]
    assert days == ["2027-01-04", "2026-12-28", "2027-01-05", "2026-01-05", "2026-12-31", "2026-12-31"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("03/04/2027", "4 March or 3 April"),
        ("2027-03-28 02:30", "clocks go forward"),
        ("2027-10-31 02:30", "comes twice"),
        ("March 2027", "no whole day"),
        ("12", "no whole day"),
        ("Monday 5 Jan 2027", "is a Tuesday"),
        ("2027-01-18 08:00 EST", "EST is not the time of"),
        ("2027-02-30", "not a date"),
        ("soon", "not a date"),
        ("9" * 70, "not a date"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused_with_its_cause(text, words):
    with pytest.raises(ValueError, match=words):
        parse_moment(text, BERLIN, NOW)
