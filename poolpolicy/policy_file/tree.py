"""YAML as a tree that remembers its lines. Every scalar stays text, so `no` and `007` can be user names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from poolpolicy.policy_file.problems import PolicyFileError, path_to, refusal

MAX_BYTES = 8 * 2**20
MAX_VALUES = 500_000
MAX_DEPTH = 10


@dataclass(frozen=True, slots=True)
class Node:
    # For a mapping's value, the line of its key.
    line: int
    value: "str | list[Node] | dict[str, Node]"
    quoted: bool = False

    @property
    def is_blank(self) -> bool:
        return self.value == "" and not self.quoted

    @property
    def is_null(self) -> bool:
        return self.value in ("null", "Null", "NULL", "~") and not self.quoted


def read_tree(data: bytes) -> Node:
    if len(data) > MAX_BYTES:
        raise refusal(1, "", f"The file is over the limit of {MAX_BYTES >> 20} MiB. Apply it in parts.")
    try:
        return _Reader(data).document()
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise refusal(line, "", f"This is not text ({error.reason}). Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> PolicyFileError:
    line = error.problem_mark.line if error.problem_mark else 0
    text = b"".join(data.splitlines()[line : line + 1])
    if text.lstrip(b" ").startswith(b"\t"):
        return refusal(line + 1, "", "This line is indented with a tab, which YAML forbids. Use spaces.")
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    advice = "Check the indentation, and put quotes around text that starts with a sign or holds ': '."
    return refusal(line + 1, "", f"This is not YAML: {error.problem}{context}. {advice}")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.events: Iterator[Any] = yaml.parse(data, Loader=yaml.CBaseLoader)
        # Each with the values and characters that it stands for.
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.values = self.characters = 0

    def document(self) -> Node:
        next(self.events)
        if isinstance(next(self.events), yaml.StreamEndEvent):
            raise refusal(1, "", "The file is empty. Start from an export.")
        root = self._node(next(self.events), "", 0)
        next(self.events)
        if not isinstance(extra := next(self.events), yaml.StreamEndEvent):
            raise refusal(extra.start_mark.line + 1, "", "A second document starts here. Remove the ---.")
        return root

    def _node(self, event: Any, path: str, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise refusal(line, path, "This alias has no finished anchor above it. If it is text, quote it.")
            node, values, characters = self.anchors[str(event.anchor)]
            self._count(values, characters, line, path)
            return node
        if event.tag:
            raise refusal(line, path, "YAML tags are not read. If this text starts with !, quote it.")
        if depth > MAX_DEPTH:
            raise refusal(line, path, f"This is nested more than {MAX_DEPTH} deep, and no policy is.")
        values, characters = self.values, self.characters
        self._count(1, len(getattr(event, "value", "")), line, path)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value, quoted=bool(event.style))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(line, self._items(path, depth + 1))
        else:
            node = Node(line, self._pairs(path, depth + 1))
        if event.anchor:
            self.anchors[event.anchor] = (node, self.values - values, self.characters - characters)
        return node

    def _items(self, path: str, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self._node(event, path, depth))
        return items

    def _pairs(self, path: str, depth: int) -> dict[str, Node]:
        pairs: dict[str, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self._node(event, path, depth)
            if not isinstance(key.value, str):
                raise refusal(key.line, path, "A key must be a name, not a list or a mapping.")
            name = key.value.strip()
            place = path_to(path, name)
            if name == "<<":
                raise refusal(key.line, place, "Merge keys are not read. Use an alias for a whole object or field.")
            if name in pairs:
                raise refusal(key.line, place, f"This key is on line {pairs[name].line} too. Keep one.")
            value = self._node(next(self.events), place, depth)
            pairs[name] = Node(key.line, value.value, value.quoted)
        return pairs

    def _count(self, values: int, characters: int, line: int, path: str) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise refusal(line, path, f"With its aliases written out, the file is over {limits}. Apply it in parts.")
