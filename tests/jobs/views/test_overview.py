from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.capacity.core_states import core_states
from jobs.models import Sample
from jobs.services.samples import record_sample
from poolpolicy.core.condor.daemons.client import Failure
from poolpolicy.core.units import parse_megabytes, parse_minutes
from tests.jobs.ads import analysed, jobs, slot
from tests.jobs.capacity.test_pairs import node
from tests.stored import add, check_poll, publish


def test_what_needs_attention_is_ranked(api, client, viewer, monkeypatch):
    monkeypatch.setattr("jobs.services.policy_checks.STUCK_SECONDS", -1)
    publish(api, add(api, "sites", name="A"))
    add(api, "sites", name="Draft")
    check_poll([slot("a", memory=1000)], jobs(30, 4000), failures=(Failure("schedd", "s", "Schedd s is silent."),))
    client.force_login(viewer)
    page = client.get("/").text
    starts = [
        "Schedd s is silent",
        "30 jobs of alice can never",
        "A: 1 node still without",
        "A strands 8",
        "Unpublished",
    ]
    assert sorted(starts, key=page.index) == starts


def test_every_core_has_one_state_and_a_pair_has_one_core():
    totals = core_states(analysed([*node(1, 4), slot("p", memory=2048)], jobs(9, 1024))).totals()
    assert {state: cores for state, cores in totals.items() if cores} == {"busy": 1, "usable": 3, "memory": 6}


def test_samples_are_thinned_so_that_their_number_is_bounded(db):
    now = timezone.now()
    for hours_ago in [*range(40 * 24, 72, -24), *(third / 3 for third in range(3 * 72, -1, -1))]:
        record_sample({}, now - timedelta(hours=hours_ago))
    ages = [now - time for time in Sample.objects.values_list("time", flat=True)]
    assert max(ages) <= timedelta(days=35)
    assert sum(age <= timedelta(days=1) for age in ages) == 73
    assert sum(timedelta(days=1) < age <= timedelta(days=2) for age in ages) == 24


@pytest.mark.parametrize("text", ["4GB", "4 gb", " 4g ", "4096", "4,096 MB", "4.0 GiB"])
def test_sizes_are_read_as_people_type_them(text):
    assert parse_megabytes(text) == 4096


@pytest.mark.parametrize(
    "text", ["48h", "48 H", "2d", "2 days", "1d 24h", "2880", "2,880 min", "2-00:00:00", "48:00:00"]
)
def test_durations_are_read_as_people_type_them(text):
    assert parse_minutes(text) == 2880


@pytest.mark.parametrize("text", ["1,5", "1:30", "-1", "4 parsecs", ""])
def test_an_ambiguous_amount_is_refused(text):
    for parse in (parse_megabytes, parse_minutes):
        with pytest.raises(ValueError, match="Write it like"):
            parse(text)
