"""The JSON of jobs, capacity and saved views."""

from rest_framework import serializers

from jobs.capacity.demand import Demand
from jobs.capacity.figures import Capacity
from jobs.models import View
from jobs.services.figure_jobs import FIGURES
from jobs.services.samples import SPANS
from jobs.why_idle.accounting import FairShare
from jobs.why_idle.outcome import Job, Verdict
from poolpolicy.core.pool.api import FreshnessSerializer
from poolpolicy.core.publishing.api import DraftSerializer
from poolpolicy.core.web.api import ListQuery, StrictSerializer, serializer_of


class JobQuery(ListQuery):
    owner = serializers.CharField(required=False, allow_blank=True)
    verdict = serializers.ChoiceField(list(Verdict), required=False, allow_blank=True)
    schedd = serializers.CharField(required=False, allow_blank=True)
    site = serializers.CharField(required=False, allow_blank=True, help_text="Jobs that could run there.")
    job_id = serializers.CharField(required=False, allow_blank=True, help_text="12.0, or 12 for a whole cluster.")
    cause = serializers.CharField(
        required=False, allow_blank=True, trim_whitespace=False, help_text="A `headline` of jobs/causes/."
    )
    counted = serializers.ChoiceField(FIGURES, required=False, help_text="The jobs behind that figure of capacity/.")
    pilots_of = serializers.CharField(required=False, help_text="The queued jobs behind that site's demand/.")
    job_constraint = serializers.CharField(required=False, allow_blank=True)
    on_site = serializers.CharField(
        required=False, allow_blank=True, help_text="For `counted`: the `site` of capacity/."
    )
    node_class = serializers.CharField(required=False, allow_blank=True, help_text="For `counted`, as in capacity/.")
    slot_constraint = serializers.CharField(
        required=False, allow_blank=True, help_text="For `counted`, as in capacity/."
    )


class CauseSerializer(serializers.Serializer):
    verdict = serializers.CharField(source="outcome.verdict")
    reason = serializers.CharField(source="outcome.reason")
    headline = serializers.CharField(source="outcome.headline")
    jobs = serializers.IntegerField()
    users = serializers.DictField(child=serializers.IntegerField())
    oldest = serializer_of(Job)()


class CapacityQuery(StrictSerializer):
    site = serializers.CharField(required=False, allow_blank=True)
    node_class = serializers.CharField(
        required=False, allow_blank=True, help_text="Only the slots in a class of that name."
    )
    slot_constraint = serializers.CharField(required=False, allow_blank=True)
    job_constraint = serializers.CharField(required=False, allow_blank=True)


class CapacitySerializer(serializer_of(Capacity), FreshnessSerializer):  # type: ignore[misc]
    usable_constraint = serializers.CharField(help_text="For condor_status -constraint.")


ViewSerializer = DraftSerializer.of(View)


class DemandSerializer(serializer_of(Demand), FreshnessSerializer):  # type: ignore[misc]
    """A site's `jobs` would run on a new pilot there, and its `pilots` are for its even share of them.

    A request's `sites` are those where a new pilot would run it. Its `runtime_seconds` is 0 where the jobs do not say.
    """

    usable_cores = serializers.IntegerField()
    unplaced_jobs = serializers.IntegerField()
    limited_jobs = serializers.IntegerField(help_text="Held back by a quota or limit that more pilots would not lift.")
    unknown_jobs = serializers.IntegerField(help_text="Could not be analysed.")
    unmaterialized_jobs = serializers.IntegerField(help_text="In factories, with no ad yet.")
    unknown_site = serializers.BooleanField()


class FairShareQuery(StrictSerializer):
    name = serializers.CharField(required=False, allow_blank=True, help_text="Part of a name, in any letter case.")


class FairShareSerializer(serializer_of(FairShare), FreshnessSerializer):  # type: ignore[misc]
    """In cores, as the negotiator reports them. A user's `ceiling` is null where there is none."""


class SampleQuery(StrictSerializer):
    span = serializers.ChoiceField(list(SPANS), default="day")


class SamplesSerializer(FreshnessSerializer):
    samples = serializers.ListField(
        child=serializers.DictField(child=serializers.IntegerField()),
        help_text="Each has `time` (epoch seconds), `busy`, `usable` and `stranded` cores, and jobs by verdict.",
    )
