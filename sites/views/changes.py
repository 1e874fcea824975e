"""Pending drafts, blocks, and letting go of a site."""

from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.web.fields import MinutesField
from poolpolicy.core.web.refusals import errors_on
from sites.models import Block, Site
from sites.services.blocks import add_block, lift_block
from sites.services.polls.shown_blocks import enforcement_of, negotiated_revision
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.discard_drafts import discard_draft, discard_pool_draft
from sites.services.publishing.retire_site import release_site, remove_site
from sites.views.obstacles import publish_or_ask


class BlockForm(forms.Form):
    machine = forms.CharField(required=False, label="Block the machine")
    site = forms.ModelChoiceField(Site.objects.all(), required=False, label="Or pause the site", empty_label="")
    minutes = MinutesField(label="For", initial=240, min_value=1, help_text="Such as 90m, 4h or 2d.")
    reason = forms.CharField(help_text="Users see it on their idle jobs.")


def pending_page(request: HttpRequest) -> HttpResponse:
    return render(request, "sites/pending.html", {"drafts": pending_drafts()})


@require_POST
def discard(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    actor = signed_in_user(request)
    action = partial(discard_draft, site=get_object_or_404(Site, pk=pk)) if pk else discard_pool_draft
    as_shown = partial(action, actor=actor, version=request.POST.get("version"))
    attempt(request, as_shown, "Discarded the draft. Edits to shared tiers and groups stay.")
    return redirect("pending")


def block_page(request: HttpRequest) -> HttpResponse:
    form = BlockForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    if form.is_bound:
        require(signed_in_user(request), Role.COORDINATOR)
    if form.is_valid():
        with errors_on(form):
            block = add_block(actor=signed_in_user(request), **form.cleaned_data)
            messages.success(request, f"Published the block {block}. It is enforced once the pool shows it.")
            return redirect("blocks")
    negotiated, active = negotiated_revision(snapshots.latest().negotiators), list(Block.active())
    gaps = enforcement_of(active)
    blocks = [(block, gaps[block.pk], negotiated >= block.pool_revision) for block in active]
    return render(request, "sites/blocks.html", {"form": form, "blocks": blocks})


@require_POST
def lift(request: HttpRequest, pk: int) -> HttpResponse:
    block = get_object_or_404(Block, pk=pk)
    attempt(request, partial(lift_block, actor=signed_in_user(request), block=block), f"Lifted the block {block}.")
    return redirect("blocks")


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
