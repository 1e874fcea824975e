"""REST routes for peaceful restarts."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.publishing.api import AcceptingSerializer
from poolpolicy.core.web.api import ListQuery, list_filters, validated
from sites.models import Restart, Site
from sites.services.restarts import request_restart

MAX_NAMED_NODES = 10_000


class RestartRequestSerializer(AcceptingSerializer):
    nodes = serializers.ListField(
        child=serializers.CharField(max_length=500),
        max_length=MAX_NAMED_NODES,
        required=False,
        help_text="By default, the nodes that need a restart.",
    )


class RestartSerializer(serializers.ModelSerializer):
    class Meta:
        model = Restart
        fields = ("node", "state", "detail", "author", "reason", "time")


class RestartsAcceptedSerializer(serializers.Serializer):
    nodes = serializers.ListField(child=serializers.CharField())


class RestartView(APIView):
    @extend_schema(request=RestartRequestSerializer, responses={202: RestartsAcceptedSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Restart nodes once their jobs have ended. They take no new job meanwhile."""
        actor, site = signed_in_user(request), get_object_or_404(Site, pk=pk)
        site.authorize(actor)
        requests = request_restart(actor=actor, site=site, **validated(RestartRequestSerializer, request.data))
        return Response({"nodes": [restart.node for restart in requests]}, status=202)


class RestartListView(ListAPIView):
    """The restarts that were asked for, newest first."""

    serializer_class = RestartSerializer
    pagination_class = PoolPagination
    queryset = Restart.objects.none()

    def get_queryset(self) -> Any:
        list_filters(ListQuery, self.request)
        return Restart.objects.filter(site=get_object_or_404(Site, pk=self.kwargs["pk"]))
