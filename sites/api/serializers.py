"""The JSON of sites, tiers, groups, targets and slots."""

from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from poolpolicy.publishing import delivery
from poolpolicy.publishing.api import DraftSerializer
from poolpolicy.publishing.files import FILE_NAMES
from poolpolicy.publishing.models import Target
from poolpolicy.web.api import ListQuery
from sites.cautions import site_cautions, tier_cautions
from sites.fields import NamesApiField, NamesField
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.publish import published_pool_policy
from sites.targets import channel_for


class PolicySerializer(DraftSerializer):
    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        if isinstance(model_field, NamesField):
            return NamesApiField, {"model_field": model_field}
        return super().build_standard_field(field_name, model_field)

    @cached_property
    def surroundings(self) -> tuple[Any, Any]:
        """The groups and the pool's published policy, read once for a whole list."""
        return all_groups(), published_pool_policy()


class GroupSerializer(PolicySerializer):
    class Meta:
        model = Group
        fields = ("id", *Group.data_fields)


class TierSerializer(PolicySerializer):
    warnings = serializers.SerializerMethodField()

    class Meta:
        model = Tier
        fields = ("id", *Tier.data_fields, "warnings")

    def get_warnings(self, tier: Tier) -> list[str]:
        groups, pool = self.surroundings
        return tier_cautions(tier.policy(groups), pool)


class SiteSerializer(PolicySerializer):
    tier = serializers.SlugRelatedField("name", queryset=Tier.objects.all(), required=False)
    warnings = serializers.SerializerMethodField()

    class Meta:
        model = Site
        fields = ("id", "key", *Site.data_fields, "warnings")

    def get_warnings(self, site: Site) -> list[str]:
        groups, pool = self.surroundings
        return site_cautions(site.policy(groups), pool)


class PoolSerializer(PolicySerializer):
    class Meta:
        model = Pool
        fields = ("id", *Pool.data_fields)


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


class RolloutSerializer(serializers.Serializer):
    revision = serializers.IntegerField(allow_null=True)
    nodes_total = serializers.IntegerField()
    nodes_current = serializers.IntegerField()
    nodes_need_restart = serializers.IntegerField()


class SlotQuery(ListQuery):
    site = serializers.CharField(required=False, allow_blank=True)
    state = serializers.CharField(required=False, allow_blank=True, help_text="A state or an activity.")
    machine = serializers.CharField(required=False, allow_blank=True)
    user = serializers.CharField(required=False, allow_blank=True)


class SlotSerializer(serializers.Serializer):
    name = serializers.CharField()
    machine = serializers.CharField()
    site = serializers.CharField()
    kind = serializers.CharField()
    state = serializers.CharField()
    activity = serializers.CharField()
    cpus = serializers.IntegerField()
    memory_mb = serializers.IntegerField()
    gpus = serializers.IntegerField()
    user = serializers.CharField(allow_null=True)
    schedd = serializers.CharField(allow_null=True)
    job_id = serializers.CharField(allow_null=True)
