"""Pages and REST routes of sites, slots and policy."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from poolpolicy.core.publishing import pull_routes
from poolpolicy.core.publishing.drafts import Draft
from sites.api import blocks as blocks_api
from sites.api import changes as changes_api
from sites.api import held as held_api
from sites.api import history as history_api
from sites.api import importing as importing_api
from sites.api import policy as policy_api
from sites.api import qos as qos_api
from sites.api import remits as remits_api
from sites.api import restarts as restarts_api
from sites.api import shared as shared_api
from sites.api import slots as slots_api
from sites.api import targets as targets_api
from sites.api.past_access import AccessView
from sites.models import Group, Pool, Site, Tier
from sites.views import (
    blocks,
    changes,
    dates,
    held,
    history,
    importing,
    pilots,
    policy,
    pulling,
    qos,
    remits,
    restarts,
    rollout,
    sites,
    slots,
    targets,
)

PAGES_WITH_HISTORY: list[tuple[str, type[Draft]]] = [
    ("sites/<int:pk>", Site),
    ("policy/pool", Pool),
    ("policy/tiers/<int:pk>", Tier),
    ("policy/groups/<int:pk>", Group),
]

urlpatterns = [
    *(
        path(f"{page}/{route}/", view, {"model": model}, name=f"{model.noun}-{route.partition('/')[0]}")
        for page, model in PAGES_WITH_HISTORY
        for route, view in (
            ("history", history.history_page),
            ("rollback/<int:number>", history.rollback_page),
            ("discard", changes.discard),
        )
    ),
    path("sites/", sites.site_index, name="sites"),
    path("sites/tiers/", sites.change_tiers, name="bulk-tier"),
    path("sites/adopt/", sites.adopt, name="adopt-all"),
    path("sites/import/", importing.import_page, name="import"),
    path("sites/entries/<int:pk>/forget/", importing.forget, name="forget-entry"),
    path("sites/new/", sites.new_site, name="new-site"),
    path("sites/<int:pk>/", sites.site_policy, name="site"),
    path("sites/<int:pk>/tier/", sites.change_tier, name="site-tier"),
    path("sites/<int:pk>/slots/", slots.slot_index, name="site-slots"),
    path("sites/<int:pk>/rollout/", rollout.site_rollout, name="site-rollout"),
    path("sites/<int:pk>/release/", changes.release, name="site-release"),
    path("sites/<int:pk>/remove/", changes.remove, name="site-remove"),
    path("sites/pending/", changes.pending_page, name="pending"),
    path("sites/pending/review/", changes.review_page, name="pending-review"),
    path("sites/windows/", dates.window_index, name="windows"),
    path("sites/<int:pk>/access/", dates.access_page, name="site-access"),
    path("sites/blocks/", blocks.block_page, name="blocks"),
    path("sites/blocks/<int:pk>/lift/", blocks.lift, name="lift"),
    path("policy/pool/rollout/", rollout.pool_rollout_page, name="pool-rollout"),
    path("slots/", slots.slot_index, name="slots"),
    path("slots/pairs/", slots.pair_index, name="pairs"),
    path("policy/", policy.tier_index, name="tiers"),
    path("policy/tiers/new/", policy.new_tier, name="new-tier"),
    path("policy/tiers/<int:pk>/", policy.tier_page, name="tier"),
    path("policy/groups/", policy.group_index, name="groups"),
    path("policy/groups/new/", policy.new_group, name="new-group"),
    path("policy/groups/<int:pk>/", policy.group_page, name="group"),
    path("policy/groups/<int:pk>/sync/", policy.sync, name="group-sync"),
    path("policy/qos/", qos.qos_index, name="qos"),
    path("policy/qos/new/", qos.qos_page, name="new-qos"),
    path("policy/qos/<int:pk>/", qos.qos_page, name="qos-class"),
    path("policy/pilots/", pilots.pilots_page, name="pilots"),
    path("policy/pilots/tokens/<int:pk>/revoke/", pilots.revoke, name="revoke-pilot-token"),
    path("policy/remits/", remits.remit_index, name="remits"),
    path("policy/remits/new/", remits.remit_page, name="new-remit"),
    path("policy/remits/<int:pk>/", remits.remit_page, name="remit"),
    path("policy/pool/", policy.pool_page, name="pool"),
    path("sites/<int:pk>/restarts/", restarts.site_restarts, name="site-restarts"),
    path("policy/targets/", targets.target_index, name="targets"),
    path("policy/targets/new/", targets.target_page, name="new-target"),
    path("policy/targets/<int:pk>/", targets.target_page, name="target"),
    path("policy/held/", held.held_page, name="held"),
    path("sites/<int:pk>/pulling/", pulling.pulling_page, name="site-pulling"),
    path("sites/<int:pk>/pulling/tokens/", pulling.token_list, name="site-pull-tokens"),
    path("sites/<int:pk>/pulling/tokens/<int:token>/revoke/", pulling.revoke, name="revoke-pull-token"),
    path("pull/poolpolicy-pull", pull_routes.script, name="pull-script"),
    path("pull/<slug:channel>/<slug:file>", pull_routes.pull, name="pull"),
]

router = SimpleRouter()
router.register("targets", targets_api.TargetViewSet, basename="api-target")
router.register("pull-tokens", targets_api.PullTokenViewSet, basename="api-pull-token")
router.register("pool", policy_api.PoolActions, basename="api-pool")
router.register("held", held_api.Decisions, basename="api-held")
router.register("groups", shared_api.GroupViewSet, basename="api-group")
router.register("tiers", shared_api.TierViewSet, basename="api-tier")
router.register("sites", policy_api.SiteViewSet, basename="api-site")
router.register("entries", importing_api.FactoryEntryViewSet, basename="api-entry")
router.register("qos", qos_api.QosViewSet, basename="api-qos")
router.register("remits", remits_api.RemitViewSet, basename="api-remit")
router.register("blocks", blocks_api.BlockViewSet, basename="api-block")

api_urlpatterns = [
    *router.urls,
    path("pool/", policy_api.PoolView.as_view()),
    path("held/", held_api.HeldView.as_view()),
    path("pool/compare/", history_api.ComparisonView.as_view()),
    path("groups/<int:pk>/compare/", history_api.VersionComparisonView.as_view(model=Group)),
    path("tiers/<int:pk>/compare/", history_api.VersionComparisonView.as_view(model=Tier)),
    path("sites/<int:pk>/compare/", history_api.ComparisonView.as_view()),
    path("pilots/config/", policy_api.PilotsConfigView.as_view(), name="api-pilots-config"),
    path("changes/publish/", changes_api.PublishManyView.as_view()),
    path("import/factory/", importing_api.ImportView.as_view()),
    path("pending/", changes_api.PendingList.as_view()),
    path("sites/<int:pk>/restart/", restarts_api.RestartView.as_view()),
    path("sites/<int:pk>/restarts/", restarts_api.RestartListView.as_view()),
    path("sites/<int:pk>/access/", AccessView.as_view()),
    path("pairs/", slots_api.PairList.as_view()),
    path("slots/", slots_api.SlotList.as_view()),
]
