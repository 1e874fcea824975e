"""REST routes for what is held back, and for sending, dropping or resuming it."""

from collections.abc import Callable

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import ViewSet

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.api import ReasonSerializer, RevisionSerializer
from poolpolicy.core.web.api import serializer_of, validated
from sites.services.delivery import held, restored


class HeldRevisionsSerializer(serializers.Serializer):
    site = serializers.IntegerField(source="site.pk", allow_null=True, help_text="Null for the pool.")
    name = serializers.CharField()
    cleared = serializers.IntegerField(source="cleared.number", default=0, help_text="What goes out meanwhile, or 0.")
    revisions = RevisionSerializer(many=True)
    changes = serializers.ListField(child=serializers.CharField())


class TrialsSerializer(serializers.Serializer):
    digest = serializers.CharField()
    channels = HeldRevisionsSerializer(many=True)
    edits = serializers.ListField(child=serializers.CharField(), help_text="Of targets and blocks.")


class RestoredChannelSerializer(serializers.Serializer):
    site = serializers.IntegerField(source="site.pk", allow_null=True)
    name = serializers.CharField()
    revision = serializers.IntegerField(help_text="The newest in this database.")
    highest_seen = serializers.IntegerField(help_text="Above `revision` if a node or target has shown a newer one.")
    differs = serializers.BooleanField()
    sights = serializer_of(restored.Sight)(many=True)


class RestoreSerializer(serializers.Serializer):
    channels = RestoredChannelSerializer(many=True)
    unknown_sites = serializers.ListField(child=serializers.CharField())


class HeldSerializer(serializers.Serializer):
    made_read_only = TrialsSerializer(allow_null=True)
    restore = RestoreSerializer(allow_null=True)


class DecisionSerializer(ReasonSerializer):
    digest = serializers.CharField(required=False, help_text="From held/: 409 if something else is held by now.")


class HeldView(APIView):
    @extend_schema(responses=HeldSerializer)
    def get(self, request: Request) -> Response:
        """What waits for a decision. Each part is null when nothing does."""
        shown: dict[str, object] = {"made_read_only": held.trials() if holds.has_trials() else None, "restore": None}
        if holds.awaits_comparison():
            shown["restore"] = {"channels": restored.comparisons(), "unknown_sites": restored.unknown_sites()}
        return Response(HeldSerializer(shown).data)


class Decisions(ViewSet):
    @extend_schema(request=DecisionSerializer, responses={204: None})
    @action(["post"], detail=False)
    def send(self, request: Request) -> Response:
        """Send all that was changed on a read-only server."""
        return _decide(request, Role.COORDINATOR, held.send, DecisionSerializer)

    @extend_schema(request=DecisionSerializer, responses={204: None})
    @action(["post"], detail=False)
    def drop(self, request: Request) -> Response:
        """Delete the revisions made on a read-only server, and undo its targets and blocks. Drafts stay."""
        return _decide(request, Role.COORDINATOR, held.drop, DecisionSerializer)

    @extend_schema(request=ReasonSerializer, responses={204: None})
    @action(["post"], detail=False)
    def resume(self, request: Request) -> Response:
        """Resume deliveries after a restore."""
        return _decide(request, Role.ADMIN, restored.resume, ReasonSerializer)


def _decide(request: Request, role: str, service: Callable[..., None], fields: type[ReasonSerializer]) -> Response:
    require(request.user, role)
    service(actor=signed_in_user(request), **validated(fields, request.data))
    return Response(status=204)
