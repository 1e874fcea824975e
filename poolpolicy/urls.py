"""Every page and REST route."""

from django.contrib.auth.decorators import login_required
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from jobs import urls as jobs
from poolpolicy.core.accounts import urls as accounts
from poolpolicy.core.audit import urls as audit
from poolpolicy.core.findings import urls as findings
from poolpolicy.core.web import views
from poolpolicy.metrics import MetricsView
from poolpolicy.policy_file import api as policy_file
from sites import urls as sites

APPS = (accounts, audit, findings, sites, jobs, policy_file)

urlpatterns = [
    path("progress/", views.progress, name="progress"),
    path("metrics", MetricsView.as_view()),
    *(route for app in APPS for route in app.urlpatterns),
    path("api/v1/", include([route for app in APPS for route in app.api_urlpatterns])),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="schema"),
    path(
        "api/v1/docs/",
        login_required(SpectacularSwaggerSplitView.as_view(template_name="api_docs.html")),
        name="api-docs",
    ),
    re_path(r"^api/", views.NoSuchRoute.as_view()),
]
handler500 = "poolpolicy.core.web.outages.server_error"
