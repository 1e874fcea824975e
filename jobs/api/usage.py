"""The REST route for recorded usage."""

from datetime import date
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.services.usage_report import DEFAULT_DAYS, GROUPINGS, usage_report
from jobs.usage.ledger import KEYS
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.pool.api import FreshnessSerializer, PoolPagination
from poolpolicy.core.web.api import ListQuery, validated
from sites.policy.names import split_names

_YEARS = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2200, 1, 1))]


class UsageQuery(ListQuery):
    by = serializers.CharField(
        default="site", allow_blank=True, help_text=f"Any of {', '.join(GROUPINGS)}, with commas."
    )
    to = serializers.DateField(required=False, validators=_YEARS, help_text="The last UTC day. Today by default.")

    def get_fields(self) -> dict[str, serializers.Field]:
        only = {key: serializers.CharField(required=False, help_text="Only the usage that has it.") for key in KEYS}
        first = serializers.DateField(
            required=False, validators=_YEARS, help_text=f"The first UTC day. By default the report has {DEFAULT_DAYS}."
        )
        return super().get_fields() | only | {"from": first}

    def validate_by(self, text: str) -> list[str]:
        if unknown := [key for key in split_names(text.lower(), "word") if key not in GROUPINGS]:
            raise serializers.ValidationError(f"There is no key {unknown[0][:40]}. Use: {', '.join(GROUPINGS)}.")
        return split_names(text.lower(), "word")


class UsageSerializer(FreshnessSerializer):
    count = serializers.IntegerField()
    next = serializers.URLField(allow_null=True)
    previous = serializers.URLField(allow_null=True)
    results = serializers.ListField(
        child=serializers.DictField(),
        help_text="The keys of `by`, core_hours and gpu_hours; by site or time alone, also provisioned_core_hours.",
    )
    coverage = serializers.FloatField(help_text="The share of those days, up to now, that polls saw.")


@open_to_users
class UsageView(APIView):
    @extend_schema(parameters=[UsageQuery], responses=UsageSerializer)
    def get(self, request: Request) -> Response:
        """Core-hours and GPU-hours, as the polls have sampled them."""
        asked = validated(
            UsageQuery, request.query_params.dict() | {"by": ",".join(request.query_params.getlist("by", ["site"]))}
        )
        only = {key: asked[key] for key in KEYS if key in asked}
        report, pages = (
            usage_report(asked["by"], asked.get("from"), asked.get("to"), only_of(request), **only),
            PoolPagination(),
        )
        rows: Any = report.rows
        page = pages.get_paginated_response(pages.paginate_queryset(rows, request))
        return Response(page.data | {"coverage": report.coverage})
