"""REST routes for jobs, capacity and saved views."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api import serializers
from jobs.models import View
from jobs.services import results
from jobs.services.own_view import analysis_for, own_shares
from jobs.services.samples import samples_over
from jobs.services.selection import selection
from jobs.why_idle.outcome import Job
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.pool.api import FreshnessSerializer, PoolPagination, freshness_of_poll
from poolpolicy.core.publishing.api import DraftViewSet
from poolpolicy.core.web.api import list_filters, query_schema, refuse_unknown, serializer_of, validated
from poolpolicy.core.web.paging import LazyRows


class AnalysisPagination(PoolPagination):
    freshness = staticmethod(lambda: freshness(results.latest()))


@open_to_users
@query_schema(serializers.JobQuery)
class JobList(ListAPIView):
    pagination_class = AnalysisPagination
    serializer_class = serializer_of(Job)

    def get_queryset(self) -> LazyRows:  # type: ignore[override]
        analysis = analysis_for(results.latest(), only_of(self.request))
        return LazyRows(analysis.select(**list_filters(serializers.JobQuery, self.request)), analysis.job)


class CapacityView(APIView):
    @extend_schema(parameters=[serializers.CapacityQuery], responses=serializers.CapacitySerializer)
    def get(self, request: Request) -> Response:
        return _capacity(validated(serializers.CapacityQuery, request.query_params))


class DemandView(APIView):
    @extend_schema(parameters=[serializers.CapacityQuery], responses=serializers.DemandSerializer)
    def get(self, request: Request) -> Response:
        return _demand(validated(serializers.CapacityQuery, request.query_params))


@open_to_users
class FairShareView(APIView):
    @extend_schema(responses=serializers.FairShareSerializer)
    def get(self, request: Request) -> Response:
        """Quota, use and demand by group, and priority by user."""
        latest = results.latest()
        refuse_unknown(request.query_params, (), ["no parameter"])
        shares = latest.negotiation.accounting.shares if (own := only_of(request)) is None else own_shares(latest, own)
        return Response(serializers.FairShareSerializer(vars(shares) | freshness(latest)).data)


class SampleView(APIView):
    @extend_schema(parameters=[serializers.SampleQuery], responses=serializers.SamplesSerializer)
    def get(self, request: Request) -> Response:
        """The pool's figures over time."""
        samples = samples_over(**validated(serializers.SampleQuery, request.query_params))
        return Response({"samples": samples} | FreshnessSerializer(freshness_of_poll()).data)


class ViewViewSet(DraftViewSet):
    model = View
    serializer_class = serializers.ViewSerializer

    def constraints(self) -> dict[str, str]:
        return {name: text for name, text in self.get_object().as_data().items() if name != "name"}

    @extend_schema(responses=serializers.CapacitySerializer)
    @action(["get"], detail=True)
    def capacity(self, request: Request, pk: str) -> Response:
        """The view's own figures."""
        return _capacity(self.constraints())

    @extend_schema(responses=serializers.DemandSerializer)
    @action(["get"], detail=True)
    def demand(self, request: Request, pk: str) -> Response:
        """The view's unplaced jobs, and the pilots that they call for."""
        return _demand(self.constraints())


def freshness(latest: results.Results) -> dict[str, Any]:
    return {"as_of": latest.pool.taken_at, "complete": latest.is_complete()}


def _capacity(filters: dict[str, str]) -> Response:
    chosen = selection(latest := results.latest(), **filters)
    data = vars(chosen.capacity) | freshness(latest) | {"usable_constraint": chosen.usable_constraint}
    return Response(serializers.CapacitySerializer(data).data)


def _demand(filters: dict[str, str]) -> Response:
    chosen = selection(latest := results.latest(), **filters)
    data = vars(chosen.capacity) | vars(chosen.demand(latest.matches)) | freshness(latest)
    # Thousands of requests may each list fifty sites, which is too slow through a serializer.
    listed = {"requests": list(map(vars, data["requests"]))}
    return Response(serializers.DemandSerializer(data | {"requests": []}).data | listed)
