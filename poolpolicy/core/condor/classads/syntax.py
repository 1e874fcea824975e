"""A syntax tree for ClassAd expressions, which the bindings do not offer."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import lru_cache
from itertools import accumulate

from poolpolicy.core.condor.classads.literals import STRING, string_of

MAX_LENGTH = 500_000
MAX_DEPTH = 1000
MAX_NODES = 50_000

# The parser takes five frames for each level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 8 * MAX_DEPTH))


class ExpressionError(ValueError):
    """Text that is not a ClassAd expression. Columns count from 1."""

    def __init__(self, cause: str, column: int = 1) -> None:
        super().__init__(cause, column)
        self.cause = cause
        self.column = column

    def __str__(self) -> str:
        return f"{self.cause} (column {self.column})"


class TooComplex(ExpressionError):
    """An expression past MAX_LENGTH characters, MAX_DEPTH levels or MAX_NODES nodes."""


class Kind(StrEnum):
    LITERAL = auto()
    NAME = auto()
    SELECT = auto()
    INDEX = auto()
    CALL = auto()
    UNARY = auto()
    BINARY = auto()
    AND = auto()
    OR = auto()
    TERNARY = auto()
    ELVIS = auto()
    LIST = auto()
    RECORD = auto()
    PARENS = auto()


@dataclass(frozen=True, slots=True)
class Node:
    """`text` is the node's source. `value` is a literal's source, a name without its quotes, or an operator.

    The absolute reference `.x` is a SELECT without children. A negative number is one LITERAL.
    """

    kind: Kind
    value: str
    children: tuple[Node, ...]
    # Every level would otherwise hold a copy of all the text below it.
    source: str = field(repr=False)
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.stop]


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """The tree, at most MAX_DEPTH deep. A chain of `&&` or `||` is one level, however long."""
    if len(text) > MAX_LENGTH:
        raise TooComplex(f"The expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    if "\0" in text:
        raise ExpressionError("An expression cannot hold a NUL character", text.index("\0") + 1)
    return _Parser(text).whole()


def to_new_syntax(text: str) -> str:
    """In old syntax a backslash escapes only a quote, and not even that at the end of the line."""
    return _LITERAL_BACKSLASH.sub(r"\\\\", text) if "\\" in text else text


def unwrap(node: Node) -> Node:
    while node.kind is Kind.PARENS:
        node = node.children[0]
    return node


def conjuncts(node: Node) -> list[Node]:
    """The operands of `&&`, through parentheses, in order and unwrapped."""
    node = unwrap(node)
    if node.kind is not Kind.AND:
        return [node]
    return [part for child in node.children for part in conjuncts(child)]


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, parents first, left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.children))


def reference(node: Node) -> tuple[str, str] | None:
    """The scope ("", "my" or "target") and lower-case name of `x`, `MY.x` or `TARGET.x`."""
    node = unwrap(node)
    if node.kind is Kind.NAME:
        return "", node.value.lower()
    if node.kind is Kind.SELECT and node.children:
        base = unwrap(node.children[0])
        if base.kind is Kind.NAME and (scope := base.value.lower()) in ("my", "target"):
            return scope, node.value.lower()
    return None


_QUOTED_NAME = STRING.replace('"', "'")
# Each match is (space and comments, token). An unclosed quote or comment takes the rest, which keeps this linear.
_TOKEN = re.compile(
    rf"""(\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+)
    ( [A-Za-z_]\w*+
    | 0[xX][0-9a-fA-F]++ | (?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d*+)?
    | {STRING}(?:\s*{STRING})*+ | {_QUOTED_NAME}(?:\s*{_QUOTED_NAME})*+
    | &&|\|\||=[?!]=|[=!<>]=|>>>|<<|>>|\?\s*+:
    | (?:["']|/\*).*+ | . | \Z )""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_NUMBER = re.compile(r"0|[1-9][0-9]*|(?:[0-9]*\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+")
_NEGATED_NUMBER = re.compile(rf"{_NUMBER.pattern}|0[0-7]+|0[xX][0-9a-fA-F]+")
_STRINGS = re.compile(rf"(?:{STRING}\s*)+|(?:{_QUOTED_NAME}\s*)+", re.DOTALL)
_NAME_PIECE = re.compile(_QUOTED_NAME, re.DOTALL)
_ESCAPE = re.compile(r"\\([0-3][0-7]{0,2}|.)", re.DOTALL)
_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_")
_DIGITS = frozenset("0123456789")
_CONSTANTS = frozenset(["true", "false", "undefined", "error"])
_SPELLED = {"is": "=?=", "isnt": "=!="}
_LEVELS = ["||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %"]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}
_HINTS = {
    "=": "; compare with ==",
    **dict.fromkeys("\u201c\u201d", "; use straight quotes"),
    **dict.fromkeys(["K", "KB", "M", "MB", "G", "GB", "T", "TB"], "; a number takes no unit"),
}
_LITERAL_BACKSLASH = re.compile(r'\\(?!"(?!\Z))')
_CHAINS = {"||": Kind.OR, "&&": Kind.AND}


def _canonical(token: str) -> str:
    return "?:" if token[:1] == "?" and len(token) > 1 else _SPELLED.get(token.lower(), token)


class _Parser:
    """Precedence climbing. `depth` counts the levels above; `height` is that of the node parsed last."""

    def __init__(self, text: str) -> None:
        pairs = _TOKEN.findall(text)
        self.text = text
        self.tokens = [token if len(token) == 1 else _canonical(token) for _, token in pairs]
        # Token i spans bounds[2 * i] to bounds[2 * i + 1].
        self.bounds = list(accumulate([len(piece) for pair in pairs for piece in pair]))
        self.at = 0
        self.nodes = 0
        self.height = 0

    def whole(self) -> Node:
        node = self.expression(1)
        if self.tokens[self.at]:
            raise self.unexpected("an operator")
        return node

    def expression(self, depth: int) -> Node:
        first = self.at
        condition = self.binary(1, depth)
        if not self.accept("?"):
            return condition
        height = self.height
        then = self.expression(depth + 1)
        height = max(height, self.height)
        self.expect(":")
        otherwise = self.expression(depth + 1)
        return self.node(Kind.TERNARY, "", (condition, then, otherwise), first, max(height, self.height))

    def binary(self, lowest: int, depth: int) -> Node:
        first = self.at
        left = self.unary(depth)
        while (level := _PRECEDENCE.get(operator := self.tokens[self.at], 0)) >= lowest:
            kind = _CHAINS.get(operator, Kind.BINARY)
            operands, height = [left], self.height
            while self.accept(operator):
                operands.append(self.binary(level + 1, depth + 1))
                height = max(height, self.height)
                if kind is Kind.BINARY:
                    break
            left = self.node(kind, operator, tuple(operands), first, height)
        return left

    def unary(self, depth: int) -> Node:
        first, operator = self.at, self.tokens[self.at]
        if operator not in ("!", "-", "+", "~") or self.at_negative_number():
            return self.postfix(depth)
        if depth > MAX_DEPTH:
            raise self.too_deep()
        self.at += 1
        operand = self.unary(depth + 1)
        return self.node(Kind.UNARY, operator, (operand,), first, self.height)

    def postfix(self, depth: int) -> Node:
        """HTCondor binds `?:` as tightly as `.` and `[]`: `a ?: 1 + 2` is `(a ?: 1) + 2`."""
        if depth > MAX_DEPTH:
            raise self.too_deep()
        first = self.at
        base = self.primary(depth)
        while (operator := self.tokens[self.at]) in (".", "[", "?:"):
            self.at += 1
            height = self.height
            if operator == ".":
                base = self.node(Kind.SELECT, self.name(), (base,), first, height)
            elif operator == "[":
                index = self.expression(depth + 1)
                self.expect("]")
                base = self.node(Kind.INDEX, "", (base, index), first, max(height, self.height))
            else:
                default = self.postfix(depth + 1)
                base = self.node(Kind.ELVIS, "?:", (base, default), first, max(height, self.height))
        return base

    def primary(self, depth: int) -> Node:
        first, token = self.at, self.tokens[self.at]
        head = token[:1]
        if head in _LETTERS and token.lower() in _CONSTANTS:
            return self.literal(first)
        if head in _LETTERS or head == "'":
            name = self.name()
            if not self.accept("("):
                return self.node(Kind.NAME, name, (), first, 0)
            return self.sequence(Kind.CALL, name.lower(), ")", first, depth)
        if head == '"':
            self.check_quotes(token)
            return self.literal(first)
        if self.accept("("):
            inner = self.expression(depth + 1)
            self.expect(")")
            return self.node(Kind.PARENS, "", (inner,), first, self.height)
        if self.accept("."):
            return self.node(Kind.SELECT, self.name(), (), first, 0)
        if head in _DIGITS or head == ".":
            if not _NUMBER.fullmatch(token):
                raise self.error(f"{token[:30]} is not a ClassAd number; write it like 10, 1.0 or 1e3")
            return self.literal(first)
        if self.at_negative_number():
            self.at += 1
            return self.literal(first)
        if self.accept("{"):
            return self.sequence(Kind.LIST, "", "}", first, depth)
        if self.accept("["):
            return self.record(first, depth)
        raise self.unexpected("a value")

    def sequence(self, kind: Kind, value: str, closer: str, first: int, depth: int) -> Node:
        items: list[Node] = []
        height = 0
        while not self.accept(closer):
            if items and not (self.accept(",") or (kind is Kind.CALL and self.accept(";"))):
                raise self.unexpected(f"a comma or {closer}")
            items.append(self.expression(depth + 1))
            height = max(height, self.height)
        return self.node(kind, value, tuple(items), first, height)

    def record(self, first: int, depth: int) -> Node:
        values, height = [], 0
        while not self.accept("]"):
            if self.accept(";"):
                continue
            if not self.name():
                raise self.error("An attribute's name cannot be empty")
            self.expect("=")
            values.append(self.expression(depth + 1))
            height = max(height, self.height)
            if self.tokens[self.at] not in (";", "]"):
                raise self.unexpected("; or ]")
        return self.node(Kind.RECORD, "", tuple(values), first, height)

    def name(self) -> str:
        token = self.tokens[self.at]
        if token[:1] == "'":
            self.check_quotes(token)
            escaped = "".join(piece[1:-1] for piece in _NAME_PIECE.findall(token))
            token = string_of('"' + re.sub(r'(?s)(\\.)|"', lambda match: match[1] or r"\"", escaped) + '"')
        elif token[:1] not in _LETTERS or token.lower() in _CONSTANTS:
            raise self.unexpected("an attribute name")
        self.at += 1
        return token

    def literal(self, first: int) -> Node:
        self.at += 1
        return self.node(Kind.LITERAL, "".join(self.tokens[first : self.at]), (), first, 0)

    def node(self, kind: Kind, value: str, children: tuple[Node, ...], first: int, height_below: int) -> Node:
        self.height = height_below + 1
        self.nodes += 1
        if self.height > MAX_DEPTH:
            raise self.too_deep()
        if self.nodes > MAX_NODES:
            raise TooComplex(f"The expression has more than {MAX_NODES:,} parts; simplify it", self.column())
        return Node(kind, value, children, self.text, self.bounds[2 * first], self.bounds[2 * self.at - 1])

    def at_negative_number(self) -> bool:
        at = self.at
        return (
            self.tokens[at] == "-"
            and self.bounds[2 * at + 1] == self.bounds[2 * at + 2]
            and _NEGATED_NUMBER.fullmatch(self.tokens[at + 1]) is not None
        )

    def check_quotes(self, token: str) -> None:
        if not _STRINGS.fullmatch(token):
            raise self.error(f"The quote {token[0]} is never closed")
        if "\\0" in token and any(not escape.strip("0") for escape in _ESCAPE.findall(token)):
            raise self.error("A string cannot hold the escape \\0")

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] != token:
            return False
        self.at += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(token)

    def column(self) -> int:
        return self.bounds[2 * self.at] + 1

    def error(self, cause: str) -> ExpressionError:
        return ExpressionError(cause, self.column())

    def unexpected(self, wanted: str) -> ExpressionError:
        token = self.tokens[self.at]
        if not token:
            return self.error(f"Expected {wanted}, but the expression ends")
        hint = _HINTS.get(token.upper(), "")
        return self.error(f"Expected {wanted}, but found {token[:30]!r}{hint}")

    def too_deep(self) -> TooComplex:
        return TooComplex(f"The expression nests more than {MAX_DEPTH:,} levels deep; simplify it", self.column())
