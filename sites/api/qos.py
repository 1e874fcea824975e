"""REST routes for QoS classes."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.publishing.api import DraftViewSet
from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated
from sites.api.serializers import QosSerializer
from sites.models import Pool, Qos
from sites.qos.verdict import QosVerdict, judge


class QosCheckSerializer(StrictSerializer):
    user = serializers.CharField(allow_null=True, allow_blank=True, default=None, max_length=400)
    gpu = serializers.BooleanField(allow_null=True, default=None)
    minutes = serializers.IntegerField(allow_null=True, default=None, min_value=0, max_value=2**53)
    qos = serializers.CharField(allow_null=True, allow_blank=True, default=None, max_length=400)


class QosVerdictSerializer(serializer_of(QosVerdict)):  # type: ignore[misc]
    accepted = serializers.BooleanField()


class QosViewSet(DraftViewSet):
    model = Qos
    serializer_class = QosSerializer
    changes_nothing = False

    @extend_schema(request=QosCheckSerializer, responses=QosVerdictSerializer)
    @action(["post"], detail=False, changes_nothing=True)
    def check(self, request: Request) -> Response:
        """Would the draft accept this job?"""
        verdict = judge(Pool.load().policy(), **validated(QosCheckSerializer, request.data))
        return Response(QosVerdictSerializer(verdict).data)
