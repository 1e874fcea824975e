"""REST routes for targets."""

from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from poolpolicy.publishing import delivery
from poolpolicy.publishing.api import DraftSerializer, DraftViewSet
from poolpolicy.publishing.files import FILE_NAMES
from poolpolicy.publishing.models import Target
from sites.models import Site
from sites.targets import channel_for


class DeliverySerializer(serializers.Serializer):
    state = serializers.CharField()
    revision = serializers.IntegerField(source="delivery.delivered", help_text="The last one delivered, or 0.")
    time = serializers.DateTimeField(source="delivery.delivered_at", allow_null=True)
    error = serializers.CharField(source="delivery.error", allow_blank=True)
    retry_at = serializers.DateTimeField(source="delivery.retry_at", allow_null=True)


@extend_schema_field({"type": "integer", "nullable": True})
class TargetSiteField(serializers.IntegerField):
    @cached_property
    def site_ids(self) -> dict[str, int]:
        return dict(Site.objects.values_list("key", "id"))

    def get_attribute(self, target: Target) -> int | None:
        return self.site_ids.get(target.channel_id)


class TargetSerializer(DraftSerializer):
    site = TargetSiteField(allow_null=True, required=False, help_text="A site's id, or null for the pool.")
    delivery = serializers.SerializerMethodField()

    class Meta:
        model = Target
        fields = ("id", "site", *(name for name in Target.data_fields if name not in ("channel", "file")), "delivery")

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"for": serializers.ChoiceField(list(FILE_NAMES), source="file", required=False)}

    @extend_schema_field(DeliverySerializer)
    def get_delivery(self, target: Target) -> Any:
        return DeliverySerializer(delivery.progress(target)).data

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        target = self.instance or Target()
        if "site" not in values:
            site = Site.objects.filter(key=target.channel_id).first()
        elif (number := values.pop("site")) is None:
            site = None
        elif (site := Site.objects.filter(pk=number).first()) is None:
            raise ValidationError({"site": f"There is no site {number}."})
        return values | {"channel": channel_for(site, values.get("file", target.file), "for")}


class TargetViewSet(DraftViewSet):
    model = Target
    serializer_class = TargetSerializer

    def get_queryset(self) -> Any:
        return delivery.all_targets()
