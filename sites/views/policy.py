"""The Policy pages: tiers, groups and the pool's settings."""

from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.accounts.models import User
from poolpolicy.publishing.pages import edit_page
from sites.cautions import ranks_that_could_evict, tier_cautions
from sites.current import current_slots
from sites.forms import GroupForm, PoolForm, TierForm
from sites.models import Group, Pool, Tier
from sites.models.group import all_groups
from sites.pending import pending_pool
from sites.publish import publish_pool, published_pool_policy
from sites.views.editor import editor_page


def tier_index(request: HttpRequest) -> HttpResponse:
    groups, pool = all_groups(), published_pool_policy()
    tiers = [(tier, tier.policy(groups)) for tier in Tier.objects.annotate(site_count=Count("sites")).order_by("name")]
    lines = [(tier, policy, tier_cautions(policy, pool)) for tier, policy in tiers]
    return render(request, "policy/tiers.html", {"tab": "tiers", "lines": lines})


def tier_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    tier = get_object_or_404(Tier, pk=pk) if pk else Tier(mode=Tier.Mode.RESTRICTED)
    pool = published_pool_policy()
    context = {
        "cautions": tier_cautions(tier.policy(all_groups()), pool) if pk else [],
        "own_ranks": [] if pool.early_preemption else ranks_that_could_evict(current_slots()),
    }
    return edit_page(
        request,
        TierForm,
        tier,
        template="policy/tier.html",
        back="/policy/",
        then=Tier.get_absolute_url,
        context=context,
    )


def group_index(request: HttpRequest) -> HttpResponse:
    return render(request, "policy/groups.html", {"tab": "groups", "groups": Group.objects.all()})


def group_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    return edit_page(request, GroupForm, get_object_or_404(Group, pk=pk) if pk else Group(), back="/policy/groups/")


def pool_page(request: HttpRequest) -> HttpResponse:
    return editor_page(
        request,
        PoolForm,
        Pool.load(),
        template="policy/pool.html",
        preview=_preview_pool,
        publish=_publish_pool,
        context={"tab": "pool"},
    )


def _preview_pool(pool: Pool) -> dict[str, Any]:
    own_ranks = ranks_that_could_evict(current_slots()) if pool.early_preemption else []
    return {"pending": pending_pool(pool.policy()), "own_ranks": own_ranks}


def _publish_pool(actor: User, pool: Pool, reason: str, digest: str) -> str:
    return f"Published {publish_pool(actor=actor, reason=reason, digest=digest)} of the pool's policy."
