"""What every reply with pool data says of its age and wholeness."""

from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from poolpolicy.core.pool.status import current_status
from poolpolicy.core.web.api import Pagination


class FreshnessSerializer(serializers.Serializer):
    as_of = serializers.DateTimeField(allow_null=True)
    complete = serializers.BooleanField(help_text="False when a daemon did not answer, or nothing has been polled.")


def freshness_of_poll() -> dict[str, Any]:
    status = current_status()
    return {"as_of": status.as_of, "complete": status.complete}


class PoolPagination(Pagination):
    freshness = staticmethod(freshness_of_poll)

    def get_paginated_response(self, data: Any) -> Response:
        return Response(super().get_paginated_response(data).data | FreshnessSerializer(self.freshness()).data)

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        as_of = {"type": "string", "format": "date-time", "nullable": True}
        return page | {"properties": page["properties"] | {"as_of": as_of, "complete": {"type": "boolean"}}}
