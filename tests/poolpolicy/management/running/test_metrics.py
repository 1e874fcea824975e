from prometheus_client.parser import text_string_to_metric_families
from rest_framework.test import APIClient

from poolpolicy.core.condor.daemons.client import Failure
from poolpolicy.core.publishing import delivery
from tests.jobs.ads import jobs, slot
from tests.stored import add, publish, store_poll


def scrape(api):
    response = api.get("/metrics", HTTP_ACCEPT="text/plain")
    assert response.status_code == 200
    return {
        (sample.name.removeprefix("poolpolicy_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(response.content.decode())
        for sample in family.samples
    }


def test_metrics_need_a_token_or_a_sign_in(db):
    assert APIClient().get("/metrics").status_code == 401


def test_before_the_first_poll_the_pool_is_not_reported_as_empty(api):
    figures = {key: value for key, value in scrape(api).items() if key[0] != "service_up"}
    assert figures == {
        (name,): 0 for name in ("poll_complete", "poll_problems", "deliveries_failing", "webhook_messages_failing")
    }


def test_metrics_count_cores_jobs_and_nodes(api):
    publish(api, add(api, "sites", name="A"))
    slots = [slot("a", 4, memory=9000), slot("b", 3, State='"Claimed"'), slot("c", 2, site='x\\"}', State='"Owner"')]
    store_poll(slots, jobs(5, 4000) + jobs(3, 99000, cluster=2))

    expected = {
        ("cores", "A", "stranded"): 2,
        ("cores", "A", "busy"): 3,
        ("cores", 'x"}', "unavailable"): 2,
        ("idle_cores", "A"): 4,
        ("cores", "A", "usable"): 2,
        ("stranded_cores", "memory", "A"): 2,
        ("jobs", "matches"): 5,
        ("jobs", "never"): 3,
        ("rollout_nodes", "A", "behind"): 2,
        ("site_revision", "A"): 1,
        ("poll_complete",): 1,
    }
    metrics = scrape(api)
    assert {key: metrics.get(key) for key in expected} == expected
    assert metrics["poll_age_seconds",] >= 0


def test_a_silent_schedd_and_a_failing_target_show(api, tmp_path):
    site = add(api, "sites", name="A")
    target = add(api, "targets", site=site["id"], path=str(tmp_path / "absent"))
    publish(api, site)
    delivery.deliver(target["id"], lambda target: [])
    store_poll([slot("a")], failures=[Failure("schedd", "submit", "It did not answer.")])

    metrics = scrape(api)
    assert [metrics[name,] for name in ("poll_complete", "poll_problems", "deliveries_failing")] == [0, 1, 1]
