"""REST routes for sites, tiers, groups and the pool's policy."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.accounts.access import require, signed_in_user
from poolpolicy.accounts.models import Role
from poolpolicy.publishing import revisions
from poolpolicy.publishing.api import (
    DraftViewSet,
    PublishSerializer,
    RevisionSerializer,
    draft_response,
    file_response,
    write,
)
from poolpolicy.publishing.header import POOL
from poolpolicy.web.api import validated
from sites.api import serializers
from sites.current import current_slots
from sites.models import Group, Pool, Site, Tier
from sites.publish import POOL_FILES, SITE_FILES, publish_pool, publish_site
from sites.site_list import rollout_of


def file_schema(offered: tuple[str, ...]) -> Any:
    parameter = OpenApiParameter("for", enum=offered, default=offered[0])
    return extend_schema(parameters=[parameter], responses={(200, "text/plain"): str})


class GroupViewSet(DraftViewSet):
    model = Group
    serializer_class = serializers.GroupSerializer


class TierViewSet(DraftViewSet):
    model = Tier
    serializer_class = serializers.TierSerializer


class SiteViewSet(DraftViewSet):
    model = Site
    serializer_class = serializers.SiteSerializer

    def get_queryset(self) -> Any:
        return Site.objects.select_related("tier")

    @extend_schema(request=PublishSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=True)
    def publish(self, request: Request, pk: str) -> Response:
        """Make the draft a revision, and deliver it to the site's targets."""
        actor, site = signed_in_user(request), self.get_object()
        site.authorize(actor)
        revision = publish_site(actor=actor, site=site, **validated(PublishSerializer, request.data))
        return Response(RevisionSerializer(revision).data, status=201)

    @file_schema(SITE_FILES)
    @action(["get"], detail=True)
    def config(self, request: Request, pk: str) -> HttpResponse:
        """The published file."""
        return file_response(request, revisions.latest(self.get_object().key), SITE_FILES)

    @extend_schema(responses=serializers.RolloutSerializer)
    @action(["get"], detail=True)
    def rollout(self, request: Request, pk: str) -> Response:
        """How many nodes advertise the published policy."""
        site = self.get_object()
        return Response(serializers.RolloutSerializer(rollout_of(site, current_slots())).data)


class PoolView(APIView):
    serializer_class = serializers.PoolSerializer

    def get(self, request: Request) -> Response:
        return draft_response(Pool.load(), self.serializer_class)

    def patch(self, request: Request) -> Response:
        return write(request, Pool.load(), self.serializer_class)


class PoolPublishView(APIView):
    @extend_schema(request=PublishSerializer, responses={201: RevisionSerializer})
    def post(self, request: Request) -> Response:
        actor = signed_in_user(request)
        require(actor, Role.COORDINATOR)
        revision = publish_pool(actor=actor, **validated(PublishSerializer, request.data))
        return Response(RevisionSerializer(revision).data, status=201)


class PoolConfigView(APIView):
    @file_schema(POOL_FILES)
    def get(self, request: Request) -> HttpResponse:
        return file_response(request, revisions.latest(POOL), POOL_FILES)
