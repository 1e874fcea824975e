"""The page that edits a draft beside its preview, and saves or publishes it."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import DraftForm, PublishForm, add_errors
from poolpolicy.core.web.errors import RefusalError

# Takes the actor, the saved draft, the reason and the previewed digest; returns what to tell the user.
Publish = Callable[[User, Any, str, str], str]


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
    publishing = PublishForm(posted if posted and "publish" in posted else None)
    if posted is not None and "HX-Request" not in request.headers:
        done = _publish(actor, form, publishing, publish) if publishing.is_bound else _save(actor, form)
        if done:
            messages.success(request, done)
            return redirect(request.path)
    # A form of its own, so that a failed save's errors are not added twice.
    typed = form_class(form.data, instance=draft)
    candidate = draft if posted is None else typed.candidate()
    shown: dict[str, Any] = {"form": form, "typed": typed, "publishing": publishing, "draft": draft}
    shown["may_edit"] = drafts.may_edit(actor, draft)
    return render(request, template, shown | (preview(candidate) if candidate else {}) | (context or {}))


def _save(actor: User, form: DraftForm) -> str:
    return "Saved the draft. No machine changes until you publish it." if form.submit(actor) else ""


def _publish(actor: User, form: DraftForm, publishing: PublishForm, publish: Publish) -> str:
    form.instance.authorize(actor)
    if not publishing.is_valid():
        return ""
    with drafts.policy_lock():
        if saved := form.submit(actor):
            try:
                return publish(actor, saved, publishing.cleaned_data["reason"], publishing.cleaned_data["digest"])
            except ValidationError as error:
                add_errors(publishing, ValidationError(error.messages))
            except RefusalError as error:
                publishing.add_error(None, str(error))
        transaction.set_rollback(True)
    return ""
