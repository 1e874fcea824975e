"""REST routes for groups and tiers."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing.api import (
    DraftViewSet,
    PublishSerializer,
    RevisionSerializer,
    RollbackSerializer,
    draft_response,
    if_match,
)
from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated
from sites.api.serializers import GroupSerializer, TierSerializer
from sites.models import Group, Tier
from sites.services.publishing.discard_drafts import discard_shared
from sites.services.publishing.publish_shared import publish_shared
from sites.services.publishing.roll_back import roll_back
from sites.services.sources import Sync, sync_group

SyncSerializer = serializer_of(Sync)


class VersionSerializer(serializers.Serializer):
    revision = serializers.IntegerField(source="number")
    published = serializers.DictField(source="fields")
    author = serializers.CharField()
    reason = serializers.CharField()
    time = serializers.DateTimeField()


class SyncRequestSerializer(StrictSerializer):
    accept = serializers.BooleanField(default=False, help_text="Apply a read that would be held back.")


class SharedViewSet(DraftViewSet):
    @extend_schema(request=PublishSerializer, responses={201: RevisionSerializer(many=True)})
    @action(["post"], detail=True, pagination_class=None)
    def publish(self, request: Request, pk: str) -> Response:
        """Apply what changed in it to each published policy, all or none. No draft of a site goes out."""
        shared, options = self.get_editable(), validated(PublishSerializer, request.data)
        made = publish_shared(actor=signed_in_user(request), shared=shared, version=if_match(request), **options)
        return Response(RevisionSerializer(made, many=True).data, status=201)

    @extend_schema(request=RollbackSerializer, responses={201: RevisionSerializer(many=True)})
    @action(["post"], detail=True, pagination_class=None)
    def rollback(self, request: Request, pk: str) -> Response:
        """Publish one of its old versions again, and take the same out of the draft."""
        shared, options = self.get_editable(), validated(RollbackSerializer, request.data)
        made = roll_back(actor=signed_in_user(request), draft=shared, version=if_match(request), **options)
        return Response(RevisionSerializer(made, many=True).data, status=201)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def discard(self, request: Request, pk: str) -> Response:
        """Set the draft back to its published version."""
        shared = discard_shared(actor=signed_in_user(request), shared=self.get_object(), version=if_match(request))
        return draft_response(shared, self.get_serializer_class())

    @extend_schema(responses=VersionSerializer(many=True))
    @action(["get"], detail=True)
    def revisions(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().versions.all())
        return self.get_paginated_response(VersionSerializer(page, many=True).data)


class GroupViewSet(SharedViewSet):
    model = Group
    serializer_class = GroupSerializer

    @extend_schema(request=SyncRequestSerializer, responses=SyncSerializer)
    @action(["post"], detail=True)
    def sync(self, request: Request, pk: str) -> Response:
        """Read the group's source now, and publish its names."""
        group, options = self.get_editable(), validated(SyncRequestSerializer, request.data)
        return Response(SyncSerializer(sync_group(actor=signed_in_user(request), group=group, **options)).data)


class TierViewSet(SharedViewSet):
    model = Tier
    serializer_class = TierSerializer
