"""The page behaviour that every editable object shares."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.web.refusals import errors_as_messages


def edit_page(
    request: HttpRequest,
    form_class: type[DraftForm],
    draft: Draft,
    *,
    template: str = "parts/edit_page.html",
    back: str,
    then: Callable[[Any], str] | None = None,
    initial: dict[str, Any] | None = None,
    context: dict[str, Any] | None = None,
) -> HttpResponse:
    """Show, save or delete one object. After saving, go to `then(saved)`, else `back`."""
    actor = signed_in_user(request)
    posted = request.method == "POST"
    if posted and "delete" in request.POST and not draft._state.adding:
        return delete_and_leave(request, draft, back)
    form = form_class(request.POST if posted else None, instance=draft, initial=initial)
    if posted and (saved := form.submit(actor)):
        messages.success(request, f"Saved {saved.noun} {saved}.")
        return redirect(then(saved) if then else back)
    shown = {"form": form, "draft": draft, "back": back, "may_edit": drafts.may_edit(actor, draft)}
    return render(request, template, shown | (context or {}))


def delete_and_leave(request: HttpRequest, draft: Draft, back: str) -> HttpResponse:
    actor = signed_in_user(request)
    deleted = attempt(request, lambda: drafts.delete(actor=actor, draft=draft), f"Removed {draft.noun} {draft}.")
    return redirect(back if deleted else request.path)


def attempt(request: HttpRequest, action: Callable[[], object], success: str) -> bool:
    """Call a service for a button, and tell the user how it went."""
    with errors_as_messages(request):
        action()
        messages.success(request, success)
        return True
    return False
