"""REST routes for blocks and pending drafts."""

from functools import cached_property
from typing import Any

from rest_framework import mixins, serializers, viewsets
from rest_framework.generics import ListAPIView

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.web.api import StrictSerializer
from sites.models import Block, Site
from sites.services.blocks import add_block, lift_block
from sites.services.polls.shown_blocks import enforcement_of
from sites.services.previews.unpublished_changes import pending_drafts


class BlockSerializer(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    machine = serializers.CharField(required=False, allow_blank=True, max_length=253)
    site = serializers.PrimaryKeyRelatedField(
        queryset=Site.objects.all(), required=False, allow_null=True, pk_field=serializers.IntegerField(max_value=2**31)
    )
    reason = serializers.CharField()
    expires = serializers.DateTimeField(required=False)
    minutes = serializers.IntegerField(required=False, write_only=True, min_value=1, help_text="In place of expires.")
    author = serializers.CharField(read_only=True)
    enforced = serializers.SerializerMethodField(
        help_text="Whether the pool shows something that stops new jobs there."
    )
    detail = serializers.SerializerMethodField(help_text="Why it is not enforced.")

    @cached_property
    def gaps(self) -> dict[int, str]:
        shown: Any = self.root.instance
        return enforcement_of(shown if isinstance(shown, list) else [shown])

    def get_enforced(self, block: Block) -> bool:
        return not self.gaps[block.pk]

    def get_detail(self, block: Block) -> str:
        return self.gaps[block.pk]


class BlockViewSet(mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    """Blocked machines and paused sites. They get no new job; claims that exist continue."""

    serializer_class = BlockSerializer
    pagination_class = PoolPagination
    queryset = Block.objects.none()
    lookup_value_regex = "[0-9]{1,18}"

    def get_queryset(self) -> Any:
        return Block.active()

    def create(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        require(signed_in_user(request), Role.COORDINATOR)
        return super().create(request, *args, **kwargs)

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = add_block(actor=signed_in_user(self.request), **serializer.validated_data)

    def perform_destroy(self, block: Block) -> None:
        lift_block(actor=signed_in_user(self.request), block=block)


class PendingSerializer(serializers.Serializer):
    site = serializers.IntegerField(allow_null=True, help_text="Null for the pool.")
    name = serializers.CharField()
    changes = serializers.ListField(child=serializers.CharField())


class PendingList(ListAPIView):
    """Drafts that differ from what is published."""

    serializer_class = PendingSerializer

    def get_queryset(self) -> Any:
        return [
            {"site": draft.pk if isinstance(draft, Site) else None, "name": str(draft), "changes": words}
            for draft, words in pending_drafts()
        ]
