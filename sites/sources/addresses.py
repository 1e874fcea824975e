"""What a group's source may be."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from poolpolicy.core.publishing.addresses import is_loopback

_SECRET = re.compile(r"(?:^|&)[^=&]*(?:token|secret|passw|key|sig)[^=&]*=", re.IGNORECASE)


def clean_source(text: str) -> str:
    """Returns an address, a file's full path, or "" for none. Raises ValueError."""
    parts = urlsplit(text := text.strip())
    if parts.scheme == "file" and parts.netloc in ("", "localhost"):
        text, parts = unquote(parts.path), urlsplit("")
    if not text or (text.isprintable() and not parts.scheme and PurePosixPath(text).is_absolute()):
        return text
    if parts.scheme not in ("http", "https") or not parts.hostname or not text.isprintable():
        raise ValueError("Give an https:// address, or the full path of a file on the server.")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("Anyone on the network could add names to what comes over http://. Use https://.")
    if "@" in parts.netloc or _SECRET.search(parts.query):
        raise ValueError(
            "Everyone who signs in can read this address, so it may hold no password or token. Put those in the "
            "server's ~/.netrc, or have a timer fetch the list into a file."
        )
    return text
