"""Users' text, made safe to show in a terminal."""

import re

# Control characters but tab and the ends of lines, and those that reverse the direction of writing.
_ACTIVE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def inert(text: str) -> str:
    """Returns the text with each character that a terminal would obey spelt out, such as \\x1b."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
