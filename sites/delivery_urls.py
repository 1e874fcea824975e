"""Pages and REST routes of delivery."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from poolpolicy.core.publishing import pull_routes
from sites.api import held as held_api
from sites.api import targets as targets_api
from sites.views import held, pulling, targets

urlpatterns = [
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

api_urlpatterns = [
    *router.urls,
    path("held/", held_api.HeldView.as_view()),
    path("held/send/", held_api.SendView.as_view()),
    path("held/drop/", held_api.DropView.as_view()),
    path("held/resume/", held_api.ResumeView.as_view()),
]
