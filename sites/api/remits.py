"""REST routes that limit coordinators to sites."""

from typing import Any

from rest_framework import serializers

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.publishing.api import DraftSerializer, DraftViewSet
from sites.models import Remit, Site


class RemitSerializer(DraftSerializer):
    user = serializers.SlugRelatedField("username", queryset=User.objects.all())
    sites = serializers.SlugRelatedField("name", many=True, queryset=Site.objects.all(), required=False)

    class Meta:
        model = Remit
        fields = ("id", "user", "sites", "blocks_only")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if "sites" in values:
            values["site_keys"] = sorted({site.key for site in values.pop("sites")})
        return values


class RemitViewSet(DraftViewSet):
    """A coordinator with a remit may change only those sites, and the tiers and groups that no other site uses."""

    model = Remit
    serializer_class = RemitSerializer

    def check_permissions(self, request: Any) -> None:
        super().check_permissions(request)
        require(signed_in_user(request), Role.ADMIN)
