"""Refusing a file that would set back what someone changed after it was exported, or after policy was last applied."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import Max, Q

from poolpolicy.core.accounts.access import is_command
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.policy_file.difference import Change, path_of
from poolpolicy.policy_file.reading import PolicyFile
from poolpolicy.policy_file.sections import POOL, SECTIONS
from sites.models import Checkpoint
from sites.policy.effects import effects_on

RUNS_KEPT = 1000
_SHOWN = 20
# Stands for an object's being there at all.
_EXISTENCE = "name"
_SECTION_OF = {section.model.noun: section for section in SECTIONS}


def last_entry() -> int:
    return Entry.objects.aggregate(last=Max("pk", default=0))["last"]


def note_export(mark: str) -> None:
    Checkpoint.objects.update_or_create(mark=mark, defaults={"since": last_entry(), "applied": {}})


def note_apply(file: PolicyFile, changes: list[Change], started_after: int) -> None:
    """The file now takes into account every earlier edit of the fields that it sets, and of no other."""
    now, stated = last_entry(), defaultdict[str, set[str]](set)
    for entry in file.entries:
        stated[path_of(entry.section.key, entry.name)] |= {_EXISTENCE, *entry.values}
    for change in changes:
        stated[change.path] |= {_EXISTENCE, *change.fields}
    Checkpoint.objects.get_or_create(mark="", defaults={"since": started_after})
    for checkpoint in Checkpoint.objects.filter(mark__in=["", file.mark]):
        for path, fields in stated.items():
            checkpoint.applied.setdefault(path, {}).update(dict.fromkeys(fields, now))
        if not checkpoint.mark and changes:
            checkpoint.runs = [*checkpoint.runs, [started_after + 1, now]][-RUNS_KEPT:]
        checkpoint.save()


def refuse_setbacks(actor: User, file: PolicyFile, changes: list[Change], started_after: int) -> None:
    checkpoints = Checkpoint.objects.in_bulk(["", file.mark])
    known = checkpoints.get(file.mark) or checkpoints.get("")
    runs = checkpoints[""].runs if "" in checkpoints else []

    def is_by_other_means(edit: Entry) -> bool:
        if known is None:
            return not is_command(edit.actor)
        # Another person's file is news to an export that is older than it.
        counts_as_ours = not known.mark or edit.actor == actor.username
        return not (counts_as_ours and any(first <= edit.pk <= last for first, last in runs))

    edits = _edits_by_path(changes, known.since if known else 0, started_after)
    found = [
        f"{change.path}{f'.{field}' if field else ''}, which {edit.actor} {deed} at {edit.time:%Y-%m-%d %H:%M} UTC"
        for change in changes
        for field, deed, edit in _setbacks(change, list(filter(is_by_other_means, edits[change.path])), known)
    ]
    if found:
        more = f"; and {len(found) - _SHOWN:,} more" if len(found) > _SHOWN else ""
        raise ConflictError(
            f"The file would set back {'; '.join(found[:_SHOWN])}{more}. Put those changes in the file, or start from "
            "a new export. To undo them on purpose, use --force (force=true)."
        )


def _edits_by_path(changes: list[Change], since: int, until: int) -> dict[str, list[Entry]]:
    """Newest first. A rename is listed under the old name too."""
    names = {change.path.partition(".")[2] for change in changes}
    concerned = Q(name__in=names) | Q(kind=POOL.model.noun) | Q(action="update", changes__has_key="name")
    edits = Entry.objects.filter(concerned, kind__in=_SECTION_OF, pk__gt=since, pk__lte=until)
    found = defaultdict(list)
    for edit in edits.filter(action__in=["create", "update", "delete", "archive"]):
        section = _SECTION_OF[edit.kind]
        for name in {""} if section is POOL else {edit.name, edit.changes.get("name", [None])[0] or edit.name}:
            found[path_of(section.key, name)].append(edit)
    return found


def _setbacks(change: Change, edits: list[Entry], known: Checkpoint | None) -> Iterator[tuple[str, str, Entry]]:
    """Each field, what was done to it, and the edit. With no checkpoint, only an update that is reversed counts."""
    applied = known.applied.get(change.path, {}) if known else {}

    def unseen(field: str) -> list[Entry]:
        return [edit for edit in edits if field in edit.changes and edit.pk > applied.get(field, 0)]

    if change.action == "create":
        for edit in unseen(_EXISTENCE)[:1] if known else []:
            yield "", "renamed" if edit.action == "update" else "deleted", edit
    elif change.action == "delete":
        for edit in [edit for field in (_EXISTENCE, *change.fields) for edit in unseen(field)][:1] if known else []:
            yield "", "created" if edit.action == "create" else "changed", edit
    else:
        for field, (present, wanted) in change.fields.items():
            updates = [edit for edit in unseen(field) if known or edit.action == "update"]
            for edit in _overwritten(updates, field, present, wanted, is_known=known is not None):
                yield field, "changed", edit


def _overwritten(edits: list[Entry], field: str, present: Any, wanted: Any, *, is_known: bool) -> list[Entry]:
    """One edit for each person whose change of the field would be lost."""
    effects, lost = effects_on(field, present, wanted), {}
    # The file's author never saw the present value, so replacing it with any other loses it.
    updates = [edit for edit in edits if edit.action == "update"]
    if is_known and updates and updates[-1].changes[field][0] != present and any(e.sign == "=" for e in effects):
        lost[updates[0].actor] = updates[0]
    for edit in edits:
        before, after = edit.changes[field]
        if effects & effects_on(field, after, before):
            lost.setdefault(edit.actor, edit)
    return list(lost.values())
