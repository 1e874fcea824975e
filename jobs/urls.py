"""Pages and REST routes of jobs and capacity."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from jobs.api import lookups
from jobs.api import queue as queue_api
from jobs.api.answers import OneJobView, PersonView, RunningJobView, TrialView
from jobs.api.preview import OwnStartsView, PoolPreviewView, PreviewManyView, PreviewView
from jobs.api.qos import ClassifiedJobList
from jobs.api.usage import UsageView
from jobs.api.windows import WindowViewSet
from jobs.views import capacity, fair_share, findings, overview, preview, qos, queue, usage, windows
from sites.forms.drafts import MembersForm, SiteForm, TierForm
from sites.models import Group, Site, Tier
from sites.urls import PAGES_WITH_HISTORY

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("findings/", findings.finding_index, name="findings"),
    path("findings/<int:pk>/", findings.act_on_finding, name="finding"),
    path("search/", overview.search_page, name="search"),
    path("users/", overview.user_page, name="user"),
    path("slots/map/", overview.slot_map, name="map"),
    path("jobs/", queue.job_index, name="jobs"),
    path("jobs/one/", queue.job_page, name="job"),
    path("jobs/try/", queue.trial_page, name="try"),
    path("sites/<int:pk>/impact/", preview.impact_fragment, {"form_class": SiteForm}, name="site-impact"),
    path("sites/<int:pk>/own-start/", preview.own_starts_fragment, name="site-own-start"),
    path("policy/tiers/<int:pk>/impact/", preview.impact_fragment, {"form_class": TierForm}, name="tier-impact"),
    path("policy/groups/<int:pk>/impact/", preview.impact_fragment, {"form_class": MembersForm}, name="group-impact"),
    path("sites/pending/impact/", preview.impact_of_drafts, name="pending-impact"),
    *(
        path(
            f"{page}/rollback/<int:number>/impact/",
            preview.impact_of_rollback,
            {"model": model},
            name=f"{model.noun}-rollback-impact",
        )
        for page, model in PAGES_WITH_HISTORY
    ),
    path("policy/pool/impact/", qos.pool_impact, name="pool-impact"),
    path("jobs/qos/", qos.qos_jobs, name="qos-jobs"),
    path("slots/one/", queue.slot_page, name="slot"),
    path("sites/windows/new/", windows.window_page, name="new-window"),
    path("sites/windows/<int:pk>/", windows.window_page, name="window"),
    path("usage/", usage.usage_page, name="usage"),
    path("capacity/", capacity.capacity_page, name="capacity"),
    path("capacity/fair-share/", fair_share.fair_share_page, name="fair-share"),
    path("capacity/demand/", capacity.demand_fragment, name="demand"),
    path("capacity/views/new/", capacity.edit_view, name="new-view"),
    path("capacity/views/<int:pk>/", capacity.capacity_page, name="view"),
    path("capacity/views/<int:pk>/edit/", capacity.edit_view, name="edit-view"),
]

router = SimpleRouter()
router.register("views", queue_api.ViewViewSet, basename="api-view")
router.register("windows", WindowViewSet, basename="api-window")

api_urlpatterns = [
    *router.urls,
    path("sites/<int:pk>/preview/", PreviewView.as_view(model=Site)),
    path("sites/<int:pk>/own-start/", OwnStartsView.as_view()),
    path("tiers/<int:pk>/preview/", PreviewView.as_view(model=Tier)),
    path("groups/<int:pk>/preview/", PreviewView.as_view(model=Group)),
    path("changes/preview/", PreviewManyView.as_view()),
    path("pool/preview/", PoolPreviewView.as_view()),
    path("jobs/", queue_api.JobList.as_view()),
    path("jobs/causes/", queue_api.CauseList.as_view()),
    path("jobs/qos/", ClassifiedJobList.as_view()),
    path("jobs/one/", OneJobView.as_view()),
    path("jobs/running/", RunningJobView.as_view()),
    path("slots/one/", lookups.OneSlotView.as_view()),
    path("slots/map/", lookups.SlotMapView.as_view()),
    path("search/", lookups.SearchView.as_view()),
    path("users/", PersonView.as_view()),
    path("jobs/try/", TrialView.as_view()),
    path("samples/", queue_api.SampleView.as_view(), name="api-samples"),
    path("fair-share/", queue_api.FairShareView.as_view()),
    path("usage/", UsageView.as_view()),
    path("demand/", queue_api.DemandView.as_view()),
    path("capacity/", queue_api.CapacityView.as_view()),
]
