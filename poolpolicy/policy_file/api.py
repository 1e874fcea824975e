"""REST routes that export and apply a policy file."""

from typing import IO, Any

from django.http import HttpResponse
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing.api import if_match
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.web.api import StrictSerializer, validated
from poolpolicy.policy_file.applying import DEFAULT_REASON, apply_policy
from poolpolicy.policy_file.exporting import export_policy
from poolpolicy.policy_file.in_force import export_published
from poolpolicy.policy_file.problems import PolicyFileError
from poolpolicy.policy_file.tree import MAX_BYTES

YAML = "application/yaml"


class FileParser(BaseParser):
    media_type = YAML

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, bytes]:
        return {"file": stream.read(MAX_BYTES + 1)}


class ApplyQuery(StrictSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Check and compare, and save nothing.")
    preview = serializers.BooleanField(default=False, help_text="With dry_run: also try it on the live queue.")
    prune = serializers.BooleanField(default=False, help_text="Delete what a section of the file leaves out.")
    force = serializers.BooleanField(default=False, help_text="Go ahead even if that sets back someone's change.")
    reason = serializers.CharField(default=DEFAULT_REASON, max_length=MAX_REASON)


class PolicyChangeSerializer(serializers.Serializer):
    action = serializers.CharField(help_text="create, update or delete.")
    object = serializers.CharField(source="path")
    changes = serializers.DictField(source="fields", help_text="Each field as [before, after].")


class PolicyDifferenceSerializer(serializers.Serializer):
    dry_run = serializers.BooleanField()
    changes = PolicyChangeSerializer(many=True)
    kept = serializers.ListField(child=serializers.CharField(), help_text="What pruning would delete.")
    diff = serializers.CharField(source="text")
    preview = serializers.CharField(allow_blank=True, help_text="As Markdown, if it was asked for.")


class ExportQuery(StrictSerializer):
    published = serializers.BooleanField(default=False, help_text="What is in force, in place of the drafts.")


class ExportView(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # Only errors are JSON, so a client may accept YAML alone.
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(parameters=[ExportQuery], responses={(200, YAML): str})
    def get(self, request: Request) -> HttpResponse:
        """Every draft, as one YAML file."""
        if validated(ExportQuery, request.query_params.dict())["published"]:
            return HttpResponse(export_published(), content_type=YAML)
        text, digest = export_policy()
        return HttpResponse(text, content_type=YAML, headers={"ETag": f'"{digest}"'})


class ApplyView(APIView):
    parser_classes = [FileParser]

    @property
    def changes_nothing(self) -> bool:
        return self.request.query_params.get("dry_run", "").lower() in serializers.BooleanField.TRUE_VALUES

    @extend_schema(parameters=[ApplyQuery], request={YAML: str}, responses=PolicyDifferenceSerializer)
    def post(self, request: Request) -> Response:
        """Bring the drafts to what the file says, all or nothing. It publishes nothing."""
        # From a QueryDict, a bare ?dry_run would be read as absent, and the file applied.
        options = validated(ApplyQuery, request.query_params.dict())
        body: Any = request.data
        try:
            difference = apply_policy(
                actor=signed_in_user(request), data=body.get("file", b""), version=if_match(request), **options
            )
        except PolicyFileError as error:
            return Response({"file": error.messages}, status=400)
        return Response(PolicyDifferenceSerializer(difference).data)


urlpatterns: list[URLPattern] = []
api_urlpatterns = [path("policy/", ExportView.as_view()), path("policy/apply/", ApplyView.as_view())]
