"""REST routes that list pending drafts, and publish many at once."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing.api import AcceptingSerializer, RevisionSerializer
from poolpolicy.core.web.api import StrictSerializer, validated
from sites.models import Site
from sites.services.previews.shared_changes import Causes
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.publish_drafts import publish_many


class SiteIdField(serializers.PrimaryKeyRelatedField):
    queryset = Site.objects.all()

    def __init__(self, **options: Any) -> None:
        options["pk_field"] = serializers.IntegerField(min_value=0, max_value=2**31)
        super().__init__(**options)


class PendingSerializer(serializers.Serializer):
    site = serializers.IntegerField(allow_null=True, help_text="Null for the pool.")
    name = serializers.CharField()
    changes = serializers.ListField(child=serializers.CharField())
    shared = serializers.ListField(child=serializers.CharField(), help_text="The groups and tiers that some come from.")


class PendingList(ListAPIView):
    """Drafts that differ from what is published."""

    serializer_class = PendingSerializer

    def get_queryset(self) -> Any:
        causes = Causes()
        return [
            {
                "site": draft.pk if isinstance(draft, Site) else None,
                "name": str(draft),
                "changes": words,
                "shared": [cause.shared.title for cause in causes.of_draft(draft)],
            }
            for draft, words in pending_drafts()
        ]


class ChoiceSerializer(StrictSerializer):
    sites = serializers.ListField(child=SiteIdField(), max_length=5000, default=list)
    pool = serializers.BooleanField(default=False, help_text="Take the pool's draft too.")


class PublishManySerializer(ChoiceSerializer, AcceptingSerializer):
    digest = serializers.CharField(help_text="From changes/preview/.")


class PublishManyView(APIView):
    @extend_schema(request=PublishManySerializer, responses={201: RevisionSerializer(many=True)})
    def post(self, request: Request) -> Response:
        """Publish the whole drafts of these sites, all or none."""
        require(actor := signed_in_user(request), Role.COORDINATOR)
        made = publish_many(actor=actor, **validated(PublishManySerializer, request.data))
        return Response(RevisionSerializer(made, many=True).data, status=201)
