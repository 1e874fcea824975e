"""REST routes that preview drafts."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api.queue import freshness
from jobs.api.serializers import FreshnessSerializer
from jobs.preview.impact import JobName
from jobs.preview.qos import classify
from jobs.services import results
from jobs.services.previews import impact_on_queue
from poolpolicy.core.web.api import serializer_of
from sites.models import Pool, Site
from sites.services.polls.inventory import impossibilities
from sites.services.previews.affected_sites import affected_by
from sites.services.previews.unpublished_changes import pending_pool, pending_site, pending_together
from sites.services.previews.warnings import cautions_of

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


class PreviewSerializer(ChangeSerializer):
    needs_restart = serializers.BooleanField(source="pending.needs_restart")
    sites = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())
    obstacles = serializers.ListField(child=serializers.CharField(), help_text="Why publishing would be refused.")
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


class PreviewView(APIView):
    model: Any = None

    @extend_schema(responses=PreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The draft against what is published. For a tier or group: every published site that it changes."""
        draft = get_object_or_404(self.model, pk=pk)
        affected = affected_by(draft)
        data = {
            "pending": pending_site(affected[0][1]) if self.model is Site else pending_together(affected),
            "impact": impact_on_queue(affected),
            "warnings": cautions_of(draft),
            "obstacles": [text for site, policy in affected for _, text in impossibilities(site, policy.layout)],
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
        policy, latest = Pool.load().policy(), results.latest()
        classified = classify(latest.pool, policy)
        data = {"pending": pending_pool(policy), "impact": {"refused": classified.refused, "held": classified.held}}
        return Response(PoolPreviewSerializer(data | freshness(latest)).data)
