"""REST routes for one slot's answer, the slot map and the search box."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api.queue import freshness
from jobs.capacity.core_states import STATE_TITLES, core_states
from jobs.capacity.slot_answer import slot_answer
from jobs.services import results
from jobs.services.search import Found, search
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated


class OneSlotQuery(StrictSerializer):
    name = serializers.CharField(help_text="Such as slot1@wn17.example.org.")


class SlotAnswerSerializer(FreshnessSerializer):
    summary = serializers.CharField()
    causes = serializers.ListField(child=serializers.CharField(), help_text="What keeps the nearest job off it.")
    nearest_job_id = serializers.CharField(allow_null=True)
    nearest_schedd = serializers.CharField(allow_null=True, allow_blank=True)


class OneSlotView(APIView):
    @extend_schema(parameters=[OneSlotQuery], responses=SlotAnswerSerializer)
    def get(self, request: Request) -> Response:
        """Why a slot's cores are idle, and the unplaced job that comes nearest to fitting."""
        analysis = (latest := results.latest()).analysis
        if (row := analysis.supply.slots.by_name.get(validated(OneSlotQuery, request.query_params)["name"])) is None:
            raise NotFound("The last poll has no such slot.")
        answer = slot_answer(analysis, latest.judge, row)
        job = None if answer.nearest is None else analysis.job(answer.nearest)
        nearest = {"nearest_job_id": job and job.job_id, "nearest_schedd": job and job.schedd}
        return Response(SlotAnswerSerializer(vars(answer) | nearest | freshness(latest)).data)


class MapQuery(StrictSerializer):
    site = serializers.CharField(default="", allow_blank=True)


class MachineCoresSerializer(serializers.Serializer):
    site = serializers.CharField()
    machine = serializers.CharField(allow_blank=True)
    cores = serializers.DictField(child=serializers.IntegerField(), help_text="By state: busy, usable, or a cause.")


class SlotMapSerializer(FreshnessSerializer):
    machines = MachineCoresSerializer(many=True)


class SlotMapView(APIView):
    @extend_schema(parameters=[MapQuery], responses=SlotMapSerializer)
    def get(self, request: Request) -> Response:
        """Every core of every machine, in one state."""
        states = core_states((latest := results.latest()).analysis)
        wanted = states.slots.site_called(validated(MapQuery, request.query_params)["site"])
        machines = [
            {
                "site": site,
                "machine": machine,
                "cores": {state: n for state, n in zip(STATE_TITLES, cores, strict=True) if n},
            }
            for site in states.slots.by_site
            if wanted in ("", site)
            for machine, cores in states.machines(site)
        ]
        return Response({"machines": machines} | FreshnessSerializer(freshness(latest)).data)


class SearchQuery(StrictSerializer):
    q = serializers.CharField(max_length=300)


class SearchSerializer(FreshnessSerializer):
    results = serializer_of(Found)(many=True)


class SearchView(APIView):
    @extend_schema(parameters=[SearchQuery], responses=SearchSerializer)
    def get(self, request: Request) -> Response:
        """Sites, machines, users, jobs, groups, tiers, QoS classes and saved views, each with its page.

        It gives at most 20 of each kind.
        """
        found = search(latest := results.latest(), validated(SearchQuery, request.query_params)["q"])
        return Response(SearchSerializer({"results": found} | freshness(latest)).data)
