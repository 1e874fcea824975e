"""A layout without sizes takes what a node's own config lends, and no more."""

from sites.layouts.plan import NodeSize
from sites.policy import stamps
from sites.policy.site import LayoutPolicy
from tests.sites.layouts.nodes import slots_of, start
from tests.stored import add, change, publish, read, store_poll

MACHINE = NodeSize(8, 16000)
LENDS = "NUM_CPUS = 1\nMEMORY = 2000"


def test_a_node_keeps_lending_what_its_own_config_does(pool):
    cases = [
        (LayoutPolicy("partitionable"), LENDS, [(1, 2000)], (1, 2000)),
        (LayoutPolicy("suspendable"), LENDS, [(1, 1000)] * 2, (1, 2000)),
        (LayoutPolicy("suspendable"), "NUM_CPUS = 1 + 1\nMEMORY = $(NUM_CPUS) * 500", [(1, 250)] * 4, (2, 1000)),
        (LayoutPolicy("static", reserved_cpus=1), "NUM_CPUS = $(DETECTED_CPUS_LIMIT) / 2", [(1, 5333)] * 3, (4, 16000)),
        (LayoutPolicy("static", resource_slots="io,1,500,staticextra"), LENDS, [(1, 2000), (1, 500)], (1, 2000)),
        (LayoutPolicy("partitionable"), f"{LENDS}\nRESERVED_MEMORY = 500", [(1, 1500)], (1, 1500)),
        (LayoutPolicy("partitionable", cpus=3, memory_mb=3000), LENDS, [(3, 3000)], (1, 2000)),
        (LayoutPolicy("partitionable"), "NUM_CPUS = 0", [(8, 16000)], (8, 16000)),
    ]
    for number, (layout, config, _, _) in enumerate(cases):
        start(pool, f"n{number}", layout, MACHINE, config)
    for number, (layout, config, expected, lent) in enumerate(cases):
        ads = slots_of(pool, f"n{number}")
        assert [(ad["Cpus"], ad["Memory"]) for ad in ads] == expected, (layout, config)
        assert (ads[0][stamps.CPUS], ads[0][stamps.MEMORY]) == lent, (layout, config)


def node(**sizes):
    ad = {"Name": '"slot1@wn1"', "Machine": '"wn1"', "GLIDEIN_Site": '"Lab"', "SlotTypeID": "1"}
    return ad | {name: str(size) for name, size in ({"DetectedCpus": 8, "DetectedMemory": 16000} | sizes).items()}


def test_the_editor_draws_the_size_that_a_node_lends(api, admin, client):
    store_poll([node(TotalCpus=2, TotalMemory=2000, TotalSlotCpus=2, TotalSlotMemory=2000)])
    site = add(api, "sites", name="Lab", layout="static")
    client.force_login(admin)
    [drawing] = client.get(f"/sites/{site['id']}/").context["drawings"]
    assert [(slot.cpus, slot.memory_mb) for slot in drawing.slots] == [(1, 1000)] * 2


def test_a_layout_that_would_take_more_than_a_nodes_slot_types_lend_needs_its_sizes_stated(api):
    store_poll([node(TotalCpus=8, TotalMemory=16000, TotalSlotCpus=1, TotalSlotMemory=2000)])
    site = add(api, "sites", name="Lab", layout="static")
    route = f"sites/{site['id']}"

    assert "lend 2,000 of 16,000 MB" in read(api, f"{route}/preview")["obstacles"][1]
    assert "lend 1 of 8 cores" in api.post(f"/api/v1/{route}/publish/", {"reason": "test"}).json()["cpus"][0]
    change(api, route, cpus=1, memory_mb=2000)
    assert publish(api, site) == 1
