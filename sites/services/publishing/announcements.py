"""Telling the webhooks of revisions and windows."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from poolpolicy.core.findings.events import announce
from poolpolicy.core.publishing.header import PILOTS
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.units import listed, utc
from sites.models import Pool, Site, Window

_EVENT_OF = {"active": "window.started", "spent": "window.ended", "over": "window.ended", "deleted": "window.ended"}


def announce_revisions(made: Sequence[Revision], sites: Mapping[str, Site]) -> None:
    """Those of one change are one event. Its data is that of the first, with all of them in `revisions`."""
    if not (made := [revision for revision in made if revision.channel_id != PILOTS]):
        return
    homes = [sites.get(revision.channel_id) for revision in made]
    data = [
        {"site": site and site.name, "revision": each.number, "author": each.author, "reason": each.reason}
        for site, each in zip(homes, made, strict=True)
    ]
    names = [f"{site or 'the pool'} (revision {each.number})" for site, each in zip(homes, made, strict=True)]
    text, path = (
        f"{made[0].author} published {listed(names, 5)}: {made[0].reason}",
        (homes[0] or Pool()).url_of_page("history"),
    )
    announce("revision.published", text, data[0] | {"revisions": data}, path)


def announce_windows() -> None:
    """Tells of each window that has started or ended since it was last looked at."""
    started = Window.objects.filter(starts__lte=timezone.now()).select_related("site", "tier")
    for window in started.filter(~Q(announced="window.ended") | Q(ends__gt=timezone.now())):
        announce_window(window, window.state)


def announce_window(window: Window, state: str) -> None:
    if (event := _EVENT_OF[state]) == window.announced:
        return
    used = ", ".join(f"{hours:,.0f}{f' of {most:,.0f}' if most else ''} {unit}" for unit, hours, most in window.budgets)
    text = (
        f"A window has started: {window.place} has tier {window.shown_tier} until {utc(window.ends.timestamp())}."
        if state == "active"
        else f"The window {window} has ended{', since its budget is spent' * (state == 'spent')}. It used {used}."
    )
    data = {"id": window.pk, "site": window.site.name, "state": state, "core_hours_used": window.core_hours_used}
    with transaction.atomic():
        # Two workers may look at once.
        if Window.objects.filter(pk=window.pk, announced=window.announced).update(announced=event):
            announce(event, f"{text} Reason: {window.reason}", window.as_data() | data, reverse("windows"))
