"""Pages and REST routes of delivery."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from sites.api import targets as targets_api
from sites.views import targets

urlpatterns = [
    path("policy/targets/", targets.target_index, name="targets"),
    path("policy/targets/new/", targets.target_page, name="new-target"),
    path("policy/targets/<int:pk>/", targets.target_page, name="target"),
]

router = SimpleRouter()
router.register("targets", targets_api.TargetViewSet, basename="api-target")

api_urlpatterns = [*router.urls]
