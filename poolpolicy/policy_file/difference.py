"""What applying a file changed, as data and as text."""

import json
from dataclasses import dataclass
from typing import Any

from poolpolicy.policy_file.sections import State

SIGNS = {"create": "+", "update": "~", "delete": "-"}


@dataclass(frozen=True)
class Change:
    action: str
    path: str
    fields: dict[str, list[Any]]


@dataclass(frozen=True)
class Difference:
    dry_run: bool
    changes: list[Change]
    # What a section of the file leaves out, and pruning would delete.
    kept: list[str]
    # What publishing the changed drafts would do, as Markdown. Empty unless it was asked for.
    preview: str = ""

    @property
    def text(self) -> str:
        lines = [line for change in self.changes for line in _lines(change)]
        if self.kept:
            lines.append(f"Not in the file, and kept unless you prune: {', '.join(self.kept)}.")
        count = f"{len(self.changes):,} {'draft' if len(self.changes) == 1 else 'drafts'}"
        if not self.changes:
            lines.append("No change.")
        elif self.dry_run:
            lines.append(f"Would change {count}. This was a dry run, so nothing was saved.")
        else:
            lines.append(f"Changed {count}. Nothing was published.")
        return "\n".join(lines)


def path_of(section: str, name: str) -> str:
    return f"{section}.{name}" if name else section


def changes_between(before: State, after: State) -> list[Change]:
    changes = []
    for section in before:
        for name in sorted(before[section] | after[section]):
            old, new = before[section].get(name, {}), after[section].get(name, {})
            if old != new:
                action = "create" if not old else "update" if new else "delete"
                differing = [field for field in old | new if action != "update" or old[field] != new[field]]
                fields = {field: [old.get(field), new.get(field)] for field in differing}
                changes.append(Change(action, path_of(section, name), fields))
    return changes


def _lines(change: Change) -> list[str]:
    lines = [f"{SIGNS[change.action]} {change.path}"]
    if change.action == "create":
        lines += [f"    {field}: {json.dumps(new)}" for field, (_, new) in change.fields.items()]
    if change.action == "update":
        lines += [f"    {field}: {_update(old, new)}" for field, (old, new) in change.fields.items()]
    return lines


def _update(old: Any, new: Any) -> str:
    if not isinstance(old, list) or not isinstance(new, list) or not all(isinstance(name, str) for name in old + new):
        return f"{json.dumps(old)} -> {json.dumps(new)}"
    added, removed = sorted(set(new) - set(old)), sorted(set(old) - set(new))
    return ", ".join([*(f"+{name}" for name in added), *(f"-{name}" for name in removed)]) or "reordered"
