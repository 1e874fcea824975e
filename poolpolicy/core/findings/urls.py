"""Pages and REST routes of webhooks, and the REST routes of findings."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from poolpolicy.core.findings import api, views

urlpatterns = [
    path("policy/webhooks/", views.webhook_index, name="webhooks"),
    path("policy/webhooks/<int:pk>/", views.webhook_page, name="webhook"),
]

router = SimpleRouter()
router.register("findings", api.FindingViewSet, basename="api-finding")
router.register("webhooks", api.WebhookViewSet, basename="api-webhook")
api_urlpatterns = router.urls
