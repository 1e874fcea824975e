"""Sending or dropping what was done on a read-only server."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied
from django.urls import reverse

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing import holds, revisions
from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.header import PILOTS
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.models import HeldEdit, Revision, Target
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.errors import ConflictError
from sites.models import Pool, SharedVersion, Site
from sites.services.previews.unpublished_changes import compare


@dataclass(frozen=True)
class HeldRevisions:
    """Those of one site, or of the pool. `cleared` is the revision that goes out meanwhile, if any."""

    site: Site | None
    cleared: Revision | None
    revisions: list[Revision]

    @property
    def name(self) -> str:
        return f"site {self.site}" if self.site else "the pool"

    @property
    def changes(self) -> list[str]:
        return compare(self.cleared, self.revisions[0])[0]

    @property
    def history_url(self) -> str:
        page = (self.site or Pool()).url_of_page("history")
        return page + (f"?since={self.cleared.number}" if self.cleared else "")


@dataclass(frozen=True)
class Trials:
    channels: list[HeldRevisions]
    # Of targets, blocks and windows, each as a sentence.
    edits: list[str]
    has_targets: bool

    @property
    def summary(self) -> dict[str, Any]:
        numbers = {held.name: [revision.number for revision in held.revisions] for held in self.channels}
        return numbers | ({"edits": self.edits} if self.edits else {})

    @property
    def digest(self) -> str:
        return digest_of(self.summary)

    def authorize(self, actor: User) -> None:
        """Requires the right to make every held change, since they are sent or dropped together."""
        require(actor, Role.ADMIN if self.has_targets else Role.COORDINATOR)
        for held in self.channels:
            (held.site or Pool.load()).authorize(actor)

    def may_decide(self, actor: User) -> bool:
        try:
            self.authorize(actor)
        except PermissionDenied:
            return False
        return True


def trials() -> Trials:
    """Returns all that waits from a read-only server. The pilots' file is left out, since it follows the sites'."""
    sites = {site.key: site for site in Site.with_archived.all()}
    channels = [
        HeldRevisions(
            site=sites.get(hold.channel_id),
            cleared=revisions.cleared(hold.channel),
            revisions=list(revisions.history_of(hold.channel_id).filter(number__gt=hold.cleared)),
        )
        for hold in holds.trial_holds()
        if hold.channel_id != PILOTS
    ]
    edits = list(HeldEdit.objects.all())
    has_targets = any(edit.model == Target._meta.label_lower for edit in edits)
    return Trials(channels, list(filter(None, map(_in_words, edits))), has_targets)


def send(*, actor: User, reason: str, digest: str | None = None) -> None:
    with policy_lock():
        waiting = _checked(actor, digest)
        if is_held_back():
            raise ConflictError("This server is read-only, and sends nothing. Start it normally first.")
        _audit(actor, "send", waiting, reason)
        holds.send_trials()
        start_on_commit("sweep")


def drop(*, actor: User, reason: str, digest: str | None = None) -> None:
    """Drafts keep their edits, and so show as pending again."""
    with policy_lock():
        _audit(actor, "drop", _checked(actor, digest), reason)
        if since := min((hold.since for hold in holds.trial_holds()), default=None):
            SharedVersion.objects.filter(is_trial=True, time__gte=since).delete()
        holds.drop_trials()
        start_on_commit("sweep")


def _checked(actor: User, digest: str | None) -> Trials:
    waiting = trials()
    waiting.authorize(actor)
    if not holds.has_trials():
        raise ConflictError("Nothing from a read-only server is held. Someone may have sent or dropped it just now.")
    if digest is not None and digest != waiting.digest:
        raise ConflictError("Nothing was done: what is held has changed since you looked. Look again.")
    return waiting


def _audit(actor: User, action: str, waiting: Trials, reason: str) -> None:
    reason = revisions.clean_reason(reason)
    before, after = (None, waiting.summary) if action == "send" else (waiting.summary, None)
    name = "changes made while read-only"
    record(
        actor=actor,
        action=action,
        kind="hold",
        name=name,
        before=before,
        after=after,
        reason=reason,
        link=reverse("held"),
    )


def _in_words(edit: HeldEdit) -> str:
    present, former = edit.present, edit.former
    noun = edit.model.rpartition(".")[2]
    if present and former:
        return f"The {noun} {present} was changed." + (f" It was {former}." if str(former) != str(present) else "")
    if present:
        return f"The {noun} {present} was added."
    return f"The {noun} {former} was lifted." if former else ""
