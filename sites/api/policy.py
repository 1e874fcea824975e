"""REST routes for sites and the pool's policy."""

from functools import partial
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.pool.api import FreshnessSerializer, freshness_of_poll
from poolpolicy.core.publishing.api import (
    AcceptingSerializer,
    DraftViewSet,
    PublishSerializer,
    RevisionSerializer,
    RollbackSerializer,
    draft_response,
    file_response,
    if_match,
    revise,
    write,
)
from poolpolicy.core.publishing.files import PILOT_FILES, POOL_FILES, SITE_FILES
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import history_of, latest
from poolpolicy.core.web.api import query_schema, validated
from sites.api import serializers
from sites.models import Pool, Site
from sites.services.adopting import adopt_all
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import pool_rollout
from sites.services.polls.site_list import rollout_of
from sites.services.polls.vanished import dismiss_schedd
from sites.services.publishing.discard_drafts import discard_draft, discard_pool_draft
from sites.services.publishing.publish_drafts import publish_pool, publish_site
from sites.services.publishing.retire_site import release_site, remove_site
from sites.services.publishing.roll_back import roll_back


def file_schema(offered: tuple[str, ...]) -> Any:
    parameter = OpenApiParameter("for", enum=offered, default=offered[0])
    return extend_schema(parameters=[parameter], responses={(200, "text/plain"): str})


def _roll_back(draft: Site | Pool, **options: Any) -> Revision:
    return roll_back(draft=draft, **options)[0]


class SiteViewSet(DraftViewSet):
    model = Site
    serializer_class = serializers.SiteSerializer

    def get_queryset(self) -> Any:
        return Site.objects.select_related("tier")

    @query_schema(serializers.SiteQuery)
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        query, sites = validated(serializers.SiteQuery, request.query_params), self.get_queryset()
        if label := query.get("label"):
            sites = [site for site in sites if site.has_label(label)]
        if tier := query.get("tier"):
            sites = [site for site in sites if tier in [each.name for each in site.tiers]]
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(sites), many=True).data)

    @extend_schema(request=None, responses=serializers.AdoptionSerializer)
    @action(["post"], detail=False)
    def adopt(self, request: Request) -> Response:
        """Add a draft for every site that the pool shows and that nothing manages."""
        return Response(serializers.AdoptionSerializer(adopt_all(actor=signed_in_user(request))).data)

    @extend_schema(request=PublishSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=True)
    def publish(self, request: Request, pk: str) -> Response:
        """Make the draft a revision, and deliver it to the site's targets."""
        return revise(request, partial(publish_site, site=self.get_editable()), PublishSerializer)

    @extend_schema(request=RollbackSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=True)
    def rollback(self, request: Request, pk: str) -> Response:
        """Publish an old revision's policy as a new revision, and take the same out of the draft."""
        return revise(request, partial(_roll_back, self.get_editable()), RollbackSerializer)

    @extend_schema(request=AcceptingSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=True)
    def release(self, request: Request, pk: str) -> Response:
        """Publish a neutral file."""
        return revise(request, partial(release_site, site=self.get_editable()), AcceptingSerializer)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def discard(self, request: Request, pk: str) -> Response:
        """Set the draft back to what is published."""
        site = discard_draft(actor=signed_in_user(request), site=self.get_object(), version=if_match(request))
        return draft_response(site, self.serializer_class)

    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Delete a site that was never published, or archive one whose release is confirmed."""
        remove_site(actor=signed_in_user(request), site=self.get_object(), version=if_match(request))
        return Response(status=204)

    @extend_schema(responses=RevisionSerializer(many=True))
    @action(["get"], detail=True)
    def revisions(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(history_of(self.get_object().key))
        return self.get_paginated_response(RevisionSerializer(page, many=True).data)

    @file_schema(SITE_FILES)
    @action(["get"], detail=True)
    def config(self, request: Request, pk: str) -> HttpResponse:
        """The published file."""
        return file_response(request, latest(self.get_object().key), SITE_FILES)

    @extend_schema(responses=serializers.SiteRolloutSerializer)
    @action(["get"], detail=True)
    def rollout(self, request: Request, pk: str) -> Response:
        """How many nodes advertise the published policy."""
        rollout = serializers.RolloutSerializer(rollout_of(self.get_object(), current_slots())).data
        return Response({**rollout, **FreshnessSerializer(freshness_of_poll()).data})


class PoolView(APIView):
    serializer_class = serializers.PoolSerializer

    def get(self, request: Request) -> Response:
        return draft_response(Pool.load(), self.serializer_class)

    def patch(self, request: Request) -> Response:
        return write(request, Pool.load(), self.serializer_class)


class PoolActions(GenericViewSet):
    @extend_schema(request=PublishSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=False)
    def publish(self, request: Request) -> Response:
        return revise(request, publish_pool, PublishSerializer)

    @extend_schema(request=RollbackSerializer, responses={201: RevisionSerializer})
    @action(["post"], detail=False)
    def rollback(self, request: Request) -> Response:
        return revise(request, partial(_roll_back, Pool.load()), RollbackSerializer)

    @extend_schema(request=None, responses=serializers.PoolSerializer)
    @action(["post"], detail=False)
    def discard(self, request: Request) -> Response:
        """Set the pool's settings and QoS classes back to what is published."""
        pool = discard_pool_draft(actor=signed_in_user(request), version=if_match(request))
        return draft_response(pool, serializers.PoolSerializer)

    @extend_schema(responses=RevisionSerializer(many=True))
    @action(["get"], detail=False)
    def revisions(self, request: Request) -> Response:
        return self.get_paginated_response(RevisionSerializer(self.paginate_queryset(history_of(POOL)), many=True).data)

    @extend_schema(responses=serializers.PoolRolloutSerializer)
    @action(["get"], detail=False)
    def rollout(self, request: Request) -> Response:
        """Which schedds and negotiators show the published files."""
        return Response(serializers.PoolRolloutSerializer(vars(pool_rollout()) | freshness_of_poll()).data)

    @extend_schema(request=serializers.DismissSerializer, responses={204: None})
    @action(["post"], detail=False)
    def dismiss(self, request: Request) -> Response:
        """Stop waiting for a schedd that has left the pool, so that `complete` is true again."""
        Pool.load().authorize(actor := signed_in_user(request))
        dismiss_schedd(actor=actor, **validated(serializers.DismissSerializer, request.data))
        return Response(status=204)

    @file_schema(POOL_FILES)
    @action(["get"], detail=False)
    def config(self, request: Request) -> HttpResponse:
        return file_response(request, latest(POOL), POOL_FILES)


class PilotsConfigView(APIView):
    # A target names these files apart from a site's own. Either name will do here.
    stored_as = {"condor": "pilots", "pyglidein": "pilots-pyglidein"}
    offered = (*stored_as, *PILOT_FILES)

    @file_schema(offered)
    def get(self, request: Request) -> HttpResponse:
        """Every site's published policy in one file, each guarded by its site's name."""
        return file_response(request, latest(PILOTS), self.offered, self.stored_as)
