"""The `export` and `apply` commands."""

import sys
import uuid
from pathlib import Path

from poolpolicy.core.audit.request_id import current_request_id
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.inert_text import inert
from poolpolicy.management.credentials import ACTOR
from poolpolicy.management.errors import CommandFailed
from poolpolicy.policy_file.applying import DEFAULT_REASON, apply_policy
from poolpolicy.policy_file.exporting import export_policy
from poolpolicy.policy_file.problems import PolicyFileError
from poolpolicy.policy_file.tree import MAX_BYTES


def export() -> None:
    sys.stdout.write(export_policy()[0])


def apply(*, file: str, dry_run: bool, prune: bool, force: bool, reason: str) -> None:
    if len(reason) > MAX_REASON:
        raise CommandFailed(f"The reason has {len(reason):,} characters; the limit is {MAX_REASON:,}.")
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            data = source.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandFailed(f"Cannot read {file}: {error.strerror}.") from None
    # The audit log groups the entries of one request.
    current_request_id.set(uuid.uuid4().hex)
    try:
        difference = apply_policy(
            actor=ACTOR, data=data, dry_run=dry_run, prune=prune, force=force, reason=reason.strip() or DEFAULT_REASON
        )
    except PolicyFileError as error:
        raise CommandFailed("\n".join([*(f"{file}: {text}" for text in error.messages), "Nothing changed."])) from None
    except ConflictError as error:
        raise CommandFailed(f"{file}: {error}\nNothing changed.") from None
    print(inert(difference.text))
