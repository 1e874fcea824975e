"""The first lines of every published file, which say whose it is and how new."""

import re

POOL = "pool"
PILOTS = "pilots"

_FIRST_LINE = re.compile(r"\W*PoolPolicy channel (?P<channel>[\w-]+) revision (?P<revision>[0-9]{1,18})")
_SUBJECT = re.compile(r"Policy for ([^\x00-\x1f]+?)\. Edit it in the dashboard")


def header(channel: str, revision: int, subject: str, comment: str = "#", end: str = "") -> str:
    lines = (
        f"PoolPolicy channel {channel} revision {revision}",
        f"Policy for {subject}. Edit it in the dashboard: the next delivery replaces this file.",
    )
    return "\n".join(f"{comment} {line}{end}" for line in lines)


def read_header(text: str) -> tuple[str, int] | None:
    """The channel and revision of a file of ours."""
    match = _FIRST_LINE.match(text)
    return (match["channel"], int(match["revision"])) if match else None


def read_subject(text: str) -> str:
    """What a file of ours says that it is for, such as "site Titan"."""
    match = _SUBJECT.search(text)
    return match[1] if match else ""
