"""The history of a site or of the pool: any two revisions compared, and rollback."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import history_of
from poolpolicy.core.web.paging import page_of
from sites.models import Pool, Site
from sites.services.previews.unpublished_changes import compare
from sites.services.publishing.roll_back import roll_back_pool, roll_back_site
from sites.views.obstacles import publish_or_ask


class Numbers(forms.Form):
    to = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)
    since = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)


def site_history(request: HttpRequest, pk: int) -> HttpResponse:
    site = get_object_or_404(Site.with_archived, pk=pk)
    context = {"site": site, "frame": "sites/frame.html"}
    return _history(request, site, site.key, partial(roll_back_site, site=site), context)


def pool_history(request: HttpRequest) -> HttpResponse:
    return _history(request, Pool.load(), POOL, roll_back_pool, {"frame": "policy/frame.html"})


def _history(
    request: HttpRequest, draft: drafts.Draft, key: str, roll_back: Callable[..., Revision], context: dict[str, Any]
) -> HttpResponse:
    actor, numbers = signed_in_user(request), Numbers(request.POST or request.GET)
    numbers.is_valid()
    to, since = numbers.cleaned_data.get("to"), numbers.cleaned_data.get("since")
    if request.method == "POST":
        action = partial(roll_back, actor=actor, revision=to or 0, reason=f"Rolled back to revision {to}")
        done = f"Published the policy of revision {to} again, and took the same out of the draft."
        return publish_or_ask(request, action, done, request.path)
    stored = Revision.objects.filter(channel=key)
    new = (stored.filter(number=to) if to else stored).first()
    old = (stored.filter(number=since) if since else stored.filter(number__lt=new.number)).first() if new else None
    words, diff = compare(old, new) if new else ([], "")
    shown = {"new": new, "old": old, "words": words, "diff": diff, "may_edit": drafts.may_edit(actor, draft)}
    return render(request, "sites/history.html", context | shown | {"page": page_of(request, history_of(key), 20)})
