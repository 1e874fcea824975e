"""The REST route for today's jobs by QoS class."""

from typing import Any

from rest_framework import serializers
from rest_framework.generics import ListAPIView

from jobs.preview.impact import JobName
from jobs.preview.qos import classify
from poolpolicy.core.pool import snapshots
from poolpolicy.core.pool.api import PoolPagination
from poolpolicy.core.web.api import ListQuery, list_filters, query_schema, serializer_of
from poolpolicy.core.web.paging import LazyRows
from sites.models import Pool


class ClassifiedQuery(ListQuery):
    qos = serializers.CharField(required=False, allow_blank=True)
    show = serializers.ChoiceField(
        ["refused", "held"], required=False, help_text="In place of the accepted. `held` have outrun their time."
    )


class ClassifiedJobSerializer(serializer_of(JobName)):  # type: ignore[misc]
    qos = serializers.CharField(allow_null=True)
    message = serializers.CharField(allow_blank=True)


@query_schema(ClassifiedQuery)
class ClassifiedJobList(ListAPIView):
    """Every queued job, as the draft of the QoS classes would judge it if it were submitted now."""

    pagination_class = PoolPagination
    serializer_class = ClassifiedJobSerializer

    def get_queryset(self) -> LazyRows:  # type: ignore[override]
        def line(row: int) -> dict[str, Any]:
            return vars(JobName.at(classified.queue, row)) | vars(classified.verdict(row))

        classified = classify(snapshots.latest(), Pool.load().policy())
        return LazyRows(classified.select(**list_filters(ClassifiedQuery, self.request)), line)
