"""The page that edits a draft beside its preview, and saves or publishes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import DraftForm, PublishForm
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import MAX_REASON, check_digest
from poolpolicy.core.web.refusals import errors_on
from sites.views.obstacles import published

# Takes the saved draft, and by name the actor and the fields of PublishForm. Returns what to tell the user.
Publish = Callable[..., tuple[str, list[Revision]]]
_SAVED = "Saved the draft. No machine changes until you publish it."
_REASON = "typed reason"


def editor_page(
    request: HttpRequest,
    form_class: type[DraftForm],
    draft: drafts.Draft,
    *,
    template: str,
    preview: Callable[[Any], dict[str, Any]],
    publish: Publish,
    context: dict[str, Any] | None = None,
) -> HttpResponse:
    """An htmx POST only previews what is typed. `preview(draft)` gives the context of the preview panel."""
    actor = signed_in_user(request)
    posted = request.POST if request.method == "POST" else None
    form = form_class(posted, instance=draft)
    reason = request.POST.get("reason", "")[:MAX_REASON] if posted else _kept_reason(request)
    publishing = PublishForm(posted if posted and "publish" in posted else None, initial={"reason": reason})
    if posted is not None and "HX-Request" not in request.headers:
        draft.authorize(actor)
        is_ready = not publishing.is_bound or _is_as_previewed(form_class(posted, instance=draft), publishing, preview)
        if is_ready and (saved := form.submit(actor, reason.strip())):
            if not publishing.is_bound:
                request.session[_REASON] = [request.path, reason]
                messages.success(request, _SAVED)
                return redirect(request.path)
            if published(request, publishing, partial(publish, saved, actor=actor)):
                return redirect(request.path)
            publishing.add_error(None, "Your edit is saved as a draft.")
            draft, form, posted = saved, form_class(instance=saved), None
    # A form of its own, so that a failed save's errors are not added twice.
    typed = form_class(form.data, instance=draft)
    candidate = draft if posted is None else typed.candidate()
    shown: dict[str, Any] = {"form": form, "typed": typed, "publishing": publishing, "draft": draft}
    shown |= {"may_edit": drafts.may_edit(actor, draft), "impact_url": draft.url_of_page("impact")}
    return render(request, template, shown | (preview(candidate) if candidate else {}) | (context or {}))


def _is_as_previewed(typed: DraftForm, publishing: PublishForm, preview: Callable[[Any], dict[str, Any]]) -> bool:
    """A form with errors counts as previewed, so that saving it shows them."""
    if publishing.is_valid() and (candidate := typed.candidate()):
        with errors_on(publishing):
            if (pending := preview(candidate)["pending"]).changed:
                check_digest(pending.digest, publishing.cleaned_data["digest"], "the policy")
    return not publishing.errors


def _kept_reason(request: HttpRequest) -> str:
    """Enter in the Reason field saves the draft, and the reason is then still wanted for the publish."""
    path, reason = request.session.pop(_REASON, ["", ""])
    return reason if path == request.path else ""
