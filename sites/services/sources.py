"""Publishing a group's members from its source, unless the read looks like an accident."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.units import count, listed
from poolpolicy.core.web.errors import ConflictError
from sites.models import Group
from sites.models.shared import Sharing
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.outdated_files import why_outdated
from sites.services.previews.proposals import Proposal, of_shared
from sites.services.previews.warnings import new_obstacles
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.publish_shared import plan_version
from sites.sources.parsing import SourceError
from sites.sources.reading import read_source

ACTOR = system_actor("group source")
REASON = "Read from the group's source"
# A read may remove this many names, or else this share of the members.
ALWAYS_REMOVABLE, REMOVABLE_SHARE = 2, 1 / 5


@dataclass(frozen=True)
class Sync:
    """With `held_back`, nothing has changed: the lists are what the read would do, and `detail` says why."""

    added: list[str]
    removed: list[str]
    held_back: bool = False
    detail: str = ""


def due_groups() -> QuerySet[Group]:
    now = timezone.now()
    # A time in the future is from before the clock stepped back.
    is_due = Q(synced_at=None) | Q(synced_at__gt=now) | Q(synced_at__lte=now - timedelta(seconds=settings.SYNC_SECONDS))
    return Group.objects.exclude(source="").filter(is_due)


def sync_group(*, actor: User, group: Group, accept: bool = False, digest: str | None = None) -> Sync:
    """`accept` applies a read that would be held back. With a `digest`, only if it is the read that someone saw."""
    group.authorize(actor)
    if not group.source:
        raise ConflictError(f"Group {group} has no source. An admin can give it one.")
    try:
        names = read_source(group.source)
    except SourceError as error:
        return _noted(actor, group, Sync([], [], True, str(error)))
    accept &= digest in (None, drafts.digest_of(names))
    wait_for_readings(list(of_shared(group, {"members": names}).policies))
    try:
        result = carry_out(actor, lambda plan: _plan_sync(plan, group, names, accept=accept))
    except (ValidationError, ConflictError) as error:
        causes = getattr(error, "messages", [str(error)])
        result = replace(_difference(group, names)[0], held_back=True, detail=" ".join(causes))
    return _noted(actor, group, result, drafts.digest_of(names))


def _plan_sync(plan: Plan, read: Group, names: list[str], *, accept: bool) -> Sync:
    group = drafts.reload(plan.actor, read, None)
    if group.source != read.source:
        raise ConflictError("The source was changed while it was read.")
    result, known = _difference(group, names)
    # The order of a group's members means nothing, and a new order is no change.
    members = group.members if set(group.members) == set(names) else names
    proposal = of_shared(group, {"members": members}, is_whole_list=True)
    doubts = [*_doubts(plan, proposal, names, result.removed, known), _undone(group, result)]
    obstacles = new_obstacles(proposal)
    # Only a coordinator accepts an obstacle, and only one that the group's page has shown.
    may_pass = accept and plan.actor.is_coordinator and all(each in group.held_back for each in obstacles)
    if (any(doubts) and not accept) or (obstacles and not may_pass):
        return replace(result, held_back=True, detail=" ".join(filter(None, doubts + obstacles)))
    before, candidate = group.as_data(), copy.copy(group)
    drafts.apply(candidate, {"members": members})
    candidate.check_change(plan.actor, before)
    if members != group.members:
        plan.then(drafts.save, actor=plan.actor, draft=group, values={"members": members}, reason=REASON)
    plan_version(plan, group, proposal, "sync", REASON, accept_obstacles=bool(obstacles))
    return result


def _difference(group: Group, names: list[str]) -> tuple[Sync, int]:
    """Returns what the read changes, and how many members there are, published or not."""
    lists = [set(fields["members"]) for fields in Sharing().baselines(group)] or [set(group.members)]
    known = set(group.members).union(*lists)
    return Sync(sorted(set(names) - set.intersection(*lists)), sorted(known - set(names))), len(known)


def _doubts(plan: Plan, proposal: Proposal, names: list[str], removed: list[str], members: int) -> Iterator[str]:
    if not names:
        yield "The source is empty."
    elif len(removed) > max(ALWAYS_REMOVABLE, members * REMOVABLE_SHARE):
        yield f"The read would remove {len(removed):,} of {count(members, 'member')}: {listed(removed, 200)}."
    titles = {site.key: f"site {site}" for site, _ in proposal.sites}
    if outdated := [
        titles.get(key, "the pool") for key in proposal.policies if why_outdated(plan.newest.revisions[key])
    ]:
        yield f"The files of {listed(outdated)} would change in other ways too. See Sites, Pending changes."


def _undone(group: Group, read: Sync) -> str:
    """Returns a sentence if the read would undo a rollback that is newer than the last read that was published."""
    for version, before in pairwise(group.versions.all().iterator(10)):
        if version.action == "sync":
            break
        now, then = set(version.fields["members"]), set(before.fields["members"])
        if version.action == "rollback" and (back := (then - now) & set(read.added) | (now - then) & set(read.removed)):
            return (
                f"The read would undo what {version.author} rolled back in {version}, for {listed(sorted(back), 200)}."
            )
    return ""


def _noted(actor: User, group: Group, result: Sync, digest: str = "") -> Sync:
    with policy_lock():
        stored = Group.objects.filter(pk=group.pk, source=group.source)
        if result.held_back and stored.exclude(held_back=result.detail).exists():
            link = group.get_absolute_url()
            record(actor=actor, action="hold-back", kind=group.noun, name=str(group), reason=result.detail, link=link)
        stored.update(synced_at=timezone.now(), held_back=result.detail, held_digest=digest * result.held_back)
    return result
