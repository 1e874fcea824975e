"""REST routes for jobs, capacity and saved views."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.analysis import Analysis
from jobs.api import serializers
from jobs.models import View
from jobs.services import results
from jobs.services.figure_jobs import OF_A_FIGURE, jobs_of_figure, without_effect
from jobs.services.own_view import analysis_for, own_shares
from jobs.services.samples import samples_over
from jobs.services.selection import selection
from jobs.why_idle.outcome import Job
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.pool.api import FreshnessSerializer, PoolPagination, freshness_of_poll
from poolpolicy.core.publishing.api import DraftViewSet
from poolpolicy.core.web.api import list_filters, query_schema, serializer_of, validated
from poolpolicy.core.web.paging import LazyRows


class AnalysisPagination(PoolPagination):
    freshness = staticmethod(lambda: freshness(results.latest()))


@open_to_users
@query_schema(serializers.JobQuery)
class JobList(ListAPIView):
    pagination_class = AnalysisPagination
    serializer_class = serializer_of(Job)

    def get_queryset(self) -> LazyRows:  # type: ignore[override]
        analysis, rows = _chosen_jobs(self.request)
        return LazyRows(rows, analysis.job)


@query_schema(serializers.JobQuery)
class CauseList(ListAPIView):
    """The idle and held jobs by cause: the worst verdicts first, and within each the most jobs first."""

    pagination_class = AnalysisPagination
    serializer_class = serializers.CauseSerializer

    def get_queryset(self) -> list[dict[str, Any]]:  # type: ignore[override]
        analysis, rows = _chosen_jobs(self.request)
        return [
            vars(group) | {"users": dict(group.users), "oldest": analysis.job(group.example)}
            for group in analysis.groups(rows)
        ]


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
    @extend_schema(parameters=[serializers.FairShareQuery], responses=serializers.FairShareSerializer)
    def get(self, request: Request) -> Response:
        """Quota, use and demand by group, and priority by user."""
        latest = results.latest()
        name = validated(serializers.FairShareQuery, request.query_params).get("name", "")
        shares = latest.negotiation.accounting.shares if (own := only_of(request)) is None else own_shares(latest, own)
        return Response(serializers.FairShareSerializer(vars(shares.named_like(name)) | freshness(latest)).data)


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


def _chosen_jobs(request: Request) -> tuple[Analysis, Rows]:
    latest, own, filters = results.latest(), only_of(request), list_filters(serializers.JobQuery, request)
    of_figure = {name: value for name in OF_A_FIGURE if (value := filters.pop(name, ""))}
    if of_figure and own is not None:
        # A constraint could test for other people's names.
        raise PermissionDenied(f"The role user cannot filter by {next(iter(of_figure))}.")
    if idle := without_effect(of_figure):
        advice = "This needs `counted` or `pilots_of`. For where jobs could run, use `site`."
        raise ValidationError(dict.fromkeys(idle, advice))
    analysis = jobs_of_figure(latest, **of_figure) if of_figure else analysis_for(latest, own)
    return analysis, analysis.select(**filters)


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
