"""The sections of a policy file. Their fields are those of the REST API."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from jobs.api.serializers import ViewSerializer
from jobs.models import View
from poolpolicy.core.publishing.drafts import Draft
from sites.api.serializers import GroupSerializer, PoolSerializer, QosSerializer, SiteSerializer, TierSerializer
from sites.models import Group, Pool, Qos, Site, Tier

FORMAT = 1
HEADING = "# PoolPolicy's drafts. In a list of users, null is everyone and [] is nobody.\n"
# The key under which an export says which state of the drafts it started from.
MARK = "exported"
# Fields, by section and then by name.
State = dict[str, dict[str, dict[str, Any]]]


@dataclass(frozen=True)
class Section:
    key: str
    model: type[Draft]
    serializer: type[serializers.Serializer]

    @property
    def fields(self) -> list[str]:
        return [name for name in self.model.data_fields if name != "name"]

    def stored(self) -> dict[str, Draft]:
        """By name. The pool's settings have none."""
        if self.model is Pool:
            return {"": Pool.load()}
        return {str(draft): draft for draft in self.model._default_manager.select_related()}


POOL = Section("pool", Pool, PoolSerializer)
GROUPS = Section("groups", Group, GroupSerializer)
TIERS = Section("tiers", Tier, TierSerializer)
SITES = Section("sites", Site, SiteSerializer)
QOS = Section("qos", Qos, QosSerializer)
VIEWS = Section("views", View, ViewSerializer)

# Each comes after those that it can name.
SECTIONS = (POOL, GROUPS, TIERS, SITES, QOS, VIEWS)
