"""The page fragment and REST routes of peaceful restarts."""

from django.urls import path

from sites.api import restarts as restarts_api
from sites.views import restarts

urlpatterns = [path("sites/<int:pk>/restarts/", restarts.site_restarts, name="site-restarts")]

api_urlpatterns = [
    path("sites/<int:pk>/restart/", restarts_api.RestartView.as_view()),
    path("sites/<int:pk>/restarts/", restarts_api.RestartListView.as_view()),
]
