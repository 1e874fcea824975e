"""The audit route."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from poolpolicy.audit.models import Entry
from poolpolicy.audit.search import MAX_FILTER_LENGTH, find_entries
from poolpolicy.web.api import ListQuery, validated


def _filter(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=MAX_FILTER_LENGTH, help_text=help_text)


class AuditQuery(ListQuery):
    actor = _filter("A user name.")
    action = _filter("Such as create, update, delete or publish.")
    object = _filter("A kind and a name, such as `tier open`.")
    request_id = _filter("The X-Request-ID of a response.")
    search = _filter("Any part of the object, the reason or the changes.")


class AuditEntrySerializer(serializers.ModelSerializer):
    object = serializers.CharField()
    changes = serializers.DictField(child=serializers.ListField(), help_text="For each field: [before, after].")

    class Meta:
        model = Entry
        fields = ["id", "time", "actor", "action", "object", "changes", "reason", "request_id"]


@extend_schema(parameters=[AuditQuery])
class AuditList(generics.ListAPIView):
    """Every change, newest first."""

    serializer_class = AuditEntrySerializer

    def get_queryset(self) -> QuerySet[Entry]:
        query = validated(AuditQuery, self.request.query_params)
        return find_entries(**{name: value for name, value in query.items() if name not in ("limit", "offset")})
