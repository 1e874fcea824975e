"""REST routes for windows. They are here because a window's preview tries it on the queue."""

from typing import Any

from django.utils import timezone
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from jobs.api.preview import PreviewSerializer, preview_reply
from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.web.api import ListQuery, StrictSerializer, list_filters, query_schema, validated
from poolpolicy.core.web.dates import OffsetDateTimeField
from sites.api.changes import SiteIdField
from sites.models import Tier, Window
from sites.services.windows import checked_window, delete_window, review_of_window, save_window


class WindowSerializer(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    site = SiteIdField()
    node_class = serializers.CharField(
        required=False, allow_blank=True, max_length=64, help_text="Empty is the whole site."
    )
    tier = serializers.SlugRelatedField("name", queryset=Tier.objects.all(), help_text="Its published version is used.")
    starts = OffsetDateTimeField()
    ends = OffsetDateTimeField()
    core_hours = serializers.FloatField(required=False, allow_null=True, help_text="It ends when these are used.")
    gpu_hours = serializers.FloatField(required=False, allow_null=True)
    reason = serializers.CharField(max_length=MAX_REASON)
    accept_obstacles = serializers.BooleanField(write_only=True, required=False)
    digest = serializers.CharField(
        write_only=True, required=False, help_text="From the dry run: 409 if the tier has changed since."
    )
    author = serializers.CharField(read_only=True)
    state = serializers.ChoiceField(Window.State.choices, read_only=True)
    core_hours_used = serializers.FloatField(read_only=True, help_text="By the jobs that qualify for its tier.")
    gpu_hours_used = serializers.FloatField(read_only=True)
    core_hours_overrun = serializers.FloatField(read_only=True)
    gpu_hours_overrun = serializers.FloatField(read_only=True)
    spent_at = serializers.DateTimeField(read_only=True, allow_null=True)

    def to_representation(self, window: Window) -> dict[str, Any]:
        return super().to_representation(window) | {"tier": window.shown_tier}


class WindowQuery(ListQuery):
    site = SiteIdField(required=False)
    state = serializers.ChoiceField(Window.State.choices, required=False)


class DryRunQuery(StrictSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Store nothing, and give the preview as at its start.")


class WindowViewSet(mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    """Another tier for a site or class, for a time. Each change is published at once, without anyone's draft."""

    serializer_class = WindowSerializer
    queryset = Window.objects.select_related("site", "tier")
    lookup_value_regex = "[0-9]{1,18}"

    @query_schema(WindowQuery)
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        filters = list_filters(WindowQuery, request)
        state = filters.pop("state", "")
        windows = [each for each in self.get_queryset().filter(**filters) if state in ("", each.state)]
        return self.get_paginated_response(WindowSerializer(self.paginate_queryset(windows), many=True).data)

    @extend_schema(parameters=[DryRunQuery], responses={200: PreviewSerializer, 201: WindowSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self._save(request, None)

    @extend_schema(
        parameters=[DryRunQuery],
        responses=PolymorphicProxySerializer("WindowOrPreview", [WindowSerializer, PreviewSerializer], None),
    )
    def partial_update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Change its end or budget, or anything but its site before it starts. An end in the past ends it now."""
        return self._save(request, self.get_object())

    def perform_destroy(self, window: Window) -> None:
        delete_window(actor=signed_in_user(self.request), window=window)

    def _save(self, request: Request, stored: Window | None) -> Response:
        require(actor := signed_in_user(request), Role.COORDINATOR)
        # From a QueryDict, a bare ?dry_run would be read as absent, and the window made.
        is_dry_run = validated(DryRunQuery, request.query_params.dict())["dry_run"]
        (given := WindowSerializer(data=request.data, partial=stored is not None)).is_valid(raise_exception=True)
        values = dict(given.validated_data)
        if not is_dry_run:
            saved = save_window(actor=actor, window=stored, **values)
            return Response(WindowSerializer(saved).data, status=200 if stored else 201)
        window = checked_window(
            actor, stored, {k: v for k, v in values.items() if k not in ("accept_obstacles", "digest")}
        )
        return preview_reply(review_of_window(window), at=max(window.starts, timezone.now()))
