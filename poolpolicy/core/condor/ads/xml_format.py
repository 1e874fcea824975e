"""Reads ads in the form that `condor_status -xml` and `condor_q -xml` print, one ad at a time."""

import re
from collections.abc import Collection, Iterable
from html import escape
from typing import Any
from xml.parsers import expat

from poolpolicy.core.condor.ads.dump_parts import MAX_NESTING, Dump, ParsedAds, record
from poolpolicy.core.condor.ads.line_table import AdsError

# Each schedd's answer may be a document of its own, so all are read inside one root, without their prologs.
# That also makes any declaration of an entity an error.
_PROLOG = re.compile(r"<\?xml [^>\n]*>|<!DOCTYPE classads[^>\[\n]*>")
_BANNER = re.compile(r"^-- .*", re.MULTILINE)
_ROOT = "dump"
_VALUES = frozenset(["s", "i", "r", "b", "e", "un", "er", "at", "rt", "l", "c"])
_CHILDREN: dict[str, Collection[str]] = {_ROOT: ["classads"], "classads": ["c"], "c": ["a"], "a": _VALUES, "l": _VALUES}
_FORMS = {"un": "undefined", "er": "error", "at": 'absTime("{}")', "rt": 'relTime("{}")'}
_UNESCAPED_QUOTE = re.compile(r'(\\.)|"', re.DOTALL)
_AD_DEPTH = 2


def read_xml(blocks: Iterable[str], unchecked: Collection[str] = ()) -> Dump:
    """Blocks hold whole lines."""
    reader = _Reader(ParsedAds(str, unchecked))
    try:
        for block in blocks:
            text = _PROLOG.sub("", block)
            reader.parser.Parse(_BANNER.sub(lambda banner: escape(banner[0]), text) if "-- " in text else text)
        if len(reader.open) > 1:
            line = reader.parser.CurrentLineNumber
            raise AdsError("The file is cut off: it has no closing </classads>. Dump it again.", line)
        reader.parser.Parse(f"</{_ROOT}>", True)
    except expat.ExpatError as error:
        raise AdsError(f"This is not valid XML: {expat.ErrorString(error.code)}.", error.lineno) from None
    return reader.ads.dump()


class _Reader:
    def __init__(self, ads: ParsedAds) -> None:
        self.ads = ads
        # For each open element: its tag, attributes, line, and the values of its children.
        self.open: list[tuple[str, dict[str, str], int, list[Any]]] = [(_ROOT, {}, 1, [])]
        self.pieces: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.Parse(f"<{_ROOT}>")
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.pieces.append

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent, line = self.open[-1][0], self.parser.CurrentLineNumber
        if tag not in _CHILDREN.get(parent, ()):
            raise AdsError(f"<{tag[:60]}> does not belong here in a list of ClassAds.", line)
        if len(self.open) > MAX_NESTING:
            raise AdsError(f"A value nests more than {MAX_NESTING} levels deep.", line)
        if self.pieces:
            self.between_elements(parent)
        self.open.append((tag, attributes, line, []))

    def end(self, tag: str) -> None:
        _, attributes, line, children = self.open.pop()
        if self.pieces and tag in _CHILDREN:
            self.between_elements(tag)
        if tag == "a":
            if len(children) != 1 or "n" not in attributes:
                raise AdsError('An attribute needs a name and one value, as in <a n="Cpus"><i>1</i></a>.', line)
            self.open[-1][3].append(((attributes["n"], children[0]), line))
        elif tag == "c" and len(self.open) == _AD_DEPTH:
            self.ads.add([child[0] for child in children], line, lambda place: children[place][1])
        elif tag in _VALUES:
            self.open[-1][3].append(_expression(tag, attributes, "".join(self.pieces), children))
            self.pieces.clear()

    def between_elements(self, parent: str) -> None:
        text = "".join(self.pieces)
        self.pieces.clear()
        if text.isspace():
            return
        for number, line in enumerate(text.split("\n"), self.parser.CurrentLineNumber - text.count("\n")):
            if line.strip() and parent not in (_ROOT, "classads"):
                raise AdsError(f"Expected an element, but found {line.strip()[:60]!r}.", number)
            if line.strip():
                self.ads.add_notice(line.strip(), number)


def _expression(tag: str, attributes: dict[str, str], text: str, children: list[Any]) -> str:
    if tag == "s":
        # HTCondor leaves a string's backslash escapes in, except those of quotes.
        return '"' + (_UNESCAPED_QUOTE.sub(lambda match: match[1] or '\\"', text) if '"' in text else text) + '"'
    if tag == "b":
        return {"t": "true", "f": "false"}.get(attributes.get("v", "")[:1], "()")
    if tag == "l":
        return "{ " + ",".join(children) + " }"
    if tag == "c":
        return record([child[0] for child in children])
    text = text.strip()
    if tag == "r" and text.lstrip("-") in ("INF", "NaN"):
        return f'real("{text}")'
    if tag == "r" and text.lstrip("-").isdecimal():
        return f"{text}.0"
    return _FORMS[tag].format(text) if tag in _FORMS else text or "()"
