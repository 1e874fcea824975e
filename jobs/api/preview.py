"""REST routes that preview drafts."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api.queue import freshness
from jobs.preview.impact import JobName
from jobs.preview.qos import classify
from jobs.services import results
from jobs.services.previews import MAX_OWN_STARTS, impact_on_queue, own_starts
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated
from sites.models import Pool, Site
from sites.services.polls.inventory import impossibilities
from sites.services.previews.affected_sites import affected_by
from sites.services.previews.unpublished_changes import pending_pool, pending_site, pending_together
from sites.services.previews.warnings import advice_on, advice_on_pool

JobNameSerializer = serializer_of(JobName)


def _count(source: str) -> serializers.Field:
    return serializers.IntegerField(source=f"impact.{source}", default=0)


def _users(source: str) -> serializers.Field:
    return serializers.DictField(source=f"impact.{source}.users", child=serializers.IntegerField(), default=dict)


def _jobs(source: str) -> serializers.Field:
    return JobNameSerializer(source=f"impact.{source}.first", many=True, default=list, help_text="The oldest 100.")


class ChangeSerializer(FreshnessSerializer):
    digest = serializers.CharField(source="pending.digest")
    changed = serializers.BooleanField(source="pending.changed")
    changes = serializers.ListField(source="pending.words", child=serializers.CharField())
    diff = serializers.CharField(source="pending.diff", allow_blank=True)
    warnings = serializers.ListField(child=serializers.CharField())
    obstacles = serializers.ListField(child=serializers.CharField(), help_text="Harm that this policy would do.")
    new_obstacles = serializers.ListField(child=serializers.CharField(), help_text="Those that stop a publish.")


class PreviewSerializer(ChangeSerializer):
    needs_restart = serializers.BooleanField(source="pending.needs_restart")
    sites = serializers.ListField(child=serializers.CharField())
    jobs_gained = _count("gained.count")
    jobs_lost = _count("lost.count")
    jobs_stranded = _count("stranded.count")
    running_not_admitted = _count("unwelcome.count")
    usable_cores_before = _count("usable_before")
    usable_cores_after = _count("usable_after")
    users_gained = _users("gained")
    users_lost = _users("lost")
    gained = _jobs("gained")
    lost = _jobs("lost")
    stranded = _jobs("stranded")
    not_admitted = _jobs("unwelcome")


class PreviewQuery(StrictSerializer):
    without_own_start = serializers.BooleanField(default=False, help_text="As if the nodes' own START were deleted.")


class PreviewView(APIView):
    model: Any = None

    @extend_schema(parameters=[PreviewQuery], responses=PreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The draft against what is published. For a tier or group: every published site that it changes."""
        draft = get_object_or_404(self.model, pk=pk)
        affected = affected_by(draft)
        query, advice = validated(PreviewQuery, request.query_params), advice_on(draft, affected)
        impossible = [text for site, policy in affected for _, text in impossibilities(site, policy.layout)]
        data = {
            "pending": pending_site(affected[0][1]) if self.model is Site else pending_together(affected),
            "impact": impact_on_queue(affected, **query),
            "warnings": advice.warnings,
            "obstacles": impossible + advice.obstacles,
            "new_obstacles": impossible + advice.new_obstacles,
            "sites": [site.name for site, _ in affected],
        }
        return Response(PreviewSerializer(data | freshness(results.latest())).data)


class PoolPreviewSerializer(ChangeSerializer):
    jobs_refused = _count("refused.count")
    jobs_held = _count("held.count")
    users_refused = _users("refused")
    users_held = _users("held")
    refused = _jobs("refused")
    held = _jobs("held")


class PoolPreviewView(APIView):
    @extend_schema(responses=PoolPreviewSerializer)
    def get(self, request: Request) -> Response:
        """The draft against what is published, and which of today's jobs its classes would refuse or hold."""
        policy, latest = (pool := Pool.load()).policy(), results.latest()
        classified = classify(latest.pool, policy)
        data = {"pending": pending_pool(policy), "impact": {"refused": classified.refused, "held": classified.held}}
        return Response(PoolPreviewSerializer(data | vars(advice_on_pool(pool, policy)) | freshness(latest)).data)


class OwnStartSerializer(serializers.Serializer):
    start = serializers.CharField()
    nodes = serializers.ListField(child=serializers.CharField())
    jobs_refused = serializers.IntegerField(
        source="refused.count", help_text="Idle jobs that only this keeps off them."
    )
    users_refused = serializers.DictField(source="refused.users", child=serializers.IntegerField())
    refused = JobNameSerializer(source="refused.first", many=True, help_text="The oldest 100.")


class OwnStartsSerializer(FreshnessSerializer):
    starts = OwnStartSerializer(many=True, help_text=f"The {MAX_OWN_STARTS} commonest.")
    nodes = serializers.IntegerField(help_text="How many have any START of their own.")


class OwnStartsView(APIView):
    @extend_schema(responses=OwnStartsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What remains of the nodes' own START, and which idle jobs it refuses that the site's rules would admit."""
        remaining = own_starts(get_object_or_404(Site, pk=pk))
        return Response(OwnStartsSerializer(vars(remaining) | freshness(results.latest())).data)
