"""The page of blocks, bans and caps."""

from functools import partial

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.web.dates import DatedForm, MomentField
from poolpolicy.core.web.fields import MinutesField
from poolpolicy.core.web.refusals import errors_on
from sites.models import Block, Ceiling, Site
from sites.models.remit import require_some_blocking
from sites.services.blocks import MAX_CORES, MAX_MINUTES, add_block, checked_block, lift_block
from sites.services.polls.shown_blocks import enforcement_of, is_at_negotiator, running_under, users_on


class BlockForm(DatedForm):
    machine = forms.CharField(required=False, label="Block the machine")
    site = forms.ModelChoiceField(Site.objects.all(), required=False, label="Or pause the site", empty_label="")
    vacate_after_minutes = MinutesField(
        required=False,
        min_value=0,
        max_value=MAX_MINUTES,
        label="Vacate what still runs there after",
        help_text="Left empty, no job is evicted. Otherwise you see the jobs first.",
    )
    user = forms.CharField(
        required=False,
        label="Or ban the user",
        help_text="alice (of any domain), alice@domain, vo:NAME or token:ISSUER#SUBJECT. Running pilots are reached "
        "only by the negotiator's job constraint, which covers the whole pool, unmanaged sites too.",
    )
    max_cores = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_CORES,
        label="Only cap them, at this many cores",
        help_text="This sets the negotiator's ceiling. The earlier one returns afterwards.",
    )
    starts = MomentField(
        required=False,
        label="From",
        help_text="Left empty, now. A later time, such as 1 March 8:00, makes it a downtime.",
    )
    drain = forms.BooleanField(
        required=False,
        initial=True,
        label="Until then, start only jobs that will have finished",
        help_text="A job that states no run time counts as 24 hours.",
    )
    minutes = MinutesField(label="For", initial=240, min_value=1, help_text="Such as 90m, 4h or 2d.")
    reason = forms.CharField(help_text="Users see it on their idle jobs.")


def block_page(request: HttpRequest) -> HttpResponse:
    actor, doomed, status = signed_in_user(request), None, 200
    form = BlockForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    if form.is_bound:
        require_some_blocking(actor)
    try:
        if form.is_valid():
            with errors_on(form):
                block = checked_block(actor=actor, **form.cleaned_data)
                # The confirmation names what was previewed, so that it does not hold for an edited form.
                asked = f"{block} from {request.POST.get('starts', '')} after {block.vacate_after_minutes}"
                if block.vacates_at is None or request.POST.get("confirmed") == asked:
                    add_block(actor=actor, **form.cleaned_data)
                    messages.success(request, f"Published the block {block}. It is enforced once the pool shows it.")
                    return redirect("blocks")
                users = users_on(running_under([block])[0])
                doomed = {"block": block, "users": users, "jobs": sum(users.values()), "asked": asked}
    except PermissionDenied as denial:
        # A machine's name is typed, so its site is known only now. What was typed stays.
        form.add_error(None, str(denial))
        status = 403
    negotiators, active = snapshots.latest().negotiators, list(Block.active())
    gaps = enforcement_of(active)
    blocks = [
        (block, gaps[block.pk], is_at_negotiator(block, negotiators), len(running))
        for block, running in zip(active, running_under(active), strict=True)
    ]
    ended = [] if any(block.max_cores for block in active) else Ceiling.objects.all()
    context = {"form": form, "blocks": blocks, "doomed": doomed, "ended": ended}
    return render(request, "sites/blocks.html", context, status=status)


@require_POST
def lift(request: HttpRequest, pk: int) -> HttpResponse:
    require_some_blocking(actor := signed_in_user(request))
    if block := Block.objects.filter(pk=pk).first():
        attempt(request, partial(lift_block, actor=actor, block=block), f"Lifted the block {block}.")
    else:
        messages.info(request, "That block has been lifted already, or has ended.")
    return redirect("blocks")
