"""The audit routes."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from poolpolicy.core.audit import export
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.audit.search import MAX_FILTER_LENGTH, find_entries
from poolpolicy.core.web.api import ListQuery, StrictSerializer, list_filters, validated

# An entry can hold two lists of 10,000 names.
ENTRIES_IN_MEMORY = 200


def _filter(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=MAX_FILTER_LENGTH, help_text=help_text)


class AuditFilters(StrictSerializer):
    actor = _filter("A user name.")
    action = _filter("Such as create, update, delete or publish.")
    object = _filter("A kind, such as `tier`, or a kind and a name, such as `tier open`.")
    since = serializers.DateTimeField(required=False, help_text="At or after this time. UTC unless it has an offset.")
    before = serializers.DateTimeField(required=False, help_text="Before this time. A date alone means its start.")
    request_id = _filter("The X-Request-ID of a response.")
    search = _filter("Any part of the object, the reason or the changes.")


class AuditQuery(AuditFilters, ListQuery):
    pass


class AuditEntrySerializer(serializers.ModelSerializer):
    object = serializers.CharField()
    changes = serializers.DictField(child=serializers.ListField(), help_text="For each field: [before, after].")

    class Meta:
        model = Entry
        fields = ["id", "time", "actor", "action", "object", "changes", "reason", "request_id", "link"]


@extend_schema(parameters=[AuditQuery])
class AuditList(generics.ListAPIView):
    """Every change, newest first."""

    serializer_class = AuditEntrySerializer

    def get_queryset(self) -> QuerySet[Entry]:
        return find_entries(**list_filters(AuditQuery, self.request))


class _Export(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The address names the format, so `Accept: text/csv` is no reason to refuse."""
        return super().perform_content_negotiation(request, force=True)

    def entries(self) -> Iterator[Entry]:
        found = find_entries(**validated(AuditFilters, self.request.query_params))

        def newest_first() -> Iterator[Entry]:
            some = list(found[:ENTRIES_IN_MEMORY])
            while some:
                yield from some
                some = list(found.filter(pk__lt=some[-1].pk)[:ENTRIES_IN_MEMORY])

        return newest_first()


class CsvExport(_Export):
    @extend_schema(parameters=[AuditFilters], responses={(200, "text/csv"): str})
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every entry that fits the filters, with a row for each field that changed."""
        return export.as_csv(self.entries())


class JsonExport(_Export):
    @extend_schema(parameters=[AuditFilters], responses=AuditEntrySerializer(many=True))
    def get(self, request: Request) -> StreamingHttpResponse:
        """Every entry that fits the filters, in one array."""
        return export.as_json(self.entries(), AuditEntrySerializer().to_representation)
