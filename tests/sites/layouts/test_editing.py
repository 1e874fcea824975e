import pytest

from sites.services.polls.current_slots import current_slots
from sites.services.polls.inventory import remember_gpus
from tests.jobs.ads import slot
from tests.stored import add, change, publish, read, store_poll


def node(name, memory=16000, gpus=0, **attributes):
    return slot(
        name, memory=memory, DetectedCpus=8, DetectedMemory=memory, TotalGPUs=gpus, TotalSlotGPUs=gpus, **attributes
    )


def try_publish(api, site):
    return api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "test"})


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"memory_mb": 4000, "resource_slots": "ioslot,2,6000,static"}, "resource_slots", "4,000"),
        ({"memory_mb": 4000, "resource_slots": "ioslot,2,4000,static"}, "resource_slots", "4,000"),
        ({"resource_slots": "GPUs,3,main"}, "resource_slots", "main"),
        ({"resource_slots": "a;A"}, "resource_slots", "twice"),
        ({"resource_slots": "ioslot,2,disk=1GB"}, "disk_mb", "disk"),
        ({"cpus": 2, "reserved_cpus": 2}, "reserved_cpus", "2"),
    ],
)
def test_an_impossible_layout_gets_the_arithmetic_on_its_field(api, fields, field, words):
    response = api.post("/api/v1/sites/", {"name": "A", "layout": "partitionable", **fields})
    assert response.status_code == 400
    assert words in response.json()[field][0]


def test_a_layout_that_the_smallest_polled_node_cannot_hold_is_not_published(api):
    store_poll([node("big", 64000), node("small", 8000)])
    site = add(api, "sites", name="A", layout="partitionable", resource_slots="ioslot,2,12000,static")
    assert "small" in try_publish(api, site).json()["resource_slots"][0]
    assert read(api, f"sites/{site['id']}/rollout")["revision"] is None


def test_more_gpus_than_a_node_had_before_they_were_hidden_are_refused(api):
    site = add(api, "sites", name="A", hide_gpus=True)
    store_poll([node("n", gpus=2)])
    remember_gpus(current_slots())
    publish(api, site)
    store_poll([node("n", PoolPolicySiteKey=f'"{site["key"]}"')])
    remember_gpus(current_slots())

    change(api, f"sites/{site['id']}", layout="partitionable", resource_slots="GPUs,3,type=main")
    assert try_publish(api, site).status_code == 400
    change(api, f"sites/{site['id']}", resource_slots="GPUs,2,type=main")
    assert try_publish(api, site).status_code == 201
