"""ClassAd literals, to and from Python values."""

import math
import re

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRING = re.compile(STRING, re.DOTALL)
_NUMBER = re.compile(r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{0,2}|[4-7][0-7]?|.)", re.DOTALL)
_CONTROLS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_QUOTING = {code: f"\\{code:03o}" for code in range(32)} | {ord("\\"): "\\\\", ord('"'): '\\"'}


def quote(value: str) -> str:
    """A string literal. Safe in an expression, but not in a config file, where `$(` still expands."""
    return f'"{value.translate(_QUOTING)}"'


def string_of(text: str) -> str:
    """The value of a string literal, or "" for any other expression."""
    inner = text[1:-1]
    if text[:1] == '"' == text[-1:] and '"' not in inner and "\\" not in inner:
        return inner
    if not _STRING.fullmatch(text):
        return ""
    return _ESCAPE.sub(_unescape, inner.encode()).decode(errors="replace")


def number_of(text: str) -> float:
    """The value of a number or boolean literal, or NaN for any other expression."""
    if _NUMBER.fullmatch(text):
        return float(text)
    return {"true": 1.0, "false": 0.0}.get(text.lower(), math.nan) if len(text) < 6 else math.nan


def _unescape(match: re.Match[bytes]) -> bytes:
    escaped = match[1]
    return bytes([int(escaped, 8)]) if escaped[0] in b"01234567" else _CONTROLS.get(escaped, escaped)
