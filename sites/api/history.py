"""REST routes that compare two revisions."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.api import StrictSerializer, validated
from sites.models import Site
from sites.services.previews.shared_changes import version_changes
from sites.services.previews.unpublished_changes import compare


class ComparisonQuery(StrictSerializer):
    since = serializers.IntegerField(min_value=1, max_value=2**31 - 1)
    to = serializers.IntegerField(min_value=1, max_value=2**31 - 1)


class ComparisonSerializer(serializers.Serializer):
    changes = serializers.ListField(child=serializers.CharField())
    diff = serializers.CharField(allow_blank=True)


class ComparisonView(APIView):
    @extend_schema(parameters=[ComparisonQuery], responses=ComparisonSerializer)
    def get(self, request: Request, pk: int | None = None) -> Response:
        """Any two revisions, in words and as a diff."""
        key = POOL if pk is None else get_object_or_404(Site.with_archived, pk=pk).key
        numbers = validated(ComparisonQuery, request.query_params)
        old, new = (get_object_or_404(Revision, channel=key, number=numbers[end]) for end in ("since", "to"))
        changes, diff = compare(old, new)
        return Response({"changes": changes, "diff": diff})


class VersionComparisonView(APIView):
    model: Any = None

    @extend_schema(parameters=[ComparisonQuery], responses=ComparisonSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Any two versions, in words."""
        shared, numbers = get_object_or_404(self.model, pk=pk), validated(ComparisonQuery, request.query_params)
        old, new = (get_object_or_404(shared.versions, number=numbers[end]) for end in ("since", "to"))
        return Response({"changes": version_changes(shared, old.fields, new.fields), "diff": ""})
