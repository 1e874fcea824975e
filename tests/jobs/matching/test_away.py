from datetime import timedelta

import pytest
from django.utils import timezone

from poolpolicy import tasks
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.services.nodes import config, stamps_in
from tests.stored import add, change, publish, read, store_poll

HOUR = 3600


def poll(hours_ago, sites, queue=(), **attributes):
    at = timezone.now() - timedelta(hours=hours_ago)
    memory = {"Big": 64000, "Small": 8000}
    now = int(at.timestamp())
    store_poll([pilot(s, 10 * HOUR, now=now, site=s, memory=memory[s], **attributes) for s in sites], queue, at=at)


def verdict(api):
    [job] = read(api, "jobs")["results"]
    return job["verdict"], job["reason"]


def test_a_job_that_fits_only_a_site_whose_pilots_are_away_waits_for_the_stated_time(api):
    poll(80, ["Big", "Small"])
    poll(60, ["Small"], jobs(1, 32000))
    assert verdict(api) == ("waiting", "no_pilots")
    message = read(api, "jobs")["results"][0]["message"]
    assert "at Big" in message
    assert "20 h ago" in message
    assert read(api, "capacity")["idle_cores"] == 8
    poll(0, ["Small"], jobs(1, 32000))
    assert verdict(api) == ("never", "memory")


def test_a_fixed_node_that_names_its_site_is_not_remembered_with_its_old_slots(api):
    store_poll([slot("n1", memory=64000)], at=timezone.now() - timedelta(hours=1))
    store_poll([slot("n1", memory=8000)], jobs(1, 32000), at=timezone.now())
    assert verdict(api) == ("never", "memory")


def test_previews_and_verdicts_give_absent_pilots_the_published_policy(api):
    site = add(api, "sites", name="Big")
    publish(api, site)
    poll(2, ["Big"])
    poll(1, ["Small"], jobs(1, 32000))
    change(api, f"sites/{site['id']}", tier="restricted")
    assert read(api, f"sites/{site['id']}/preview")["jobs_stranded"] == 1
    publish(api, site)
    poll(0, ["Small"], jobs(1, 32000))
    assert verdict(api)[0] == "never"


def test_rollout_counts_pilots_by_revision_and_says_when_the_last_old_one_retires(api, client, viewer):
    site = add(api, "sites", name="A")
    publish(api, site), publish(api, site)
    client.force_login(viewer)
    assert "no pilots or nodes just now" in client.get(f"/sites/{site['id']}/rollout/").text

    stamps = [{"PoolPolicySiteKey": f'"{site["key"]}"', "PoolPolicyRevision": number} for number in (1, 1, 2)]
    stamps[2] = stamps_in(config(api, site))
    store_poll([pilot(f"p{n}", 600 + HOUR * (n + 1), **stamp) for n, stamp in enumerate(stamps)])
    rollout = read(api, f"sites/{site['id']}/rollout")
    assert (rollout["pilots"], rollout["nodes_current"]) == ({"2": 1, "1": 2}, 1)
    assert rollout["last_old_pilot_retires"] == "2027-01-15T10:00:00Z"


def test_the_pilots_file_follows_every_publish_and_release_to_its_target(api, tmp_path):
    add(api, "targets", site=None, path=str(tmp_path), **{"for": "pilots"})
    first, second = add(api, "sites", name="First One", tier="restricted"), add(api, "sites", name="Second")

    def delivered():
        tasks.sweep()
        text = (tmp_path / "zz-poolpolicy-pilots.conf").read_text()
        assert text == api.get("/api/v1/pilots/config/").text == api.get("/api/v1/pilots/config/?for=pilots").text
        return [site["name"] for site in (first, second) if site["key"] in text]

    publish(api, first)
    assert delivered() == ["First One"]
    publish(api, second)
    assert delivered() == ["First One", "Second"]
    add(api, f"sites/{first['id']}/release", reason="leaving")
    assert delivered() == ["Second"]


@pytest.mark.parametrize("file", ["pilots", "pilots-pyglidein"])
def test_a_start_up_script_can_pull_its_file_and_no_other(api, admin, client, file):
    site = add(api, "sites", name="A")
    publish(api, site)
    client.force_login(admin)
    secret = client.post("/policy/pilots/", {"name": "pilots", "file": file}).context["secret"]
    client.logout()
    bearer = {"Authorization": f"Bearer {secret}"}
    assert site["key"] in client.get(f"/pull/pilots/{file}", headers=bearer).text
    assert client.get(f"/pull/{site['key']}/condor", headers=bearer).status_code == 403


def test_a_block_does_not_stop_the_demand_for_a_kind_of_pilot_that_is_away(api):
    site = add(api, "sites", name="Big")
    publish(api, site)
    stamp = {"PoolPolicySiteKey": f'"{site["key"]}"'}
    poll(2, ["Big"], GPUs=1, TotalSlotGPUs=1, PoolPolicyRevision=1, **stamp)
    api.delete(f"/api/v1/blocks/{add(api, 'blocks', site=site['id'], reason='x', minutes=5)['id']}/")
    poll(0, ["Big"], jobs(3, RequestGPUs=1), PoolPolicyRevision=3, **stamp)
    assert read(api, "demand")["pilots"] == 3


@pytest.mark.parametrize("sizes", [(2, 32), (32, 2)])
def test_the_demand_counts_on_a_sites_smallest_pilot(api, sizes):
    now = int(timezone.now().timestamp())
    busy = [pilot(f"p{cpus}", 10 * HOUR, now=now, cpus=cpus, memory=64000, Cpus=0) for cpus in sizes]
    store_poll(busy, jobs(64))
    assert read(api, "demand")["pilots"] == 32
