"""REST routes for the pool's slots."""

from rest_framework.generics import ListAPIView

from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.web.api import list_filters, query_schema, serializer_of
from poolpolicy.core.web.paging import LazyRows
from sites.api.serializers import PairQuery, SlotQuery
from sites.nodes.pairs import Pair
from sites.nodes.slots import Slot
from sites.services.polls.current_slots import current_pairs, current_slots
from sites.services.polls.slot_rows import slot_rows


@query_schema(SlotQuery)
class SlotList(ListAPIView):
    pagination_class = PoolPagination
    serializer_class = serializer_of(Slot)

    def get_queryset(self) -> LazyRows:  # type: ignore[override]
        slots = current_slots()
        return LazyRows(slot_rows(slots, **list_filters(SlotQuery, self.request)), slots.slot)


@query_schema(PairQuery)
class PairList(ListAPIView):
    pagination_class = PoolPagination
    serializer_class = serializer_of(Pair)

    def get_queryset(self) -> LazyRows:  # type: ignore[override]
        return current_pairs(**list_filters(PairQuery, self.request))
