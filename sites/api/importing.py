"""REST routes that import a factory's entries, and list them."""

from typing import IO, Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.web.api import ListQuery, StrictSerializer, list_filters, query_schema, serializer_of, validated
from sites.api.changes import SiteIdField
from sites.models import FactoryEntry
from sites.services.importing import Import, forget_entry, import_factory

XML = "application/xml"


class XmlParser(BaseParser):
    media_type = XML

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, bytes]:
        return {"file": stream.read()}


class TextXmlParser(XmlParser):
    media_type = "text/xml"


class ImportQuery(StrictSerializer):
    vo = serializers.CharField(
        default="", allow_blank=True, help_text="Only entries that support it, or any of several."
    )
    dry_run = serializers.BooleanField(default=False, help_text="Say what it would do, and store nothing.")


ImportSerializer = serializer_of(Import)


class ImportView(APIView):
    parser_classes = [XmlParser, TextXmlParser]

    @extend_schema(parameters=[ImportQuery], request={XML: str}, responses=ImportSerializer)
    def post(self, request: Request) -> Response:
        """Add a draft for each site of a GlideinWMS factory file. It publishes nothing."""
        # From a QueryDict, a bare ?dry_run would be read as absent, and the file imported.
        options = validated(ImportQuery, request.query_params.dict())
        body: Any = request.data
        done = import_factory(actor=signed_in_user(request), files=[("The body", body.get("file", b""))], **options)
        return Response(ImportSerializer(done).data)


class FactoryEntrySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    site = serializers.IntegerField(source="site_id")
    cpus = serializers.IntegerField(source="kind.cpus", allow_null=True, help_text="Null where it is not stated.")
    memory_mb = serializers.IntegerField(source="kind.memory_mb", allow_null=True)
    gpus = serializers.IntegerField(source="kind.gpus", allow_null=True)
    lifetime_seconds = serializers.IntegerField(source="kind.seconds", allow_null=True)


class FactoryEntryQuery(ListQuery):
    site = SiteIdField(required=False)


class FactoryEntryViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """The factory entries that imports have found. Deleting one forgets it until it is imported again."""

    serializer_class = FactoryEntrySerializer
    queryset = FactoryEntry.objects.all()
    lookup_value_regex = "[0-9]{1,18}"

    @query_schema(FactoryEntryQuery)
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        self.queryset = FactoryEntry.objects.filter(**list_filters(FactoryEntryQuery, request))
        return super().list(request, *args, **kwargs)

    def perform_destroy(self, entry: FactoryEntry) -> None:
        forget_entry(actor=signed_in_user(self.request), entry=entry)
