"""REST routes for blocks, bans and caps."""

from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.response import Response

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.web.api import StrictSerializer, validated
from poolpolicy.core.web.dates import OffsetDateTimeField
from sites.api.changes import SiteIdField
from sites.models import Block
from sites.models.remit import require_some_blocking
from sites.services.blocks import MAX_CORES, MAX_MINUTES, add_block, checked_block, lift_block
from sites.services.polls.shown_blocks import enforcement_of, running_under, users_on


class BlockSerializer(StrictSerializer):
    id = serializers.IntegerField(read_only=True)
    machine = serializers.CharField(required=False, allow_blank=True, max_length=253)
    site = SiteIdField(required=False, allow_null=True)
    user = serializers.CharField(
        required=False, allow_blank=True, help_text="Ban this user, or with max_cores, cap them."
    )
    max_cores = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=MAX_CORES)
    vacate_after_minutes = serializers.IntegerField(
        required=False, allow_null=True, min_value=0, max_value=MAX_MINUTES, help_text="Null evicts nothing."
    )
    reason = serializers.CharField()
    starts = OffsetDateTimeField(required=False, help_text="Now by default. A later time makes it a downtime.")
    drain = serializers.BooleanField(
        required=False, help_text="Until it starts, take only jobs that will have finished. True by default."
    )
    expires = serializers.DateTimeField(required=False)
    minutes = serializers.IntegerField(
        required=False, write_only=True, min_value=1, help_text="From its start, in place of expires."
    )
    author = serializers.CharField(read_only=True)
    enforced = serializers.SerializerMethodField(
        help_text="Whether the pool shows something that stops new jobs there."
    )
    detail = serializers.SerializerMethodField(help_text="Why it is not enforced, or could not vacate.")
    running_jobs = serializers.SerializerMethodField(help_text="Those that it covers, at the last poll.")
    running_users = serializers.SerializerMethodField()
    empty_since = serializers.DateTimeField(read_only=True)

    @property
    def shown(self) -> list[Block]:
        shown: Any = self.root.instance
        return shown if isinstance(shown, list) else [shown]

    @cached_property
    def gaps(self) -> dict[int, str]:
        return enforcement_of([block for block in self.shown if block.pk])

    @cached_property
    def users(self) -> dict[int, dict[str, int]]:
        return {block.pk: users_on(rows) for block, rows in zip(self.shown, running_under(self.shown), strict=True)}

    def get_enforced(self, block: Block) -> bool:
        return self.gaps.get(block.pk) == "" and not block.is_upcoming

    def get_detail(self, block: Block) -> str:
        return (
            self.gaps.get(block.pk)
            or block.trouble
            or "The pool has it, and it starts later." * (block.is_upcoming and bool(block.pk))
        )

    def get_running_jobs(self, block: Block) -> int:
        return sum(self.users[block.pk].values())

    def get_running_users(self, block: Block) -> dict[str, int]:
        return self.users[block.pk]


class BlockQuery(StrictSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Store nothing, and show the jobs that it covers.")


class BlockViewSet(mixins.CreateModelMixin, mixins.DestroyModelMixin, viewsets.ReadOnlyModelViewSet):
    """Blocked machines, paused sites, and banned or capped users. Claims that exist continue."""

    serializer_class = BlockSerializer
    pagination_class = PoolPagination
    queryset = Block.objects.none()
    lookup_value_regex = "[0-9]{1,18}"

    def get_queryset(self) -> Any:
        return Block.active()

    @extend_schema(parameters=[BlockQuery], responses={200: BlockSerializer, 201: BlockSerializer})
    def create(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        require_some_blocking(actor := signed_in_user(request))
        # From a QueryDict, a bare ?dry_run would be read as absent, and the block made.
        is_dry_run = validated(BlockQuery, request.query_params.dict())["dry_run"]
        block = (checked_block if is_dry_run else add_block)(actor=actor, **validated(BlockSerializer, request.data))
        return Response(BlockSerializer(block).data, status=200 if is_dry_run else 201)

    def perform_destroy(self, block: Block) -> None:
        lift_block(actor=signed_in_user(self.request), block=block)
