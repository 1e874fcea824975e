"""What an expression reads, and roughly what it costs to evaluate."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

from poolpolicy.core.condor.ads.withholding import WITHHELD
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import STRING, string_of
from poolpolicy.core.condor.classads.syntax import Kind, Node

_SCALAR = rf"(?:{STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?)?|true|false|undefined|error)"
_NAME = r"(?!(?i:true|false|undefined|error|is|isnt|my|target|other|self|parent|root|toplevel)\b)[A-Za-z_][A-Za-z0-9_]*"
_LITERAL = re.compile(
    rf"{_SCALAR}|\{{ *(?:{_SCALAR}(?:, *{_SCALAR})*+ *)?\}}|\[ *{_NAME} = {_SCALAR}(?:; *{_NAME} = {_SCALAR})*+ *\]"
)
_NAMES = re.compile(rf"\{{ *({_NAME}(?:, *{_NAME})*+) *\}}")
_WHOLE_NUMBER = re.compile(r"(?<![\w.'\\])[1-9][0-9]*(?![\w.'])")
_SHORT_LITERAL = 1000
_SCOPES = frozenset(["my", "target", "other", "self", "parent", "root", "toplevel"])
_CONTEXT_CALLS = frozenset(["countmatches", "evalineachcontext"])

# This names the whole other ad, but reads only the text of one of its attributes.
_TEXT_OF_TARGET = re.compile(r"evalInEachContext\(\s*unparse\(\s*(\w+)\s*\)\s*,\s*\{\s*TARGET\s*\}\s*\)", re.IGNORECASE)
_PLAIN_CALLS = (
    *("ifthenelse", "isundefined", "iserror", "isstring", "isinteger", "isreal", "isboolean", "islist", "isclassad"),
    *("member", "identicalmember", "stringlistmember", "stringlistimember", "stringlistsize", "stringlistsintersect"),
    *("strcat", "substr", "size", "toupper", "tolower", "strcmp", "stricmp", "split", "splitusername", "splitslotname"),
    *("int", "real", "string", "bool", "floor", "ceiling", "round", "quantize", "min", "max", "sum", "avg", "time"),
    *("versioncmp", "versionge", "versiongt", "versionle", "versionlt", "versioneq", "version_in_range", "unparse"),
)

# Calls whose time or memory the length of their text does not bound. Past MAX_HAZARD they run in a process apart,
# as does any call that is not listed.
MAX_HAZARD = 8
_HAZARDS = {
    **dict.fromkeys(["eval", "regexp", "regexpmember", "stringlist_regexpmember", "stringlistregexpmember"], 1),
    "formattime": 1,
    # Times are not hazards, but come back from the bindings looking like plain numbers.
    **dict.fromkeys(["reltime", "abstime", "splittime"], 1),
    **dict.fromkeys([*_CONTEXT_CALLS, "regexps", "replace"], 4),
    **dict.fromkeys(_PLAIN_CALLS, 0),
}


@dataclass(frozen=True)
class Reads:
    """`uses` counts references by scope ("", "my" or "target") and lower-case name."""

    uses: tuple[tuple[tuple[str, str], int], ...] = ()
    size: int = 1
    hazard: int = 0
    # The arguments of eval(), whose results are read in turn.
    evals: tuple[str, ...] = ()
    # It may read anything, as TARGET["x"] does.
    hidden: bool = False
    # It evaluates names inside nested ads, from where either side's attribute may be found.
    in_context: bool = False
    error: str = ""
    calls_time: bool = False

    @classmethod
    def of_names(cls, names: frozenset[str]) -> "Reads":
        return cls(tuple((("my", name), 1) for name in sorted(names)))

    def names(self, *scopes: str) -> frozenset[str]:
        return frozenset(name for (scope, name), _ in self.uses if scope in scopes)

    @cached_property
    def own(self) -> frozenset[str]:
        """The names that are looked up in the expression's own ad first."""
        return self.names("", "my")

    def merged(self, other: "Reads") -> "Reads":
        return Reads(
            self.uses + other.uses,
            self.size + other.size,
            self.hazard + other.hazard,
            self.evals + other.evals,
            self.hidden or other.hidden,
            self.in_context or other.in_context,
            self.error or other.error,
            self.calls_time or other.calls_time,
        )


PLAIN = Reads()


def reads_of_value(text: str) -> Reads:
    """As `reads_of`, but without parsing the kinds of value of which a pool has one for each slot."""
    if _LITERAL.fullmatch(text):
        return PLAIN if len(text) < _SHORT_LITERAL else Reads(size=1 << (len(text) // 8).bit_length())
    if len(text) < _SHORT_LITERAL and (listed := _NAMES.fullmatch(text)):
        uses = Counter(("", name.strip().lower()) for name in listed[1].split(","))
        return Reads(tuple(sorted(uses.items())), 1 << len(text).bit_length())
    # Values that differ only in their numbers are parsed once.
    reads = reads_of(_WHOLE_NUMBER.sub(lambda number: "1" * len(number[0]), text))
    return reads_of(text) if reads.error or reads.evals or "[" in text or "'" in text else reads


@lru_cache(maxsize=65536)
def reads_of(text: str) -> Reads:
    try:
        return reads_of_node(syntax.parse(text))
    except syntax.ExpressionError as error:
        return Reads(error=str(error))


def reads_of_node(root: Node) -> Reads:
    if root.kind is Kind.CALL and root.value == WITHHELD and root.children:
        return Reads(error=string_of(root.children[0].text) or WITHHELD)
    uses: Counter[tuple[str, str]] = Counter()
    evals, hazard, hidden, in_context, nested, calls_time = [], 0, False, False, False, False
    pending = [root]
    while pending:
        node = pending.pop()
        if node.kind is Kind.LITERAL:
            continue
        if node.kind in (Kind.NAME, Kind.SELECT) and (reference := syntax.reference(node)):
            hidden |= reference[1] in _SCOPES
            uses[reference] += 1
            continue
        if node.kind is Kind.CALL and (written := _TEXT_OF_TARGET.fullmatch(node.text)):
            uses["target", written[1].lower()] += 1
            continue
        if node.kind is Kind.SELECT:
            # A name that a nested ad lacks is looked for in the ad around it.
            uses["", node.value.lower()] += 1
            hidden |= not node.children or node.value.lower() in _SCOPES
        elif node.kind is Kind.INDEX and (name := string_of(syntax.unwrap(node.children[1]).text)):
            uses["", name.lower()] += 1
        elif node.kind is Kind.RECORD:
            nested = True
            # Its attributes may use each other, out of sight of the count of size.
            hazard += (MAX_HAZARD + 1) * any(child.kind is not Kind.LITERAL for child in node.children)
        elif node.kind is Kind.CALL:
            calls_time |= node.value == "time"
            hazard += _HAZARDS.get(node.value, MAX_HAZARD + 1)
            in_context |= node.value in _CONTEXT_CALLS
            if node.value == "eval":
                evals += [argument.text for argument in node.children]
        pending += node.children
    hidden |= bool(evals) and (nested or in_context)
    # Rounded up, so that expressions which differ only in their constants read alike.
    size = 1 << len(root.text).bit_length()
    return Reads(tuple(sorted(uses.items())), size, hazard, tuple(evals), hidden, in_context, calls_time=calls_time)
