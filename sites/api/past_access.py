"""The REST route that says who could run at a site on one day."""

from datetime import date

from django.core.validators import MaxValueValidator, MinValueValidator
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated
from sites.models import Site
from sites.services.past_access import Period, access_on


class AccessQuery(StrictSerializer):
    day = serializers.DateField(
        required=False,
        validators=[MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2200, 1, 1))],
        help_text="A UTC day. Today by default.",
    )
    user = serializers.CharField(default="", help_text="Also answer for this user.")


class AccessSerializer(serializers.Serializer):
    periods = serializer_of(Period)(many=True)


class AccessView(APIView):
    @extend_schema(parameters=[AccessQuery], responses=AccessSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The parts of a day in which nothing changed, each with the tiers, lists and blocks that were published."""
        site, asked = get_object_or_404(Site.with_archived, pk=pk), validated(AccessQuery, request.query_params)
        periods = access_on(site, asked.get("day", timezone.now().date()), user=asked["user"])
        return Response(AccessSerializer({"periods": periods}).data)
