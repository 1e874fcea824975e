"""REST routes for one job's whole answer, whether it is queued or only tried."""

from collections.abc import Sequence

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
from jobs.services.own_view import analysis_for, discreet_answer, discretion_for
from jobs.services.people import Person, person_called
from jobs.services.running import RunningJob, running_jobs
from jobs.why_idle.outcome import Verdict
from jobs.why_idle.site_answers import RULE_TITLES, SiteAnswer
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.units import listed
from poolpolicy.core.web.api import StrictSerializer, refuse_unknown, serializer_of, validated
from poolpolicy.core.web.dates import OffsetDateTimeField


class OneJobQuery(StrictSerializer):
    schedd = serializers.CharField(default="", help_text="Needed only where several schedds have that id.")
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


@open_to_users
class OneJobView(APIView):
    @extend_schema(parameters=[OneJobQuery], responses=AnswerSerializer)
    def get(self, request: Request) -> Response:
        """An idle or held job against each site."""
        latest, own, asked = results.latest(), only_of(request), validated(OneJobQuery, request.query_params)
        if not len(rows := analysis_for(latest, own).select(**asked)):
            raise NotFound("The last poll has no such idle or held job.")
        _refuse_several(
            [*latest.analysis.queue.schedd[rows], *(job.schedd for job in running_jobs(latest, own, **asked))]
        )
        return _response(answer_for(latest.analysis, latest.judge, int(rows[0])), latest, own)


class RunningJobSerializer(serializer_of(RunningJob), FreshnessSerializer):  # type: ignore[misc]
    """Memory and disk are in MB. A figure is null where no ad has it."""


@open_to_users
class RunningJobView(APIView):
    @extend_schema(parameters=[OneJobQuery], responses=RunningJobSerializer)
    def get(self, request: Request) -> Response:
        """Where a job runs, whether it is suspended, and what it uses against what it asked for."""
        latest = results.latest()
        if not (found := running_jobs(latest, only_of(request), **validated(OneJobQuery, request.query_params))):
            raise NotFound("The last poll has no such running job.")
        _refuse_several([job.schedd for job in found])
        return Response(RunningJobSerializer(vars(found[0]) | freshness(latest)).data)


class PersonQuery(StrictSerializer):
    name = serializers.CharField(
        max_length=500, help_text="alice or alice@domain. The role `user` always gets its own."
    )


class PersonSerializer(serializer_of(Person), FreshnessSerializer):  # type: ignore[misc]
    """The hours are those of the last 30 days."""


@open_to_users
class PersonView(APIView):
    @extend_schema(parameters=[PersonQuery], responses=PersonSerializer)
    def get(self, request: Request) -> Response:
        """One user's jobs by cause, the sites that they may use, their usage and their fair share."""
        latest, own = results.latest(), only_of(request)
        name = validated(PersonQuery, request.query_params)["name"] if own is None else own
        if not name:
            raise NotFound("This account has no HTCondor user yet. Ask an admin to set one.")
        return Response(PersonSerializer(vars(person_called(latest, name, own)) | freshness(latest)).data)


def _refuse_several(schedds: Sequence[str]) -> None:
    if len(names := sorted(set(schedds))) > 1:
        raise ValidationError({"schedd": f"Several schedds have a job of that id. Name one of: {listed(names, 20)}."})


@open_to_users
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
            {name: text for name, text in request.query_params.items() if name != "at"},
            latest.analysis.supply,
            only_of(request),
        )
        refuse_unknown(request.query_params, form.fields, list(form.fields))
        if not form.is_valid():
            raise ValidationError(form.errors.as_data())
        return _response(try_job(latest, **form.cleaned_data | at), latest, only_of(request))


def _response(answer: Answer, latest: results.Results, own: str | None) -> Response:
    answer = discreet_answer(answer, discretion_for(latest, own))
    return Response(AnswerSerializer(vars(answer) | freshness(latest)).data)
