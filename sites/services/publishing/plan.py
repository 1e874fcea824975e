"""The one way to publish: plan and check revisions with no lock held, then store them in one short transaction."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.condor.config.check import ConfigError, ConfigFile, check_configs
from poolpolicy.core.memo import while_unchanged
from poolpolicy.core.publishing import holds, revisions
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.models import Channel, ReadOnlyServer, Revision
from poolpolicy.core.publishing.numbers import next_number
from poolpolicy.core.units import count
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.steps import note_step
from sites.policy.codec import content_digest, to_data
from sites.services.publishing.announcements import announce_revisions
from sites.services.publishing.basis import Basis

# After this many plans have been overtaken by other changes, the next is made under the lock, so that it ends.
ATTEMPTS_WITHOUT_LOCK = 5
_LARGE_CHANGE = 20
_NOT_POLICY = ("user", "token", "database", "finding", "webhook")

T = TypeVar("T")


class Plan:
    """Revisions that are rendered and not yet stored, and the writes that go with them."""

    def __init__(self, actor: User) -> None:
        self.actor, self.state = actor, _state()
        self.revisions: list[Revision] = []
        self.checks: list[ConfigFile] = []
        self.writes: list[Callable[[], object]] = []
        _, self.is_read_only, numbers = self.state
        self._numbers = dict(numbers)
        # For each channel with held work from a read-only server, the revision that goes out meanwhile.
        self.held = {} if self.is_read_only else {hold.channel_id: hold.cleared for hold in holds.trial_holds()}
        self.newest = Basis()
        self.cleared = Basis(dict(self.held)) if self.held else self.newest

    def bases(self, key: str) -> list[Basis]:
        """A change that follows from another, such as a block's, is made on each of these in turn.

        On a held channel, the first revision goes out without the held work. The second has it, and stays held.
        """
        return [self.cleared, self.newest] if key in self.held else [self.cleared]

    def next_number(self, key: str) -> int:
        return self._numbers.get(key, 1)

    def add(self, basis: Basis, key: str, policy: object, files: dict[str, str], **fields: Any) -> Revision:
        """The files must have been rendered for `next_number`."""
        stored = {"policy": to_data(policy), "digest": content_digest(policy), "files": files, **fields}
        revision = Revision(channel_id=key, number=self.next_number(key), author=self.actor.username, **stored)
        self._numbers[key] = revision.number + 1
        self.revisions.append(revision)
        if key in self.held and basis is self.cleared:
            self.held[key] = revision.number
        for each in {basis} if key in self.held else {self.cleared, self.newest}:
            each.add(revision)
        return revision

    def note(self, step: str) -> None:
        """Tells the page of someone who waits for a large change how far it has got."""
        if len(self.revisions) >= _LARGE_CHANGE:
            note_step(f"publish {self.actor.pk}", step)

    def then(self, write: Callable[..., object], *arguments: Any, **options: Any) -> None:
        self.writes.append(partial(write, *arguments, **options))


def carry_out(actor: User, build: Callable[[Plan], T]) -> T:
    """`build` authorizes, refuses and renders, and writes nothing. It runs again if policy changes meanwhile."""
    passed: set[ConfigFile] = set()
    for attempt in range(ATTEMPTS_WITHOUT_LOCK + 1):
        with policy_lock() if attempt == ATTEMPTS_WITHOUT_LOCK else nullcontext():
            plan = Plan(actor)
            try:
                with while_unchanged():
                    result = build(plan)
            except Exception:
                # It may have read some things from before another change, and some from after it.
                if _state() == plan.state:
                    raise
                continue
            if _check_and_store(plan, passed):
                return result
    raise ConflictError("Nothing was published: the pool showed a higher revision meanwhile. Try again.")


def _check_and_store(plan: Plan, passed: set[ConfigFile]) -> bool:
    """Returns false, and stores nothing, if what the plan was made from has changed."""
    try:
        plan.note(f"Checking {count(len(plan.checks), 'file')}")
        check_configs([file for file in plan.checks if file not in passed])
    except ConfigError as error:
        raise ValidationError(f"Nothing was published: {error}") from error
    passed.update(plan.checks)
    if not plan.revisions and not plan.writes:
        return True
    plan.note(f"Storing {count(len(plan.revisions), 'revision')}")
    with policy_lock():
        if _state() != plan.state:
            return False
        if plan.revisions:
            revisions.store(plan.revisions)
        if not plan.is_read_only:
            holds.keep_only(plan.held)
        for write in plan.writes:
            write()
        announce_revisions(plan.revisions, plan.newest.sites if plan.revisions else {})
    return True


def _state() -> tuple[int | None, bool, dict[str, int]]:
    """Returns a value that differs after any change of policy, since each change has an audit entry."""
    last_entry = Entry.objects.exclude(kind__in=_NOT_POLICY).values_list("pk", flat=True).first()
    return last_entry, ReadOnlyServer.applies(), {each.key: next_number(each) for each in Channel.objects.all()}
