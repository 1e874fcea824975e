"""REST routes that preview drafts."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api.answers import AtQuery
from jobs.api.queue import freshness
from jobs.preview.impact import JobName
from jobs.preview.qos import classify
from jobs.services import results
from jobs.services.previews import MAX_OWN_STARTS, impact_on_queue, own_starts
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.web.api import StrictSerializer, serializer_of, validated
from sites.api.changes import ChoiceSerializer
from sites.models import Pool, Site
from sites.policy.pool import PoolPolicy
from sites.services.polls.inventory import impossibilities
from sites.services.previews.reviews import Review, review_of, review_of_drafts, review_of_rollback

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
    pool = serializers.BooleanField(help_text="Whether the pool's policy goes with them.")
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


class RollbackQuery(StrictSerializer):
    revision = serializers.IntegerField(
        required=False, min_value=0, max_value=2**31 - 1, help_text="Preview a rollback to this, in place of the draft."
    )


class PreviewQuery(RollbackQuery, AtQuery):
    without_own_start = serializers.BooleanField(default=False, help_text="As if the nodes' own START were deleted.")


class PreviewView(APIView):
    model: Any = None

    @extend_schema(parameters=[PreviewQuery], responses=PreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The draft against what is published. For a tier or group: its own change, in each published policy."""
        draft, query = get_object_or_404(self.model, pk=pk), validated(PreviewQuery, request.query_params)
        review = review_of_rollback(draft, query["revision"]) if "revision" in query else review_of(draft)
        return preview_reply(review, without_own_start=query["without_own_start"], at=query.get("at"))


class PreviewManyView(APIView):
    changes_nothing = True

    @extend_schema(request=ChoiceSerializer, responses=PreviewSerializer)
    def post(self, request: Request) -> Response:
        """The whole drafts of these sites together, with one digest."""
        return preview_reply(review_of_drafts(**validated(ChoiceSerializer, request.data)))


def preview_reply(review: Review, *, without_own_start: bool = False, at: datetime | None = None) -> Response:
    sites, advice = review.proposal.sites, review.advice
    impossible = [text for site, policy in sites for _, text in impossibilities(site, policy)]
    data = {
        "pending": review.pending,
        "impact": impact_on_queue(sites, without_own_start=without_own_start, at=at),
        "warnings": advice.warnings,
        "obstacles": impossible + advice.obstacles,
        "new_obstacles": impossible + advice.new_obstacles,
        "sites": [site.name for site, _ in sites],
        "pool": review.proposal.pool is not None,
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
    @extend_schema(parameters=[RollbackQuery], responses=PoolPreviewSerializer)
    def get(self, request: Request) -> Response:
        """The draft against what is published, and which of today's jobs its classes would refuse or hold."""
        query, latest = validated(RollbackQuery, request.query_params), results.latest()
        review = review_of_rollback(Pool.load(), query["revision"]) if query else review_of(Pool.load())
        classified = classify(latest.pool, review.proposal.pool or PoolPolicy())
        data = {"pending": review.pending, "impact": {"refused": classified.refused, "held": classified.held}}
        return Response(PoolPreviewSerializer(data | vars(review.advice) | freshness(latest)).data)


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
