"""The Policy pages: tiers, groups and the pool's settings."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.pages import delete_and_leave, edit_page
from poolpolicy.core.web.csv_export import csv_response
from poolpolicy.core.web.refusals import errors_as_messages
from poolpolicy.core.web.tables import wants_csv
from sites.forms.drafts import PoolForm, TierForm, group_form
from sites.models import Group, Pool, Tier
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy
from sites.nodes.cautions import OwnRank, ranks_that_could_evict, tier_cautions
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import may_reserve
from sites.services.previews.reviews import review_of
from sites.services.previews.shared_changes import pending_shared
from sites.services.publishing.publish_drafts import publish_pool
from sites.services.publishing.publish_shared import publish_shared
from sites.services.sources import sync_group
from sites.views.editor import editor_page
from sites.views.obstacles import changed_by


def tier_index(request: HttpRequest) -> HttpResponseBase:
    groups, reserves = all_groups(), may_reserve()
    tiers = [(tier, tier.policy(groups)) for tier in Tier.objects.all()]
    if wants_csv(request):
        rows = [
            (
                tier.name,
                tier.mode,
                tier.evict,
                "every job" if tier.mode == Tier.Mode.OPEN else policy.who_qualifies,
                len(tier.drafted_in()),
            )
            for tier, policy in tiers
        ]
        return csv_response("tiers.csv", ("tier", "mode", "evict", "who_qualifies", "sites"), rows)
    lines = [(tier, policy, tier_cautions(policy, may_reserve=reserves)) for tier, policy in tiers]
    return render(request, "policy/tiers.html", {"lines": lines})


def new_tier(request: HttpRequest) -> HttpResponse:
    tier = Tier(mode=Tier.Mode.RESTRICTED)
    context = {"own_ranks": _own_ranks_ahead()}
    return edit_page(
        request,
        TierForm,
        tier,
        template="policy/new_tier.html",
        back=reverse("tiers"),
        then=Tier.get_absolute_url,
        context=context,
    )


def tier_page(request: HttpRequest, pk: int) -> HttpResponse:
    context = {"aside": "policy/tier_aside.html", "own_ranks": _own_ranks_ahead()}
    return _shared_page(request, TierForm, get_object_or_404(Tier, pk=pk), reverse("tiers"), context)


def group_index(request: HttpRequest) -> HttpResponseBase:
    groups, pending = Group.objects.all(), dict(pending_shared())
    if wants_csv(request):
        rows = [(each.name, len(each.members), " ".join(each.members), each in pending) for each in groups]
        return csv_response("groups.csv", ("group", "members", "names", "pending"), rows)
    return render(request, "policy/groups.html", {"groups": groups, "pending": pending})


def new_group(request: HttpRequest) -> HttpResponse:
    return edit_page(request, group_form(signed_in_user(request), Group()), Group(), back=reverse("groups"))


def group_page(request: HttpRequest, pk: int) -> HttpResponse:
    group = get_object_or_404(Group, pk=pk)
    form_class = group_form(signed_in_user(request), group)
    return _shared_page(request, form_class, group, reverse("groups"), {"aside": "policy/group_aside.html"})


@require_POST
def sync(request: HttpRequest, pk: int) -> HttpResponse:
    group, seen = get_object_or_404(Group, pk=pk), request.POST.get("accept")
    with errors_as_messages(request):
        read = sync_group(actor=signed_in_user(request), group=group, accept=seen is not None, digest=seen)
        if read.held_back:
            messages.warning(request, "Nothing was changed.")
        else:
            messages.success(request, f"Read the source: {len(read.added):,} added, and {len(read.removed):,} removed.")
    return redirect(group)


def pool_page(request: HttpRequest) -> HttpResponse:
    return editor_page(
        request,
        PoolForm,
        Pool.load(),
        template="policy/pool.html",
        preview=_preview_pool,
        publish=_publish_pool,
    )


def _preview_pool(pool: Pool) -> dict[str, Any]:
    own_ranks = ranks_that_could_evict(current_slots()) if pool.early_preemption else []
    return vars(review_of(pool)) | {"own_ranks": own_ranks}


def _publish_pool(pool: Pool, **options: Any) -> tuple[str, list[Revision]]:
    revision = publish_pool(**options)
    return f"Published {revision} of the pool's policy.", [revision]


def _shared_page(
    request: HttpRequest, form_class: type[DraftForm], shared: Tier | Group, back: str, context: dict[str, Any]
) -> HttpResponse:
    if "delete" in request.POST:
        return delete_and_leave(request, shared, back)
    return editor_page(
        request,
        form_class,
        shared,
        template="policy/shared.html",
        preview=lambda typed: vars(review_of(typed)),
        publish=_publish_shared,
        context=context | {"deletable": drafts.may_edit(signed_in_user(request), shared, whole=True), "shared": shared},
    )


def _publish_shared(shared: Tier | Group, **options: Any) -> tuple[str, list[Revision]]:
    made = publish_shared(shared=shared, **options)
    return f"Published {shared.title}, which changed {changed_by(made)}.", made


def _own_ranks_ahead() -> list[OwnRank]:
    return [] if published_pool_policy().early_preemption else ranks_that_could_evict(current_slots())
