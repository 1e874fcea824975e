import time

import pytest

from sites.services.polls.current_slots import current_slots
from sites.services.polls.inventory import remember_gpus
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.services.nodes import running
from tests.stored import add, change, publish, read, store_poll


def test_the_preview_counts_who_gains_loses_and_is_stranded(api, site):
    busy = slot("a", State='"Claimed"', Name='"slot2@a"', PartitionableSlot="false")
    queue = jobs(3, owner="prod", Purpose='"sim"') + jobs(2, 12000, cluster=2) + jobs(4, cluster=3)
    queue += jobs(1, cluster=4, owner="bob", JobStatus=2, RemoteHost='"slot2@a"')
    store_poll([slot("a"), busy, slot("b", memory=4000, site="B")], queue)
    add(api, "tiers", name="sim", mode="restricted", job_attribute="Purpose", job_values=["sim"])
    change(api, f"sites/{site['id']}", tier="sim")

    preview = read(api, f"sites/{site['id']}/preview")
    assert (preview["jobs_gained"], preview["jobs_lost"], preview["jobs_stranded"]) == (0, 6, 2)
    assert (preview["users_lost"], preview["running_not_admitted"]) == ({"alice": 6}, 1)
    assert (preview["usable_cores_before"], preview["usable_cores_after"], preview["needs_restart"]) == (4, 3, False)
    assert "+PoolPolicyTierRule" in preview["diff"]

    publish(api, site)
    change(api, f"sites/{site['id']}", tier="open")
    assert read(api, f"sites/{site['id']}/preview")["jobs_gained"] == 6


def test_a_layout_is_previewed_on_the_slots_that_it_would_make(api, site):
    node = slot("a", DetectedCpus=8, DetectedMemory=16000, GPUs=1, TotalSlotGPUs=1, TotalGPUs=1)
    store_poll([node], jobs(5, 4000) + jobs(2, cluster=2, RequestGPUs=1) + jobs(20, cluster=3))
    change(api, f"sites/{site['id']}", layout="static")
    preview = read(api, f"sites/{site['id']}/preview")
    assert (preview["needs_restart"], preview["jobs_lost"], preview["usable_cores_after"]) == (True, 7, 8)


def test_what_was_edited_after_the_preview_is_not_published(api, site):
    group = add(api, "groups", name="g", members=["a"])
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    digest = read(api, f"sites/{site['id']}/preview")["digest"]
    change(api, f"groups/{group['id']}", members=["a", "b"])
    assert api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x", "digest": digest}).status_code == 409
    assert read(api, f"sites/{site['id']}/revisions")["count"] == 1


def test_a_group_previews_and_publishes_its_published_sites_together(api):
    group = add(api, "groups", name="g", members=["alice"])
    add(api, "tiers", name="t", mode="restricted", users=["group:g"])
    for fields in ({"name": "A", "tier": "t"}, {"name": "B", "allowed_users": ["group:g"]}, {"name": "Other"}):
        publish(api, add(api, "sites", **fields))
    add(api, "sites", name="Unpublished", tier="t")
    store_poll([slot("a"), slot("b", site="B")], jobs(2))
    change(api, f"groups/{group['id']}", members=["bob"])

    preview = read(api, f"groups/{group['id']}/preview")
    assert (preview["sites"], preview["jobs_stranded"]) == (["A", "B"], 2)
    assert len(add(api, f"groups/{group['id']}/publish", reason="x", digest=preview["digest"])) == 2
    assert [draft["name"] for draft in read(api, "pending")["results"]] == ["Unpublished"]


def test_a_layout_preview_gives_pilots_no_longer_a_life(api, site):
    now = int(time.time())
    store_poll(
        [pilot("p", 3600, 36000, now, Start="time() + TARGET.MaxRuntime < GLIDEIN_ToDie")], jobs(3, MaxRuntime=60000)
    )
    change(api, f"sites/{site['id']}", layout="static", allowed_users=[])
    assert read(api, f"sites/{site['id']}/preview")["jobs_lost"] == 0


@pytest.mark.parametrize(("resources", "warned"), [("", True), ("vGPUs,1,type=main", True), ("gpus", False)])
def test_the_gpus_that_a_layout_would_hide_are_an_obstacle(api, site, resources, warned):
    store_poll([slot("a", TotalGPUs=2)])
    change(api, f"sites/{site['id']}", layout="partitionable", resource_slots=resources)
    assert any("hide the 2 GPUs" in text for text in read(api, f"sites/{site['id']}/preview")["obstacles"]) == warned


def test_a_preview_counts_the_gpus_that_come_out_of_hiding_and_names_an_impossible_layout(api, site):
    route = f"sites/{site['id']}"
    store_poll([slot("a", TotalGPUs=1)])
    remember_gpus(current_slots())
    change(api, route, hide_gpus=True)
    publish(api, site)
    store_poll([running(site, slot("a"))], jobs(RequestGPUs=1))

    change(api, route, hide_gpus=False)
    assert read(api, f"{route}/preview")["jobs_gained"] == 1
    change(api, route, layout="partitionable", resource_slots="GPUs,2,type=main")
    assert "On a:" in read(api, f"{route}/preview")["obstacles"][0]


def siteless(machine, **attributes):
    return {name: value for name, value in slot(machine, **attributes).items() if name != "GLIDEIN_Site"}


def test_the_preview_counts_what_a_new_host_pattern_takes_away(api, site):
    route = f"sites/{site['id']}"
    change(api, route, layout="static", denied_users=["bob"])
    publish(api, site)
    store_poll([siteless("b1")], jobs(2, RequestCpus=4) + jobs(3, owner="bob", cluster=2) + jobs(1, cluster=3))
    change(api, route, hosts=["b*"])
    preview = read(api, f"{route}/preview")
    assert (preview["jobs_lost"], preview["jobs_stranded"], preview["needs_restart"]) == (5, 5, True)


def test_a_drafted_rename_does_not_empty_the_preview(api, site):
    store_poll([slot("a")], jobs(5))
    change(api, f"sites/{site['id']}", name="B", tier="restricted")
    assert read(api, f"sites/{site['id']}/preview")["jobs_lost"] == 5


def test_a_cpu_job_on_a_piece_of_a_gpu_slot_would_not_have_been_admitted(api, site):
    piece = slot("a", Name='"slot1_1@a"', PartitionableSlot="false", DynamicSlot="true", State='"Claimed"')
    store_poll([slot("a", GPUs=2, TotalSlotGPUs=2), piece], jobs(JobStatus=2, RemoteHost='"slot1_1@a"'))
    change(api, f"sites/{site['id']}", gpu_jobs_only=True)
    assert read(api, f"sites/{site['id']}/preview")["running_not_admitted"] == 1


def test_the_pools_preview_refuses_a_time_that_is_no_number_as_the_schedd_does(api):
    add(api, "qos", name="q", kind="cpu", max_minutes=600, automatic=True)
    store_poll([], jobs(2, MaxRuntime='"2h"') + jobs(3, cluster=2, MaxRuntime="Unset") + jobs(cluster=3))
    assert read(api, "pool/preview")["jobs_refused"] == 2
