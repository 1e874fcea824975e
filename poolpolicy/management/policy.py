"""The `export`, `apply`, `publish` and `import-factory` commands."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError

from poolpolicy.core.accounts.access import refuse_locked
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.request_id import current_request_id
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.units import count
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.inert_text import inert
from poolpolicy.management.credentials import ACTOR
from poolpolicy.management.errors import CommandFailed
from poolpolicy.policy_file.applying import DEFAULT_REASON, apply_policy
from poolpolicy.policy_file.exporting import export_policy
from poolpolicy.policy_file.in_force import export_published
from poolpolicy.policy_file.problems import PolicyFileError
from poolpolicy.policy_file.report import report_of
from poolpolicy.policy_file.tree import MAX_BYTES
from sites.models import Site
from sites.services.importing import import_factory
from sites.services.previews.reviews import review_of_drafts
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.publish_drafts import publish_many
from sites.services.publishing.unseen_changes import rollback_cautions
from sites.sources import factory


def export(*, published: bool) -> None:
    sys.stdout.write(export_published() if published else export_policy()[0])


def apply(*, file: str, reason: str, account: str | None, **options: Any) -> None:
    if len(reason) > MAX_REASON:
        raise CommandFailed(f"The reason has {len(reason):,} characters; the limit is {MAX_REASON:,}.")
    data = _read(file, MAX_BYTES)
    with _acting_as(account) as actor:
        try:
            difference = apply_policy(actor=actor, data=data, reason=reason.strip() or DEFAULT_REASON, **options)
        except PolicyFileError as error:
            raise CommandFailed(
                "\n".join([*(f"{file}: {text}" for text in error.messages), "Nothing changed."])
            ) from None
        except ConflictError as error:
            raise CommandFailed(f"{file}: {error}\nNothing changed.") from None
    print(inert(difference.preview or difference.text))


def publish(*, reason: str, dry_run: bool, digest: str | None, accept_obstacles: bool, account: str | None) -> None:
    with _acting_as(account) as actor:
        if not (pending := [draft for draft, _ in pending_drafts()]):
            return print("There is nothing to publish.")
        sites = [draft for draft in pending if isinstance(draft, Site)]
        review = review_of_drafts(sites, pool := len(sites) < len(pending))
        print(inert(report_of(review)))
        if dry_run:
            return print("\nThis was a dry run, so nothing was published.")
        policies = [(draft, review.proposal.policies[getattr(draft, "key", POOL)]) for draft in pending]
        if digest is None and any(rollback_cautions(*each) for each in policies):
            raise ConflictError("Nothing was published: it would undo a rollback. To do that, pass the --digest above.")
        options: dict[str, Any] = {"reason": reason, "digest": digest or review.pending.digest}
        made = publish_many(actor=actor, sites=sites, pool=pool, accept_obstacles=accept_obstacles, **options)
    names = {site.key: f"site {site}" for site in sites}
    print(
        "", *(f"Published {revision} of {names.get(revision.channel_id, 'the pool')}." for revision in made), sep="\n"
    )


def import_files(*, files: list[str], vo: str, dry_run: bool, account: str | None) -> None:
    read = [(file, _read(file, factory.MAX_BYTES)) for file in files]
    with _acting_as(account) as actor:
        done = import_factory(actor=actor, files=read, vo=vo, dry_run=dry_run)
    lines = [f"Skipped {each.name}: {each.reason}" for each in done.skipped]
    lines += [f"New draft: {name}" for name in done.created] + [f"Changed entries: {name}" for name in done.updated]
    lines.append(
        f"Entries taken: {done.entries:,}, of {count(len(done.sites), 'site')}. Skipped: {len(done.skipped):,}."
    )
    print(
        *map(inert, lines),
        "This was a dry run, so nothing was stored." if dry_run else "Nothing was published.",
        sep="\n",
    )


def _read(file: str, most: int) -> bytes:
    """Returns one byte more than `most` of a longer file."""
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            return source.read(most + 1)
    except OSError as error:
        raise CommandFailed(f"Cannot read {file}: {error.strerror}.") from None


@contextmanager
def _acting_as(account: str | None) -> Iterator[User]:
    # The audit log groups the entries of one request.
    current_request_id.set(uuid.uuid4().hex)
    try:
        if (actor := ACTOR if account is None else User.objects.filter(username=account).first()) is None:
            raise CommandFailed(f"There is no account {account!r}.")
        refuse_locked(actor)
        yield actor
    except (ValidationError, ConflictError, PermissionDenied) as error:
        raise CommandFailed("\n".join(getattr(error, "messages", [str(error)]))) from None
