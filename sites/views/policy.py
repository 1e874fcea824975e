"""The Policy pages: tiers, groups and the pool's settings."""

from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.pages import delete_and_leave, edit_page
from poolpolicy.core.units import count
from sites.forms.drafts import GroupForm, PoolForm, TierForm
from sites.models import Group, Pool, Tier
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy
from sites.nodes.cautions import OwnRank, ranks_that_could_evict, tier_cautions
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import may_reserve
from sites.services.previews.affected_sites import affected_by
from sites.services.previews.unpublished_changes import pending_pool, pending_together
from sites.services.previews.warnings import advice_on, advice_on_pool
from sites.services.publishing.publish_drafts import publish_pool, publish_together
from sites.views.editor import editor_page


def tier_index(request: HttpRequest) -> HttpResponse:
    groups, reserves = all_groups(), may_reserve()
    tiers = [(tier, tier.policy(groups)) for tier in Tier.objects.annotate(site_count=Count("sites")).order_by("name")]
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


def group_index(request: HttpRequest) -> HttpResponse:
    return render(request, "policy/groups.html", {"groups": Group.objects.all()})


def new_group(request: HttpRequest) -> HttpResponse:
    return edit_page(request, GroupForm, Group(), back=reverse("groups"))


def group_page(request: HttpRequest, pk: int) -> HttpResponse:
    return _shared_page(request, GroupForm, get_object_or_404(Group, pk=pk), reverse("groups"), {})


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
    policy = pool.policy()
    return {"pending": pending_pool(policy), "own_ranks": own_ranks, "advice": advice_on_pool(pool, policy)}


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
        preview=_preview_shared,
        publish=_publish_shared,
        context=context | {"deletable": True},
    )


def _preview_shared(shared: Tier | Group) -> dict[str, Any]:
    affected = affected_by(shared)
    return {"pending": pending_together(affected), "advice": advice_on(shared, affected)}


def _publish_shared(shared: Tier | Group, **options: Any) -> tuple[str, list[Revision]]:
    published = publish_together(shared=shared, **options)
    return f"Saved {shared.noun} {shared}, and published {count(len(published), 'site')}.", published


def _own_ranks_ahead() -> list[OwnRank]:
    return [] if published_pool_policy().early_preemption else ranks_that_could_evict(current_slots())
