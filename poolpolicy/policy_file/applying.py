"""Bringing the drafts to what a policy file says, all or nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.header import POOL as POOL_KEY
from poolpolicy.core.publishing.lock import policy_lock, rehearsal
from poolpolicy.core.web.errors import ConflictError, StaleError
from poolpolicy.policy_file.difference import Difference, changes_between
from poolpolicy.policy_file.exporting import current_state
from poolpolicy.policy_file.problems import PolicyFileError, Problem, path_to, refusal
from poolpolicy.policy_file.reading import Entry, PolicyFile, read_policy
from poolpolicy.policy_file.report import fenced, report_of
from poolpolicy.policy_file.sections import GROUPS, POOL, QOS, SITES, TIERS, VIEWS, Section
from poolpolicy.policy_file.setbacks import last_entry, note_apply, refuse_setbacks
from sites.models import Group, Pool, Qos, Site
from sites.models.tier import DEFAULT_TIER
from sites.policy.names import is_name
from sites.policy.places import twins_among
from sites.services.previews.proposals import Proposal, of_drafts
from sites.services.previews.reviews import review_of_drafts
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.retire_site import remove_site

DEFAULT_REASON = "Applied a policy file"


def apply_policy(
    *,
    actor: User,
    data: bytes,
    dry_run: bool = False,
    preview: bool = False,
    prune: bool = False,
    force: bool = False,
    reason: str = DEFAULT_REASON,
    version: str | None = None,
) -> Difference:
    """A dry run makes every write and rolls back, so it is refused exactly when the real one would be."""
    require(actor, Role.COORDINATOR)
    if preview and not dry_run:
        raise ValidationError({"preview": "A preview needs a dry run. Add --dry-run (dry_run=true)."})
    file = read_policy(data)
    with rehearsal() if dry_run else policy_lock():
        before, started_after = current_state(), last_entry()
        if version is not None and version != drafts.digest_of(before):
            raise StaleError("The policy changed after you exported it. Export it again, then repeat your change.")
        unlisted, drafted = _unlisted(file), _drafted().policies if preview else {}
        doomed = unlisted if prune else {}
        # Nothing names these, and they may hold a name, a range or a place that the file gives to another.
        _delete(actor, file, doomed, (QOS, VIEWS, SITES), reason)
        _add_twins(actor, file, reason)
        _save_all(actor, file.entries, reason)
        _delete(actor, file, doomed, (TIERS, GROUPS), reason)
        changes = changes_between(before, current_state())
        # A matching version shows that the caller has seen the drafts as they are.
        if not force and version is None:
            refuse_setbacks(actor, file, changes, started_after)
        note_apply(file, changes, started_after)
        kept = [] if prune else [f"{section.key}.{draft}" for section, left in unlisted.items() for draft in left]
        difference = Difference(dry_run, changes, kept)
        return replace(difference, preview=_preview(file, difference, drafted)) if preview else difference


def _drafted() -> Proposal:
    return of_drafts(list(Site.objects.select_related("tier")), Pool.load())


def _preview(file: PolicyFile, difference: Difference, before: Mapping[str, object]) -> str:
    """Previews each pending draft that the file names or changes, and lists the others, which may go out with them."""
    after, named = _drafted().policies, {entry.name for entry in file.entries if entry.section is SITES}

    def is_of_the_file(draft: Site | Pool) -> bool:
        if isinstance(draft, Site):
            return draft.name in named or after[draft.key] != before.get(draft.key)
        return bool({POOL, QOS} & set(file.sections)) or after[POOL_KEY] != before[POOL_KEY]

    pending = pending_drafts()
    own = [draft for draft, _ in pending if is_of_the_file(draft)]
    sites = [draft for draft in own if isinstance(draft, Site)]
    others = [f"{draft.noun} {draft}: {text}" for draft, words in pending if draft not in own for text in words]
    parts = [
        fenced("What the file changes in the drafts", difference.text.splitlines(), "diff"),
        report_of(review_of_drafts(sites, len(own) > len(sites))) if own else "It changes no published policy.",
        fenced("Also pending, and not from this file", others),
    ]
    return "\n\n".join(filter(None, parts))


def _unlisted(file: PolicyFile) -> dict[Section, list[Draft]]:
    listed = {(entry.section, entry.name) for entry in file.entries} | {(TIERS, DEFAULT_TIER)}
    return {
        section: [draft for name, draft in section.stored().items() if (section, name) not in listed]
        for section in file.sections
    }


def _add_twins(actor: User, file: PolicyFile, reason: str) -> None:
    """An export may hold sites whose names differ only in letter case, and must open whole in a new database."""
    for names in twins_among(entry.name for entry in file.entries if entry.section is SITES and file.is_export):
        if is_name("label", names[0]) and not Site.objects.filter(name__iexact=names[0]).exists():
            for name in names:
                with suppress(ValidationError):  # Saving the whole entry reports it.
                    drafts.save(actor=actor, draft=Site(), values={"name": name, "may_be_twin": True}, reason=reason)


def _delete(
    actor: User, file: PolicyFile, doomed: dict[Section, list[Draft]], sections: tuple[Section, ...], reason: str
) -> None:
    for section in sections:
        for draft in doomed.get(section, []):
            line, path = file.sections[section], path_to(section.key, str(draft))
            try:
                with _naming_denials(Problem(line, path, "")):
                    if isinstance(draft, Site):
                        remove_site(actor=actor, site=draft, reason=reason)
                    else:
                        drafts.delete(actor=actor, draft=draft, reason=reason)
            except (ValidationError, ConflictError) as error:
                cause = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
                raise refusal(line, path, f"It is not in the file, and cannot be pruned. {cause}") from None


def _save_all(actor: User, entries: list[Entry], reason: str) -> None:
    """Each write must be valid by itself, so one that another is in the way of gets a second turn."""
    refused = [entry for entry in entries if _save(actor, entry, reason)]
    for entry in refused:
        _make_way(actor, entry, reason)
    # A group grows last, once the lists that it would overfill have let go of it.
    refused.sort(key=lambda entry: entry.section is GROUPS)
    if problems := [problem for entry in refused for problem in _save(actor, entry, reason)]:
        raise PolicyFileError(problems)


def _make_way(actor: User, entry: Entry, reason: str) -> None:
    """Give up what the entry is about to lose, which can break no rule, and take nothing yet."""
    draft = _stored(entry)
    with _naming_denials(entry.problem("", "")):
        if isinstance(draft, Qos) and draft.automatic:
            # The second turn must restore it, if the file is silent on it.
            entry.values.setdefault("automatic", "true")
            drafts.save(actor=actor, draft=draft, values={"automatic": False}, reason=reason)
        elif isinstance(draft, Group):
            try:
                staying = set(_checked(entry, draft).get("members", draft.members))
            except ValidationError:
                return  # The second turn reports it.
            members = [member for member in draft.members if member in staying]
            drafts.save(actor=actor, draft=draft, values={"members": members}, reason=reason)


def _save(actor: User, entry: Entry, reason: str) -> list[Problem]:
    draft = _stored(entry)
    try:
        values = _checked(entry, draft)
        # What is unchanged needs no permission, so that someone limited to some sites can apply the whole file.
        if draft is None or any(getattr(draft, field) != value for field, value in values.items()):
            with _naming_denials(entry.problem("", "")):
                drafts.save(actor=actor, draft=draft or entry.section.model(), values=values, reason=reason)
    except ValidationError as error:
        by_field = ValidationError(error.update_error_dict({})).message_dict
        return [entry.problem(field, text) for field, texts in by_field.items() for text in texts]
    return []


def _stored(entry: Entry) -> Draft | None:
    if entry.section is POOL:
        return POOL.stored()[""]
    # PostgreSQL refuses to look for a NUL, and no name has one.
    objects: Any = entry.section.model._default_manager
    return None if "\0" in entry.name else objects.filter(name=entry.name).first()


def _checked(entry: Entry, draft: Draft | None) -> dict[str, Any]:
    data = entry.values if draft else entry.values | {"name": entry.name}
    incoming = entry.section.serializer(draft, data=data, partial=draft is not None)
    if not incoming.is_valid():
        raise ValidationError(
            {field: [_worded(entry, field, error) for error in errors] for field, errors in incoming.errors.items()}
        )
    return dict(incoming.validated_data)


def _worded(entry: Entry, field: str, error: Any) -> str:
    if error.code == "does_not_exist":
        return f"There is no {field} {str(entry.values[field])[:100]!r}. Add it to the file."
    if error.code == "invalid_choice":
        choices = entry.section.model._meta.get_field(field).choices  # type: ignore[union-attr]
        return f"Use one of: {', '.join(choice for choice, _ in choices or ())}."
    return str(error)


@contextmanager
def _naming_denials(place: Problem) -> Iterator[None]:
    try:
        yield
    except PermissionDenied as denial:
        raise PermissionDenied(f"{place}{denial}") from None
