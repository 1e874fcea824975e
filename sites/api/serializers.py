"""The JSON of sites, tiers, groups and slots."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from poolpolicy.core.publishing.api import DraftSerializer
from poolpolicy.core.web.api import ListQuery, serializer_of
from sites.models import Group, Pool, Qos, Site, Tier
from sites.models.fields import NamesField
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy
from sites.nodes.cautions import site_cautions, tier_cautions
from sites.nodes.rollout import Rollout, RolloutNode
from sites.policy.names import split_names


class NamesApiField(serializers.ListField):
    """A list, or one string as a person would paste it."""

    child = serializers.CharField()

    def __init__(self, *, model_field: NamesField) -> None:
        self.model_field = model_field
        super().__init__(required=False, allow_null=model_field.null, help_text=model_field.help_text or None)

    def to_internal_value(self, data: Any) -> list[str]:
        return self.model_field.clean(split_names(data, self.model_field.kind) if isinstance(data, str) else data, None)


class PolicySerializer(DraftSerializer):
    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        if isinstance(model_field, NamesField):
            return NamesApiField, {"model_field": model_field}
        return super().build_standard_field(field_name, model_field)

    @cached_property
    def surroundings(self) -> tuple[Any, Any]:
        """The groups and the pool's published policy, read once for a whole list."""
        return all_groups(), published_pool_policy()


GroupSerializer, PoolSerializer, QosSerializer = map(PolicySerializer.of, (Group, Pool, Qos))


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
        validators: list[Any] = []

    def get_warnings(self, site: Site) -> list[str]:
        groups, pool = self.surroundings
        return site_cautions(site.policy(groups), pool)


class RolloutSerializer(serializers.Serializer):
    revision = serializers.IntegerField(allow_null=True)
    nodes_total = serializers.IntegerField()
    nodes_current = serializers.IntegerField()
    nodes_need_restart = serializers.IntegerField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Nodes in each state.")
    nodes = serializer_of(RolloutNode, "retires")(many=True)
    pilots = serializers.SerializerMethodField(help_text="How many run each revision; 0 is no file of ours.")
    last_old_pilot_retires = serializers.DateTimeField(allow_null=True)

    def get_pilots(self, rollout: Rollout) -> dict[str, int]:
        return {str(revision or 0): pilots for revision, pilots in rollout.pilots.items()}


class SlotQuery(ListQuery):
    site = serializers.CharField(required=False, allow_blank=True)
    state = serializers.CharField(required=False, allow_blank=True, help_text="A state or an activity.")
    machine = serializers.CharField(required=False, allow_blank=True)
    user = serializers.CharField(required=False, allow_blank=True)


class PairQuery(ListQuery):
    site = serializers.CharField(required=False, allow_blank=True)
