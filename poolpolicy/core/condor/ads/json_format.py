"""Reads ads in the form that `condor_status -json` and `condor_q -json` print, one ad at a time."""

import json
import re
from collections.abc import Collection, Iterable
from functools import partial
from itertools import filterfalse
from typing import Any

from poolpolicy.core.condor.ads.dump_parts import MAX_AD_CHARACTERS, MAX_NESTING, Dump, ParsedAds, checked, record
from poolpolicy.core.condor.ads.line_table import AdsError
from poolpolicy.core.condor.classads.literals import quote

_SPACE = re.compile(r"\s*")
_REST_OF_LINE = re.compile(r".{0,1000}")
_OPENING, _BETWEEN = '{\n  "', ',\n  "'
_PLAIN_MEMBER = re.compile(r'(\w+)": ([1-9][0-9]*(?:\.[0-9]+)?|"[\w@.#:-][\w @.#:,/<>=?&-]*")', re.ASCII)
_LIST_OF_NUMBERS = re.compile(r'(\w+)": \[\s*([1-9][0-9]*(?:,\s*[1-9][0-9]*)*+)\s*\]', re.ASCII)
_LOOK_AHEAD = 1000
_KEYWORDS = {True: "true", False: "false", None: "undefined"}
# Numbers stay as their source, in bytes, so that 1, 1.0, "1" and true all differ. Objects become tuples of pairs.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=lambda name: f'real("{name[:4].removesuffix("i").upper()}")'.encode(),
    strict=False,
)


def read_json(blocks: Iterable[str], unchecked: Collection[str] = ()) -> Dump:
    """Takes any number of arrays of ads, or of bare ads, with the tools' notices between them."""
    ads = ParsedAds(_text, unchecked)
    source = _Source(blocks)
    inside_array = False
    while character := source.peek():
        line = source.line
        if character == "{" and (members := source.members(ads.decoded, unchecked)):
            ads.add(members, line, partial(_line_of_member, members, line))
        elif character == "{":
            ad, text = source.decode()
            try:
                pairs = [(p[0], _text(p[1]).encode()) if type(p[1]) in (list, tuple) else p for p in ad]
            except AdsError as error:
                raise AdsError(error.cause, line) from None
            ads.add(pairs, line, partial(_line_of, ad, text, line))
        elif character in (",]" if inside_array else "["):
            inside_array = character != "]"
            source.advance(1)
        else:
            ads.add_notice(source.rest_of_line(), line)
    if inside_array:
        raise AdsError("The file is cut off: its list of ads has no closing ]. Dump it again.", source.line)
    return ads.dump()


def _member(source: str, unchecked: Collection[str]) -> tuple[str, str]:
    """Returns the name and expression of an object's member, given from after its first quote."""
    if match := _PLAIN_MEMBER.fullmatch(source):
        return match[1], match[2]
    if match := _LIST_OF_NUMBERS.fullmatch(source):
        return match[1], f"{{ {''.join(match[2].split())} }}"
    [(name, value)] = _DECODER.decode(f'{{"{source}}}')
    return checked(name, _text(value), unchecked)


def _line_of_member(members: list[str], first_line: int, place: int) -> int:
    return first_line + 1 + sum(1 + each.count("\n") for each in members[:place])


def _text(value: Any, depth: int = 0) -> str:
    if depth > MAX_NESTING:
        raise AdsError(f"A value nests more than {MAX_NESTING} levels deep.")
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str):
        # An escape can name half of a surrogate pair, which is no character.
        value = value.encode(errors="replace").decode()
        return value[6:-2].strip() or "()" if value.startswith("/Expr(") and value.endswith(")/") else quote(value)
    if isinstance(value, list):
        return "{ " + ",".join([_text(item, depth + 1) for item in value]) + " }"
    if isinstance(value, tuple):
        return record([(name, _text(item, depth + 1)) for name, item in value])
    return _KEYWORDS[value]


def _line_of(ad: tuple[tuple[str, Any], ...], text: str, first_line: int, place: int) -> int:
    at = 0
    for name, _ in ad[: place + 1]:
        if key := re.compile(rf'"{re.escape(name)}"\s*:').search(text, at):
            at = key.end()
    return first_line + text.count("\n", 0, at)


class _Source:
    """A window on the text, which knows its line."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self.line = 1
        self._blocks = iter(blocks)
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            self.advance(len(self._match(_SPACE)))
            if len(self._text) - self._at > _LOOK_AHEAD or not self._extend():
                return self._text[self._at : self._at + 1]

    def advance(self, count: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + count)
        self._at += count

    def rest_of_line(self) -> str:
        text = self._match(_REST_OF_LINE)
        self.advance(len(text))
        return text.strip()

    def members(self, known: dict[str, tuple[str, str]], unchecked: Collection[str]) -> list[str]:
        """Takes the next ad if it is laid out as the tools print it, and returns the source of each member.

        Only a member that is not in `known` is decoded, and it is added there.
        """
        if not self._text.startswith(_OPENING, self._at) or (end := self._text.find("\n}", self._at)) < 0:
            return []
        members = self._text[self._at + len(_OPENING) : end].split(_BETWEEN)
        try:
            for source in filterfalse(known.__contains__, members):
                known[source] = _member(source, unchecked)
        except (ValueError, RecursionError):
            return []
        self.advance(end + 2 - self._at)
        return members

    def decode(self) -> tuple[Any, str]:
        """The next value, and its source."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise AdsError(f"A value nests more than {MAX_NESTING} levels deep.", self.line) from None
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                at_the_end = error.msg.startswith("Unterminated") or self._text.find("\n", error.pos) < 0
                if at_the_end and len(self._text) - self._at > MAX_AD_CHARACTERS:
                    raise AdsError(f"An ad has more than {MAX_AD_CHARACTERS:,} characters.", self.line) from None
                if not (at_the_end and self._extend()):
                    hint = " The file may be cut off." if at_the_end else ""
                    raise AdsError(f"This is not valid JSON: {error.msg.removesuffix(' at')}.{hint}", line) from None
            else:
                text = self._text[self._at : end]
                self.advance(len(text))
                return value, text

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._at)
        return match[0] if match else ""

    def _extend(self) -> bool:
        block = next(self._blocks, "")
        self._text, self._at = self._text[self._at :] + block, 0
        return bool(block)
