"""The JSON of jobs, capacity and saved views."""

from rest_framework import serializers

from jobs.models import View
from jobs.services.samples import SPANS
from jobs.why_idle.outcome import Verdict
from poolpolicy.core.publishing.api import DraftSerializer
from poolpolicy.core.web.api import ListQuery, StrictSerializer


class JobQuery(ListQuery):
    owner = serializers.CharField(required=False, allow_blank=True)
    verdict = serializers.ChoiceField(list(Verdict), required=False, allow_blank=True)
    schedd = serializers.CharField(required=False, allow_blank=True)
    site = serializers.CharField(required=False, allow_blank=True, help_text="Jobs that could run there.")
    job_id = serializers.CharField(required=False, allow_blank=True, help_text="12.0, or 12 for a whole cluster.")


class JobSerializer(serializers.Serializer):
    job_id = serializers.CharField()
    schedd = serializers.CharField(allow_blank=True)
    owner = serializers.CharField(allow_blank=True)
    free_slots = serializers.IntegerField()
    verdict = serializers.ChoiceField(list(Verdict))
    reason = serializers.CharField()
    message = serializers.CharField()


class CapacityQuery(StrictSerializer):
    site = serializers.CharField(required=False, allow_blank=True)
    slot_constraint = serializers.CharField(required=False, allow_blank=True)
    job_constraint = serializers.CharField(required=False, allow_blank=True)


class CoresSerializer(serializers.Serializer):
    idle_cores = serializers.IntegerField()
    fitting_cores = serializers.IntegerField()
    usable_cores = serializers.IntegerField()
    stranded = serializers.DictField(child=serializers.IntegerField())


class SiteCapacitySerializer(CoresSerializer):
    name = serializers.CharField()


class FreshnessSerializer(serializers.Serializer):
    as_of = serializers.DateTimeField(allow_null=True)
    complete = serializers.BooleanField(help_text="False when a daemon did not answer, or nothing has been polled.")


class CapacitySerializer(CoresSerializer, FreshnessSerializer):
    unplaced_jobs = serializers.IntegerField()
    sites = SiteCapacitySerializer(many=True)
    usable_constraint = serializers.CharField(help_text="For condor_status -constraint.")


class ViewSerializer(DraftSerializer):
    class Meta:
        model = View
        fields = ("id", *View.data_fields)


class RequestSerializer(serializers.Serializer):
    cpus = serializers.IntegerField()
    memory_mb = serializers.IntegerField()
    disk_mb = serializers.IntegerField()
    gpus = serializers.IntegerField()
    runtime_seconds = serializers.IntegerField(help_text="0 where the jobs do not say.")
    sites = serializers.ListField(child=serializers.CharField(), help_text="Those where a new pilot would run them.")
    jobs = serializers.IntegerField()


class SiteDemandSerializer(serializers.Serializer):
    site = serializers.CharField()
    jobs = serializers.IntegerField(help_text="Unplaced jobs that a new pilot here would run.")
    pilots = serializers.IntegerField(help_text="For this site's even share of those jobs.")


class DemandSerializer(FreshnessSerializer):
    usable_cores = serializers.IntegerField()
    unplaced_jobs = serializers.IntegerField()
    jobs_without_site = serializers.IntegerField()
    pilots = serializers.IntegerField()
    sites = SiteDemandSerializer(many=True)
    requests = RequestSerializer(many=True)


class SampleQuery(StrictSerializer):
    span = serializers.ChoiceField(list(SPANS), default="day")


class SamplesSerializer(serializers.Serializer):
    samples = serializers.ListField(
        child=serializers.DictField(child=serializers.IntegerField()),
        help_text="Each has `time` (epoch seconds), `busy`, `usable` and `stranded` cores, and jobs by verdict.",
    )
