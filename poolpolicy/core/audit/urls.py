"""Where the audit log is served."""

from django.urls import path

from poolpolicy.core.audit import api, views

urlpatterns = [path("audit/", views.audit_page, name="audit")]
api_urlpatterns = [
    path("audit/", api.AuditList.as_view(), name="api-audit"),
    path("audit/csv/", api.CsvExport.as_view(), name="audit-csv"),
    path("audit/json/", api.JsonExport.as_view(), name="audit-json"),
]
