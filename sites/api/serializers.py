"""The JSON of sites, tiers, groups and slots."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from poolpolicy.core.publishing.api import DraftSerializer
from poolpolicy.core.web.api import ListQuery
from sites.models import Group, Pool, Site, Tier
from sites.models.fields import NamesApiField, NamesField
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy
from sites.nodes.cautions import site_cautions, tier_cautions
from sites.nodes.rollout import NodeState, Rollout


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
        validators: list[Any] = []

    def get_warnings(self, site: Site) -> list[str]:
        groups, pool = self.surroundings
        return site_cautions(site.policy(groups), pool)


class PoolSerializer(PolicySerializer):
    class Meta:
        model = Pool
        fields = ("id", *Pool.data_fields)


class NodeSerializer(serializers.Serializer):
    name = serializers.CharField()
    machine = serializers.CharField()
    state = serializers.ChoiceField(list(NodeState))
    revision = serializers.IntegerField(allow_null=True)
    detail = serializers.CharField(allow_blank=True)


class RolloutSerializer(serializers.Serializer):
    revision = serializers.IntegerField(allow_null=True)
    nodes_total = serializers.IntegerField()
    nodes_current = serializers.IntegerField()
    nodes_need_restart = serializers.IntegerField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Nodes in each state.")
    nodes = NodeSerializer(many=True)
    pilots = serializers.SerializerMethodField(help_text="How many run each revision; 0 is no file of ours.")
    last_old_pilot_retires = serializers.DateTimeField(allow_null=True)

    def get_pilots(self, rollout: Rollout) -> dict[str, int]:
        return {str(revision or 0): pilots for revision, pilots in rollout.pilots.items()}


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


class PairQuery(ListQuery):
    site = serializers.CharField(required=False, allow_blank=True)


class PairSerializer(serializers.Serializer):
    machine = serializers.CharField()
    low = SlotSerializer()
    high = SlotSerializer()
    suspended_seconds = serializers.IntegerField(allow_null=True)
