"""Checking the shape of a policy file, which needs no database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from django.db import models

from poolpolicy.policy_file.problems import PolicyFileError, Problem, path_to, refusal
from poolpolicy.policy_file.sections import FORMAT, HEADING, MARK, POOL, SECTIONS, Section
from poolpolicy.policy_file.tree import Node, read_tree
from sites.models import Site
from sites.models.classes import ENTRIES, HOSTS, ClassesField
from sites.models.fields import NamesField
from sites.policy.site import CLASS_FIELDS

MAX_OBJECTS = 2_000

Value = str | list[str] | None
_CLASS_KEYS = {
    "name": models.CharField(),
    "hosts": HOSTS,
    "entries": ENTRIES,
    **dict.fromkeys(["min_gpus", "min_memory_mb"], models.IntegerField(null=True)),
    "overrides": {name: Site._meta.get_field(name) for name in CLASS_FIELDS},
}


@dataclass(frozen=True)
class Entry:
    section: Section
    name: str
    line: int
    values: dict[str, Value]
    lines: dict[str, int]

    def problem(self, field: str, message: str) -> Problem:
        path = path_to(self.section.key, self.name) if self.name else self.section.key
        if field in self.section.fields:
            path = path_to(path, field)
        return Problem(self.lines.get(field, self.line), path, message)


@dataclass(frozen=True)
class PolicyFile:
    entries: list[Entry]
    # The sections that the file has, each with its line.
    sections: dict[Section, int]
    mark: str
    is_export: bool


def read_policy(data: bytes) -> PolicyFile:
    root = read_tree(data)
    if not isinstance(root.value, dict) or "format" not in root.value:
        raise refusal(root.line, "", f"A policy file has the line 'format: {FORMAT}'. Start from an export.")
    if (version := root.value["format"]).value != str(FORMAT):
        raise refusal(version.line, "format", f"This version reads only format {FORMAT}.")
    problems: list[Problem] = []
    top = _known(root, "", ["format", MARK, *(section.key for section in SECTIONS)], problems)
    present = {section: top[section.key] for section in SECTIONS if section.key in top}
    entries = []
    for section, node in present.items():
        objects = {"": node} if section is POOL else _mapping(node, section.key, problems)
        if len(objects) > MAX_OBJECTS:
            raise refusal(node.line, section.key, f"It has {len(objects):,} objects; the limit is {MAX_OBJECTS:,}.")
        entries += [_entry(section, name, fields, problems) for name, fields in objects.items()]
    if problems:
        raise PolicyFileError(problems)
    mark = str(top[MARK].value) if MARK in top else ""
    lines = {section: node.line for section, node in present.items()}
    return PolicyFile(
        entries, lines, mark if re.fullmatch("[0-9a-f]{32}", mark) else "", HEADING.strip().encode() in data
    )


def _entry(section: Section, name: str, node: Node, problems: list[Problem]) -> Entry:
    fields = _known(node, path_to(section.key, name) if name else section.key, section.fields, problems)
    entry = Entry(section, name, node.line, {}, {field: value.line for field, value in fields.items()})
    for field, value in fields.items():
        try:
            model_field = section.model._meta.get_field(field)
            is_nested = isinstance(model_field, ClassesField)
            entry.values[field] = (
                _classes(value, path_to(path_to(section.key, name), field), problems)
                if is_nested
                else _value(value, model_field)
            )
        except ValueError as error:
            problems.append(entry.problem(field, str(error)))
    return entry


def _classes(node: Node, path: str, problems: list[Problem]) -> Any:
    if not isinstance(node.value, list):
        raise ValueError("Give a list of classes, each starting with '- name:', or [] for none.")

    def read(pairs: Node, fields: Mapping[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in _known(pairs, path, list(fields), problems).items():
            try:
                values[key] = read(value, fields[key]) if isinstance(fields[key], dict) else _value(value, fields[key])
            except ValueError as error:
                problems.append(Problem(value.line, path_to(path, key), str(error)))
        return values

    return [read(item, _CLASS_KEYS) for item in node.value]


def _value(node: Node, field: Any) -> Value:
    is_list = isinstance(field, NamesField)
    # YAML reads a blank as null, which is everyone: deleting a list's last line would open the site.
    if node.is_blank:
        lists = "[] for nobody, or null for everyone" if field.null else "[] for an empty list"
        raise ValueError(f"It has no value. Write {lists}." if is_list else "It has no value. Give one, or remove it.")
    if node.is_null:
        if not field.null:
            raise ValueError("It cannot be null. If you mean the word, quote it.")
        return None
    if isinstance(node.value, str):
        return node.value
    if not is_list:
        raise ValueError("Give one value, not a list or a mapping.")
    if isinstance(node.value, dict) or not all(isinstance(item.value, str) for item in node.value):
        raise ValueError("Give a list of names. A group is written group:NAME, with no space.")
    return [str(item.value) for item in node.value]


def _mapping(node: Node, path: str, problems: list[Problem]) -> dict[str, Node]:
    if isinstance(node.value, dict):
        return node.value
    problems.append(Problem(node.line, path, "Give indented 'name: value' lines here, or {} for none."))
    return {}


def _known(node: Node, path: str, keys: Sequence[str], problems: list[Problem]) -> dict[str, Node]:
    pairs = _mapping(node, path, problems)
    unknown = [key for key in pairs if key not in keys]
    for key in unknown:
        # A guess is slow, and only the first problems are shown.
        close = get_close_matches(key[:100], keys, n=1) if len(problems) < 100 else []
        advice = f"Did you mean {close[0]}?" if close else f"Use: {', '.join(keys)}."
        problems.append(Problem(pairs[key].line, path_to(path, key), f"Unknown key. {advice}"))
    return {key: value for key, value in pairs.items() if key in keys}
