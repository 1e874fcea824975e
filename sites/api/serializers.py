"""The JSON of sites, tiers, groups and slots."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.publishing.api import DraftSerializer
from poolpolicy.core.web.api import ListQuery, StrictSerializer, flatten, serializer_of
from sites.models import Group, Pool, Qos, Site, Tier
from sites.models.classes import ENTRIES, HOSTS, MAX_GPUS, MAX_MEMORY_MB, whole_class
from sites.models.fields import NamesField
from sites.models.group import all_groups
from sites.nodes.cautions import site_cautions, tier_cautions
from sites.nodes.counted import COUNTED
from sites.nodes.rollout import Rollout, RolloutNode
from sites.policy.classes import MAX_CLASSES
from sites.policy.effects import Fields
from sites.policy.names import split_names
from sites.policy.site import CLASS_FIELDS
from sites.services.adopting import Adoption
from sites.services.polls.pool_rollout import RolloutDaemon, may_reserve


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
        """The groups, and whether preferred jobs may reserve slots, read once for a whole list."""
        return all_groups(), may_reserve()


PoolSerializer, QosSerializer = map(PolicySerializer.of, (Pool, Qos))


class GroupSerializer(PolicySerializer):
    class Meta:
        model = Group
        fields = ("id", *Group.data_fields, "synced_at", "held_back")


class TierSerializer(PolicySerializer):
    warnings = serializers.SerializerMethodField()

    class Meta:
        model = Tier
        fields = ("id", *Tier.data_fields, "warnings")

    def get_warnings(self, tier: Tier) -> list[str]:
        groups, reserves = self.surroundings
        return tier.names_like_groups(groups) + tier_cautions(tier.policy(groups), may_reserve=reserves)


class OverridesSerializer(PolicySerializer):
    tier = serializers.CharField(required=False, max_length=64)

    class Meta:
        model = Site
        fields = CLASS_FIELDS
        validators: list[Any] = []


class NodeClassSerializer(StrictSerializer):
    name = serializers.CharField()
    hosts = NamesApiField(model_field=HOSTS)
    entries = NamesApiField(model_field=ENTRIES)
    min_gpus = serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=MAX_GPUS)
    min_memory_mb = serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=MAX_MEMORY_MB)
    overrides = OverridesSerializer(
        required=False, help_text="An absent key inherits. denied_users adds to the site's."
    )


class ClassesApiField(serializers.ListField):
    child = NodeClassSerializer()

    def to_internal_value(self, data: Any) -> list[Fields]:
        if isinstance(data, list) and len(data) > MAX_CLASSES:
            raise serializers.ValidationError(f"The site has {len(data):,} classes; the limit is {MAX_CLASSES}.")
        try:
            return list(map(whole_class, super().to_internal_value(data)))
        except serializers.ValidationError as error:
            raise serializers.ValidationError(flatten(error.detail)) from None

    def to_representation(self, data: Any) -> list[Fields]:
        return list(map(whole_class, data))


class SiteSerializer(PolicySerializer):
    classes = ClassesApiField(required=False, help_text="In order. A node takes the first whose tests all hold.")
    tier = serializers.SlugRelatedField("name", queryset=Tier.objects.all(), required=False)
    warnings = serializers.SerializerMethodField()

    class Meta:
        model = Site
        fields = ("id", "key", *Site.data_fields, "warnings")
        validators: list[Any] = []

    def get_warnings(self, site: Site) -> list[str]:
        groups, reserves = self.surroundings
        return site.names_like_groups(groups) + site_cautions(site.policy(groups), may_reserve=reserves)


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


class SiteRolloutSerializer(RolloutSerializer, FreshnessSerializer):
    """Only for the schema, since the two parts come from different objects."""


class PoolRolloutSerializer(FreshnessSerializer):
    revision = serializers.IntegerField(allow_null=True)
    daemons = serializer_of(RolloutDaemon, "policy")(many=True)
    qos_enforced = serializers.BooleanField(help_text="Whether every schedd shows the published classes, enforced.")
    qos_detail = serializers.CharField(allow_blank=True, help_text="Why not.")


class DismissSerializer(StrictSerializer):
    name = serializers.CharField(max_length=500, help_text="A schedd that the pool's rollout lists as gone.")


AdoptionSerializer = serializer_of(Adoption)


class SiteQuery(ListQuery):
    tier = serializers.CharField(required=False, allow_blank=True, help_text="Of the site, or of one of its classes.")
    label: Any = serializers.CharField(required=False, help_text="Only the sites that have it, in any letter case.")


class SlotQuery(ListQuery):
    cores = serializers.ChoiceField(list(COUNTED), required=False, help_text="Slots whose cores count as such.")
    slot_constraint = serializers.CharField(required=False, allow_blank=True)
    site = serializers.CharField(required=False, allow_blank=True)
    node_class = serializers.CharField(required=False, allow_blank=True)
    state = serializers.CharField(required=False, allow_blank=True, help_text="A state or an activity.")
    machine = serializers.CharField(required=False, allow_blank=True)
    user = serializers.CharField(required=False, allow_blank=True)
    text = serializers.CharField(required=False, allow_blank=True, help_text="Part of a machine, user or job id.")


class PairQuery(ListQuery):
    site = serializers.CharField(required=False, allow_blank=True)
