"""Adding, changing and ending windows. Each publishes the site's published policy again, and nobody's draft."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Max
from django.utils import timezone

from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.publishing.models import HeldEdit, Revision
from poolpolicy.core.publishing.revisions import check_digest, clean_reason
from poolpolicy.core.units import listed, utc
from poolpolicy.core.web.errors import ConflictError
from sites.models import Group, Window
from sites.models.published_policies import published_of
from sites.models.shared import Shared, Sharing
from sites.policy.classes import MAX_CLASSES
from sites.policy.codec import content_digest, to_data
from sites.policy.effects import Fields
from sites.policy.site import TierPolicy
from sites.services.blocks import MAX_DAYS
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.dated import published_tier, with_windows, without_ended
from sites.services.previews.proposals import Proposal
from sites.services.previews.reviews import Review
from sites.services.previews.unpublished_changes import pending_site
from sites.services.previews.warnings import advice_on_window
from sites.services.publishing.announcements import announce_window
from sites.services.publishing.new_revisions import REPUBLISH, lineage_of, plan_proposal
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.versions import add_version

# Each is a test in every slot ad of its site.
MAX_WINDOWS_OF_SITE = 20
MAX_HOURS = 10**12
MAX_YEARS_AHEAD = 5
BUDGET_ACTOR = system_actor("spent budget")


def checked_window(actor: User, stored: Window | None, values: Mapping[str, Any]) -> Window:
    """Returns the window that `save_window` would store."""
    window, now = copy.copy(stored) if stored else Window(author=actor.username), timezone.now()
    if stored:
        stored.site.authorize(actor)
        _refuse_rewriting_the_past(stored, values)
    for name, value in values.items():
        setattr(window, name, value)
    window.site.authorize(actor)
    window.reason, window.tier_name = clean_reason(window.reason), window.shown_tier
    window.starts, window.ends = (time.replace(microsecond=0) for time in (window.starts, window.ends))
    is_ended_now = stored is not None and stored.state != Window.State.UPCOMING
    if window.ends <= window.starts:
        ends, starts = (utc(time.timestamp()) for time in (window.ends, window.starts))
        raise ValidationError({"ends": f"It would end at {ends}, which is not after its start at {starts}."})
    if window.ends <= now and not is_ended_now:
        raise ValidationError({"ends": f"It would end at {utc(window.ends.timestamp())}, which has passed."})
    if window.ends > now + timedelta(days=MAX_YEARS_AHEAD * MAX_DAYS):
        raise ValidationError({"ends": f"A window must end within {MAX_YEARS_AHEAD} years."})
    if window.starts < now - timedelta(days=MAX_DAYS) and not is_ended_now:
        raise ValidationError({"starts": f"{utc(max(window.starts.timestamp(), 0))} is over a year ago."})
    window.ends = max(window.ends, now.replace(microsecond=0))
    for name in ("core_hours", "gpu_hours"):
        if (hours := getattr(window, name)) is not None and not 0 < hours <= MAX_HOURS:
            raise ValidationError({name: f"Give more than 0 hours and at most {MAX_HOURS:,}, or leave it empty."})
    if window.share_used < 1:
        window.spent_at = None
    window.node_class = _class_called(window)
    _refuse_overlap(window)
    return window


def review_of_window(window: Window) -> Review:
    """Its digest is that of the tier, which is all that someone else can change in it."""
    proposal = _proposal(window, _numbered(window))
    tier = _tier_of(window)
    advice = advice_on_window(proposal, tier, window)
    return Review(proposal, replace(pending_site(proposal.sites[0][1]), digest=content_digest(tier)), advice)


def save_window(
    *,
    actor: User,
    window: Window | None = None,
    accept_obstacles: bool = False,
    digest: str | None = None,
    **values: Any,
) -> Window:
    def build(plan: Plan) -> Window:
        stored = _reloaded(window) if window else None
        new = _numbered(checked_window(actor, stored, values))
        check_digest(content_digest(_tier_of(new)), digest, f"tier {new.tier}, or a group of it,")
        for shared in _without_version(new):
            shared.authorize(actor)
        if stored is None:
            new.first_revision, new.counted_tier = plan.next_number(new.site.key), to_data(_tier_of(new))
        plan.then(_store, actor, stored, new)
        made = _plan(plan, new, new, f"Window {new}: {new.reason}", accept_obstacles)
        plan.then(_first_versions, plan, new, made)
        return new

    wait_for_readings([checked_window(actor, window, values).site.key])
    return _reloaded(carry_out(actor, build))


def delete_window(*, actor: User, window: Window) -> None:
    def build(plan: Plan) -> None:
        stored = _reloaded(window)
        stored.site.authorize(actor)
        plan.then(_delete, actor, stored)
        if Window.live().filter(pk=stored.pk).exists():
            _plan(plan, stored, None, f"Deleted the window {stored}", False)

    carry_out(actor, build)


def end_spent_windows() -> None:
    def build(plan: Plan, window: Window) -> None:
        stored = Window.live().filter(pk=window.pk).first()
        if stored and stored.share_used >= 1 and stored.site.key not in plan.held:
            plan.then(_note_spent, stored, plan.next_number(stored.site.key))
            _plan(plan, stored, None, f"The budget of the window {stored} is spent", False)

    for window in Window.live():
        if window.share_used >= 1:
            carry_out(BUDGET_ACTOR, partial(build, window=window))


def _reloaded(window: Window) -> Window:
    if (stored := Window.objects.select_related("site", "tier").filter(pk=window.pk).first()) is None:
        raise ConflictError("The window was deleted meanwhile.")
    return stored


def _refuse_rewriting_the_past(stored: Window, values: Mapping[str, Any]) -> None:
    if stored.state == Window.State.OVER or stored.ends <= timezone.now() or stored.tier is None:
        raise ValidationError("This window is over. Add another.")
    fixed = ("site",) if stored.state == Window.State.UPCOMING else ("site", "node_class", "tier", "starts")
    for name in fixed:
        if values.get(name, getattr(stored, name)) != getattr(stored, name):
            raise ValidationError({name: "This can no longer change. End or delete the window, and add another."})


def _class_called(window: Window) -> str:
    published = published_of(window.site.key)
    if published is None or published.policy.released:
        raise ValidationError(
            {"site": f"Publish site {window.site} first. A window is laid over its published policy."}
        )
    names = {name.lower(): name for name in published.policy.by_class}
    if (name := names.get(window.node_class.strip().lower())) is None:
        known = listed([each.name for each in published.policy.classes], MAX_CLASSES) or "none"
        raise ValidationError({"node_class": f"Site {window.site} has no such class. Its published classes: {known}."})
    return name


def _refuse_overlap(window: Window) -> None:
    others = list(Window.live().filter(site=window.site).exclude(pk=window.pk)) if _is_live(window) else []
    if len(others) >= MAX_WINDOWS_OF_SITE:
        raise ValidationError(
            {"site": f"Site {window.site} has {MAX_WINDOWS_OF_SITE} coming windows, which is the limit."}
        )
    for other in others:
        shares_nodes = "" in (other.node_class, window.node_class) or other.node_class == window.node_class
        if shares_nodes and other.starts < window.ends and window.starts < other.ends:
            raise ValidationError(
                {"starts": f"It would overlap the window {other} until {utc(other.ends.timestamp())}."}
            )


def _is_live(window: Window) -> bool:
    return window.state in (Window.State.UPCOMING, Window.State.ACTIVE)


def _numbered(window: Window) -> Window:
    """A file names a window by its id, so a new one needs that before it is stored. No id is used twice."""
    if window.pk is None:
        last = Entry.objects.filter(kind="window", action="create").count()
        window.pk = max(last, Window.objects.aggregate(last=Max("pk", default=0))["last"]) + 1
    return window


def _tier_of(window: Window) -> TierPolicy:
    assert window.tier
    return published_tier(window.tier, Sharing())


def _proposal(window: Window, becomes: Window | None) -> Proposal:
    published = published_of(window.site.key)
    assert published
    windows = [*Window.live().exclude(pk=window.pk), *([becomes] if becomes and _is_live(becomes) else [])]
    return Proposal(with_windows([(window.site, published.policy)], windows=windows))


def _plan(plan: Plan, window: Window, becomes: Window | None, reason: str, accept_obstacles: bool) -> list[Revision]:
    key, proposal = window.site.key, _proposal(window, becomes)
    if key in plan.held:
        raise ConflictError(f"Site {window.site} has revisions from a read-only server. Send or drop them first.")
    if proposal.sites[0][1] == without_ended(plan.newest.published[key].policy):
        return []
    lineage = {key: lineage_of(plan.newest.revisions[key])}
    return plan_proposal(plan, proposal, REPUBLISH, reason[:500], lineage, accept_obstacles=accept_obstacles)


def _without_version(window: Window) -> list[Shared]:
    assert window.tier
    used: list[Shared] = [*Group.objects.filter(name__in=_tier_of(window).users.groups), window.tier]
    return [shared for shared in used if not shared.versions.exists()]


def _first_versions(plan: Plan, window: Window, made: list[Revision]) -> None:
    for shared in _without_version(window):
        add_version(plan, shared, shared.draft_fields(), window.reason, made)


def _store(actor: User, stored: Window | None, window: Window) -> None:
    # The hours used are left alone, since a poll may have added to them meanwhile.
    changed = ["tier", "tier_name", "node_class", "starts", "ends", "core_hours", "gpu_hours", "reason", "spent_at"]
    window.save(update_fields=changed if stored else None)
    HeldEdit.note(window, before=stored)
    before = stored.as_data() | {"reason": stored.reason} if stored else None
    _audit(actor, "update" if stored else "create", window, before, window.as_data() | {"reason": window.reason})


def _delete(actor: User, window: Window) -> None:
    HeldEdit.note(window, before=window)
    if window.announced:
        announce_window(window, "deleted")
    _audit(actor, "delete", window, window.as_data() | _used(window), None)
    Window.objects.filter(pk=window.pk).delete()


def _note_spent(window: Window, revision: int) -> None:
    Window.objects.filter(pk=window.pk).update(spent_at=timezone.now(), spent_revision=revision)
    _audit(BUDGET_ACTOR, "end", window, None, _used(window))


def _used(window: Window) -> Fields:
    return {"core_hours_used": round(window.core_hours_used, 3), "gpu_hours_used": round(window.gpu_hours_used, 3)}


def _audit(actor: User, action: str, window: Window, before: Fields | None, after: Fields | None) -> None:
    link = window.get_absolute_url() if after else ""
    record(
        actor=actor,
        action=action,
        kind="window",
        name=str(window),
        before=before,
        after=after,
        reason=window.reason,
        link=link,
    )
