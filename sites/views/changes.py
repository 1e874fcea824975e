"""Pending drafts, publishing many at once, and letting go of a site."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing.forms import PublishForm
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.units import listed
from poolpolicy.core.web.refusals import errors_as_messages
from sites.forms.drafts import ChoiceForm
from sites.models import Pool, Site
from sites.services.previews.reviews import review_of_drafts
from sites.services.previews.shared_changes import Causes, pending_shared
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.discard_drafts import discard_draft, discard_pool_draft, discard_shared
from sites.services.publishing.publish_drafts import publish_many
from sites.services.publishing.retire_site import release_site, remove_site
from sites.views.obstacles import changed_by, publish_or_ask, published


def pending_page(request: HttpRequest) -> HttpResponse:
    causes = Causes()
    drafts = [(draft, words, causes.of_draft(draft)) for draft, words in pending_drafts()]
    return render(request, "sites/pending.html", {"drafts": drafts, "shared": pending_shared()})


def review_page(request: HttpRequest) -> HttpResponse:
    actor, choice, form = signed_in_user(request), ChoiceForm(request.GET), PublishForm(request.POST or None)
    if not choice.is_valid() or not any(choice.cleaned_data.values()):
        messages.error(request, "Tick at least one draft.")
        return redirect("pending")
    chosen = {"sites": list(choice.cleaned_data["sites"]), "pool": choice.cleaned_data["pool"]}

    def publish(**options: Any) -> tuple[str, list[Revision]]:
        made = publish_many(actor=actor, **chosen, **options)
        return f"Published {changed_by(made)}.", made

    if form.is_bound:
        require(actor, Role.COORDINATOR)
        if form.is_valid() and published(request, form, publish):
            return redirect("pending")
    context = {"publishing": form, "may_edit": actor.is_coordinator}
    context["impact_url"] = f"{reverse('pending-impact')}?{request.GET.urlencode()}"
    return render(request, "sites/review.html", vars(review_of_drafts(**chosen)) | context)


@require_POST
def discard(request: HttpRequest, model: Any, pk: int | None = None) -> HttpResponse:
    options: dict[str, Any] = {"actor": signed_in_user(request), "version": request.POST.get("version")}
    with errors_as_messages(request):
        if model not in (Site, Pool):
            shared = discard_shared(shared=get_object_or_404(model, pk=pk), **options)
            messages.success(request, f"Discarded the draft of {shared.title}.")
            return redirect("pending")
        before = get_object_or_404(Site, pk=pk) if pk else None
        draft = discard_draft(site=before, **options) if before else discard_pool_draft(**options)
        name = f"site {draft}" if before else "the pool"
        causes = [cause.shared.title for cause in Causes().of_draft(draft)]
        if not before or before.version != draft.version or not causes:
            messages.success(request, f"Discarded the draft of {name}.")
        if before and not causes and draft in dict(pending_drafts()):
            messages.warning(
                request, f"What is still pending for {name} comes from the pool's settings, or an upgrade."
            )
        if causes:
            messages.warning(
                request,
                f"What is pending for {name} comes from {listed(causes, 10)}. Its row has the way to undo that.",
            )
    return redirect("pending")


@require_POST
def release(request: HttpRequest, pk: int) -> HttpResponse:
    site, reason = get_object_or_404(Site, pk=pk), request.POST.get("reason", "")
    action = partial(release_site, actor=signed_in_user(request), site=site, reason=reason)
    done = f"Published a neutral file. Once every node is current, {site} can be archived."
    return publish_or_ask(request, action, done, site.url_of_page("rollout"))


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk)
    if attempt(request, partial(remove_site, actor=signed_in_user(request), site=site), f"Removed site {site}."):
        return redirect("sites")
    return redirect("site-rollout", pk)
