"""REST routes for findings and webhooks."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.findings.life_cycle import acknowledge
from poolpolicy.core.findings.models import EVENTS, Finding, Message, Webhook
from poolpolicy.core.findings.sending import send_test
from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.publishing.api import DraftSerializer, DraftViewSet, write
from poolpolicy.core.web.api import ListQuery, StrictSerializer, list_filters, query_schema, validated


class FindingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Finding
        fields = (
            "id",
            "kind",
            "severity",
            "subject",
            "message",
            "url",
            "since",
            "state",
            "last_seen",
            "resolved_at",
            "machines",
            "acknowledged_by",
            "note",
        )


class FindingQuery(ListQuery):
    kind = serializers.CharField(required=False, help_text="Such as black_hole.")
    state = serializers.ChoiceField(Finding.State.choices, default=Finding.State.OPEN)


class NoteSerializer(StrictSerializer):
    note = serializers.CharField(default="", allow_blank=True)


class FindingViewSet(viewsets.ReadOnlyModelViewSet):
    """What the checks after each poll have found, the worst first."""

    serializer_class = FindingSerializer
    pagination_class = PoolPagination
    queryset = Finding.objects.exclude(state="")
    lookup_value_regex = "[0-9]{1,18}"

    @query_schema(FindingQuery)
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        filters = list_filters(FindingQuery, request)
        self.queryset = Finding.worst_first(filters.pop("state")).filter(**filters)
        return super().list(request, *args, **kwargs)

    @extend_schema(request=NoteSerializer)
    @action(["post"], detail=True)
    def acknowledge(self, request: Request, pk: str) -> Response:
        """Take it off the overview, with a note. It still resolves by itself."""
        finding = acknowledge(
            actor=signed_in_user(request), finding=self.get_object(), **validated(NoteSerializer, request.data)
        )
        return Response(FindingSerializer(finding).data)


class WebhookSerializer(DraftSerializer):
    events = serializers.ListField(child=serializers.ChoiceField(EVENTS), required=False, help_text="All by default.")

    class Meta:
        model = Webhook
        fields = ("id", "url", "events")


class NewWebhookSerializer(WebhookSerializer):
    class Meta:
        model = Webhook
        fields = ("id", "url", "events", "secret")


class MessageSerializer(serializers.ModelSerializer):
    state = serializers.CharField(help_text="waiting, delivered or given up.")

    class Meta:
        model = Message
        fields = ("id", "type", "text", "created", "state", "attempts", "due", "delivered_at", "error")


class WebhookViewSet(DraftViewSet):
    """Addresses that are told of events. Only admins read or change them."""

    model = Webhook
    serializer_class = WebhookSerializer

    def get_queryset(self) -> Any:
        if not getattr(self, "swagger_fake_view", False):
            Webhook().authorize(signed_in_user(self.request))
        return Webhook.objects.all()

    @extend_schema(responses={201: NewWebhookSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Only this reply has the `secret`."""
        return write(request, Webhook(), NewWebhookSerializer)

    @extend_schema(request=None, responses={202: None})
    @action(["post"], detail=True)
    def test(self, request: Request, pk: str) -> Response:
        """Queue a message of the type `test`."""
        send_test(actor=signed_in_user(request), webhook=self.get_object())
        return Response(status=202)

    @extend_schema(responses=MessageSerializer(many=True))
    @action(["get"], detail=True)
    def deliveries(self, request: Request, pk: str) -> Response:
        """Its last 1,000 messages, the newest first."""
        page = self.paginate_queryset(self.get_object().messages.defer("body"))
        return self.get_paginated_response(MessageSerializer(page, many=True).data)
