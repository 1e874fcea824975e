"""REST routes for targets and pull tokens."""

from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.urls import reverse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing import pull_tokens
from poolpolicy.core.publishing.api import DraftSerializer, DraftViewSet
from poolpolicy.core.publishing.files import FILE_NAMES
from poolpolicy.core.publishing.models import PullToken, Target
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.web.api import StrictSerializer, validated
from sites.models import Site
from sites.services.delivery.targets import channel_for, issue_pull_token


class DeliverySerializer(serializers.Serializer):
    state = serializers.CharField()
    revision = serializers.IntegerField(source="delivery.delivered", help_text="The last one delivered, or 0.")
    time = serializers.DateTimeField(source="delivery.delivered_at", allow_null=True)
    error = serializers.CharField(source="delivery.error", allow_blank=True)
    note = serializers.CharField(source="delivery.note", allow_blank=True, help_text="What was put right.")
    retry_at = serializers.DateTimeField(source="delivery.retry_at", allow_null=True)


@extend_schema_field({"type": "integer", "nullable": True})
class TargetSiteField(serializers.IntegerField):
    @cached_property
    def site_ids(self) -> dict[str, int]:
        return dict(Site.with_archived.values_list("key", "id"))

    def get_attribute(self, target: Target | PullToken) -> int | None:
        return self.site_ids.get(target.channel_id)


class HostsField(serializers.ListField):
    """A list, or one string as a person would paste it."""

    child = serializers.CharField(allow_blank=True)

    def to_internal_value(self, data: Any) -> list[str]:
        return super().to_internal_value(data.split() if isinstance(data, str) else data)


def _site_numbered(number: int | None) -> Site | None:
    site = None if number is None else Site.objects.filter(pk=number).first()
    if site is None and number is not None:
        raise ValidationError({"site": f"There is no site {number}."})
    return site


class TargetSerializer(DraftSerializer):
    hosts = HostsField(required=False, help_text="For ssh: each as [user@]host[:port].")
    site = TargetSiteField(allow_null=True, required=False, help_text="A site's id, or null for the pool.")
    delivery = serializers.SerializerMethodField()

    class Meta:
        model = Target
        fields = ("id", "site", *(name for name in Target.data_fields if name not in ("channel", "file")), "delivery")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"for": serializers.ChoiceField(list(FILE_NAMES), source="file", required=False)}

    @extend_schema_field(DeliverySerializer)
    def get_delivery(self, target: Target) -> Any:
        return DeliverySerializer(progress_of(target)).data

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        target = self.instance or Target()
        if "site" not in values:
            site = Site.objects.filter(key=target.channel_id).first()
        else:
            site = _site_numbered(values.pop("site"))
        return values | {"channel": channel_for(site, values.get("file", target.file), "for")}


class TargetViewSet(DraftViewSet):
    model = Target
    serializer_class = TargetSerializer

    def get_queryset(self) -> Any:
        return all_targets()


class PullTokenSerializer(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    site = TargetSiteField(allow_null=True, help_text="A site's id, or null for the pool.")
    name = serializers.CharField(max_length=100)
    prefix = serializers.CharField(read_only=True)
    path = serializers.SerializerMethodField(help_text="Where the token reads its file.")
    created = serializers.DateTimeField(read_only=True)
    last_used = serializers.DateTimeField(read_only=True, allow_null=True)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"for": serializers.CharField(source="file", default="condor")}

    def get_path(self, token: PullToken) -> str:
        return reverse("pull", args=[token.channel_id, token.file])


class NewPullTokenSerializer(PullTokenSerializer):
    token = serializers.CharField(read_only=True, help_text="Shown only in this reply.")


class PullTokenViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet
):
    queryset = PullToken.objects.all()
    serializer_class = PullTokenSerializer
    lookup_value_regex = "[0-9]{1,18}"

    @extend_schema(responses={201: NewPullTokenSerializer})
    def create(self, request: Request) -> Response:
        actor = signed_in_user(request)
        require(actor, Role.ADMIN)
        values = validated(PullTokenSerializer, request.data)
        token, secret = issue_pull_token(actor=actor, site=_site_numbered(values.pop("site")), **values)
        shown = {**PullTokenSerializer(token).data, "token": secret}
        return Response(shown, status=201, headers={"Cache-Control": "no-store"})

    def perform_destroy(self, instance: Any) -> None:
        pull_tokens.revoke(actor=signed_in_user(self.request), token=instance)
