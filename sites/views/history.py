"""The history of a site, the pool, a group or a tier, and the preview of a rollback."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import PublishForm
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.paging import page_of
from sites.models import Pool, Site
from sites.models.shared import RESTORED, Shared
from sites.services.previews.reviews import review_of_rollback
from sites.services.previews.shared_changes import Causes, version_changes
from sites.services.previews.unpublished_changes import compare
from sites.services.publishing.roll_back import history_of_draft, roll_back
from sites.views.obstacles import published


class Numbers(forms.Form):
    to = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)
    since = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)


class RollbackForm(PublishForm):
    expect_revision = forms.IntegerField()


def history_page(request: HttpRequest, model: Any, pk: int | None = None) -> HttpResponse:
    draft, numbers = _draft(model, pk), Numbers(request.GET)
    numbers.is_valid()
    to, since, stored = numbers.cleaned_data.get("to"), numbers.cleaned_data.get("since"), history_of_draft(draft)
    new = (stored.filter(number=to) if to else stored).first()
    old = (stored.filter(number=since) if since else stored.filter(number__lt=new.number)).first() if new else None
    if isinstance(draft, Shared):
        words, diff = version_changes(draft, old.fields, new.fields) if old and new else [], ""
    else:
        words, diff = compare(old, new) if new else ([], "")
    is_rolled_back = isinstance(newest := stored.first(), Revision) and RESTORED in newest.facts
    context = _frame(request, draft) | {"new": new, "old": old, "words": words, "diff": diff, "newest": newest}
    context["causes"] = Causes().of_draft(draft) if is_rolled_back and not isinstance(draft, Shared) else []
    return render(request, "sites/history.html", context | {"page": page_of(request, stored, 20)})


def rollback_page(request: HttpRequest, model: Any, number: int, pk: int | None = None) -> HttpResponse:
    draft, actor = _draft(model, pk), signed_in_user(request)
    unit, stored = "version" if isinstance(draft, Shared) else "revision", history_of_draft(draft)
    target = f"{unit} {number}" if number else "the neutral policy"
    form = RollbackForm(request.POST or None, initial={"reason": f"Rolled back to {target}"})

    def publish(**options: Any) -> tuple[str, list[Revision]]:
        made = roll_back(actor=actor, draft=draft, revision=number, **options)
        return f"Published {target} again, and took the same out of the draft.", made

    if form.is_bound:
        draft.authorize(actor)
        if form.is_valid() and published(request, form, publish):
            return redirect(draft.url_of_page("history"))
    try:
        review = review_of_rollback(draft, min(number, 2**31 - 1))
    except ValidationError:
        raise Http404 from None
    seen, restored = request.GET.get("seen", ""), stored.filter(number=number).values_list("time", flat=True).first()
    context = {
        "publishing": form,
        "target": target,
        "newest": stored[0],
        # What others have published since the History tab was opened.
        "unseen": stored.filter(number__gt=int(seen))[:10] if seen.isdecimal() and len(seen) < 10 else [],
        "causes": [] if isinstance(draft, Shared) else Causes().of_rollback(review.proposal, restored),
        "impact_url": draft.url_of_page("rollback impact", number),
    }
    return render(request, "sites/rollback.html", _frame(request, draft) | vars(review) | context)


def _draft(model: Any, pk: int | None) -> Site | Pool | Shared:
    return Pool.load() if model is Pool else get_object_or_404(Site.with_archived if model is Site else model, pk=pk)


def _frame(request: HttpRequest, draft: Site | Pool | Shared) -> dict[str, Any]:
    frame = {"site": "sites/frame.html", "pool": "policy/frame.html"}.get(draft.noun, "policy/shared_frame.html")
    may_edit = drafts.may_edit(signed_in_user(request), draft) and not getattr(draft, "archived", False)
    own = {"shared": draft} if isinstance(draft, Shared) else {draft.noun: draft}
    return own | {"frame": frame, "draft": draft, "may_edit": may_edit}
