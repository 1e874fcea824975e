"""Pages and REST routes of jobs and capacity."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from jobs.api import queue as queue_api
from jobs.views import capacity, queue

urlpatterns = [
    path("jobs/", queue.job_index, name="jobs"),
    path("jobs/one/", queue.job_page, name="job"),
    path("jobs/try/", queue.trial_page, name="try"),
    path("slots/one/", queue.slot_page, name="slot"),
    path("capacity/", capacity.capacity_page, name="capacity"),
    path("capacity/views/new/", capacity.edit_view, name="new-view"),
    path("capacity/views/<int:pk>/", capacity.capacity_page, name="view"),
    path("capacity/views/<int:pk>/edit/", capacity.edit_view, name="edit-view"),
]

router = SimpleRouter()
router.register("views", queue_api.ViewViewSet, basename="api-view")

api_urlpatterns = [
    *router.urls,
    path("jobs/", queue_api.JobList.as_view()),
    path("capacity/", queue_api.CapacityView.as_view()),
]
