"""REST routes for one job's whole answer, whether it is queued or only tried."""

from django.core.exceptions import ValidationError
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from jobs.api.queue import freshness
from jobs.forms.pages import TrialForm
from jobs.services import results
from jobs.services.answers import Answer, answer_for, try_job
from jobs.why_idle.outcome import Verdict
from jobs.why_idle.site_answers import RULE_TITLES, SiteAnswer
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.web.api import StrictSerializer, refuse_unknown, validated
from poolpolicy.core.web.dates import OffsetDateTimeField


class OneJobQuery(StrictSerializer):
    schedd = serializers.CharField()
    job_id = serializers.CharField(help_text="12.0, or 12 for a cluster's oldest job.")


class AtQuery(StrictSerializer):
    at = OffsetDateTimeField(required=False, help_text="As at that time, with its windows and blocks.")


class SiteAnswerSerializer(serializers.Serializer):
    name = serializers.CharField()
    slots = serializers.IntegerField()
    fitting = serializers.IntegerField()
    free = serializers.IntegerField()
    causes = serializers.SerializerMethodField()
    remedy = serializers.CharField(allow_blank=True)

    def get_causes(self, site: SiteAnswer) -> dict[str, list[str]]:
        return {rule: causes for rule, causes in zip(RULE_TITLES, site.cells, strict=True) if causes}


class AnswerSerializer(FreshnessSerializer):
    verdict = serializers.ChoiceField(list(Verdict), source="outcome.verdict")
    reason = serializers.CharField(source="outcome.reason")
    message = serializers.CharField(source="outcome.message")
    free_slots = serializers.IntegerField(source="outcome.free_slots")
    changes = serializers.ListField(child=serializers.CharField(), help_text="The smallest that would let it run.")
    sites = SiteAnswerSerializer(many=True)


class OneJobView(APIView):
    @extend_schema(parameters=[OneJobQuery], responses=AnswerSerializer)
    def get(self, request: Request) -> Response:
        """An idle or held job against each site."""
        latest = results.latest()
        if not len(rows := latest.analysis.select(**validated(OneJobQuery, request.query_params))):
            raise NotFound("The last poll has no such idle or held job.")
        return _response(answer_for(latest.analysis, latest.judge, int(rows[0])), latest)


class TrialView(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter(name, required=field.required, description=str(field.help_text))
            for name, field in TrialForm.base_fields.items()
        ],
        responses=AnswerSerializer,
    )
    def get(self, request: Request) -> Response:
        """The same answer, for a job that has not been submitted. `request_NAME` asks for a custom resource."""
        latest = results.latest()
        at = validated(AtQuery, {name: text for name, text in request.query_params.items() if name == "at" and text})
        form = TrialForm(
            {name: text for name, text in request.query_params.items() if name != "at"}, latest.analysis.supply
        )
        refuse_unknown(request.query_params, form.fields, list(form.fields))
        if not form.is_valid():
            raise ValidationError(form.errors.as_data())
        return _response(try_job(latest, **form.cleaned_data | at), latest)


def _response(answer: Answer, latest: results.Results) -> Response:
    return Response(AnswerSerializer(vars(answer) | freshness(latest)).data)
