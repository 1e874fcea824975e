"""Real startds advertise the slots that were drawn."""

import contextlib
import os
import random

import pytest

from sites.layouts.plan import NodeSize, plan
from sites.layouts.resources import TYPES, LayoutError
from sites.policy.site import LayoutPolicy
from tests.bench.pool import IDLE
from tests.sites.layouts.nodes import REAL_SPECS, assert_as_planned, on, slot_id_of, slots_of, start

SEEDS = int(os.environ.get("POOLPOLICY_TEST_SEEDS", "14"))
BATCH = 7
OWN_CONFIGS = [
    "",
    "MAX_NUM_CPUS = 1",
    "MACHINE_RESOURCE_licence = 3\nMACHINE_RESOURCE_NAMES = licence GPUs",
    "SLOT_TYPE_1 = 50%\nNUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2 = cpus=1\nNUM_SLOTS_TYPE_2 = 1",
    "use feature:StaticSlots",
    "use feature:PartitionableSlot\nMACHINE_RESOURCE_io = 1",
]


def each_as_planned(pool, prefix, cases):
    """Starts the (layout, node, own config) cases several at a time, and gives each one's ads."""
    named = [(f"{prefix}{number}", case) for number, case in enumerate(cases)]
    for first in range(0, len(named), BATCH):
        batch = named[first : first + BATCH]
        for name, case in batch:
            start(pool, name, *case)
        for name, (layout, node, _) in batch:
            yield assert_as_planned(pool, name, layout, node)
            pool.kill_host(name)


def generated(seed):
    pick = random.Random(seed).choice
    kind = ("partitionable", "static", "suspendable")[seed % 3]
    while True:
        specs = [
            f"{name},{pick(['', 1, 2, 3, 4])},{pick(['', 100, 1001, '2GB'])},{pick(['', *TYPES])},"
            + pick(["", "", "10%", "1/7", "1GB"])
            for name in ("io", "GPUs", "Probe")
            if pick([True, True, False])
        ]
        stated = pick([None, 2, 3]), pick([None, 3000, 7777]), pick([None, 9001])
        layout = LayoutPolicy(kind, False, *stated, pick([0, 0, 1]), ";".join(specs))
        node = NodeSize(pick([1, 2, 4]), pick([2500, 16001]), 20000, pick([0, 2, 4]))
        with contextlib.suppress(LayoutError):
            plan(layout, node)
            return layout, node, pick(OWN_CONFIGS)


def test_generated_layouts_start_with_the_drawn_slots(shared_pool):
    assert len(list(each_as_planned(shared_pool, "seed", map(generated, range(SEEDS))))) == SEEDS


def test_real_specs_give_the_slots_that_the_glideinwms_manual_promises(shared_pool):
    node = NodeSize(8, 16000, gpus=8)
    cases = [(LayoutPolicy("partitionable", False, 8, 16000, 10240, 0, spec), node, "") for spec in REAL_SPECS]
    ads = dict(zip(REAL_SPECS, each_as_planned(shared_pool, "spec", cases), strict=True))

    def shape(spec, resource):
        return [(ad["SlotType"], ad["Cpus"], ad["Memory"], ad[resource]) for ad in ads[spec]]

    def main(memory, amount=0):
        return ("Partitionable", 8, memory, amount)

    for number in (1, 2, 3, 4, 8):
        assert shape(f"GPUs,{number},type=main", "GPUs") == [main(16000, number)]
        assert ads[f"GPUs,{number},type=main"][0]["TotalGPUs"] == number
    assert shape("GPUs,type=main", "GPUs") == [main(16000, 8)]
    assert shape("GPUs,1,type=static", "GPUs") == [main(15872), ("Static", 1, 128, 1)]
    assert ads["GPUs,1,type=static"][1]["AssignedGPUs"] == "GPU-00000001"
    assert shape("Opslots,,,static", "Opslots") == [main(15872), ("Static", 1, 128, 1)]
    assert shape("ioslots,4,12000,staticextra", "ioslots") == [main(16000)] + [("Static", 1, 3000, 1)] * 4
    assert shape("ioslot", "ioslot") == [main(15872), ("Static", 1, 128, 1)]
    assert shape("ioslot,2,200,static", "ioslot") == [main(15800)] + [("Static", 1, 100, 1)] * 2
    assert shape("ioslot,2,200,staticextra", "ioslot") == [main(16000)] + [("Static", 1, 100, 1)] * 2
    mixed = REAL_SPECS[-1]
    assert shape(mixed, "ioslot") == [main(15616), ("Partitionable", 2, 256, 2), ("Static", 1, 128, 0)]
    assert [(ad["GPUs"], ad["monitor"]) for ad in ads[mixed]] == [(3, 0), (0, 0), (0, 1)]
    assert ads[mixed][1]["TotalSlotDisk"] == pytest.approx(1024**2, abs=1)


def test_resource_slots_take_only_jobs_that_request_their_resource(shared_pool):
    pool, node = shared_pool, NodeSize(8, 16000)
    layout = LayoutPolicy("partitionable", cpus=8, memory_mb=16000, resource_slots="ioslot,2,4000,static")
    start(pool, "io", layout, node)
    start(pool, "tape", LayoutPolicy("static", resource_slots="tape,3,1024"), NodeSize(1, 4000))
    assert [ad["Memory"] for ad in assert_as_planned(pool, "io", layout, node)] == [12000, 2000, 2000]

    fillers = pool.submit("alice", on(pool, "io", "request_cpus = 8")), pool.submit("alice", on(pool, "tape"))
    pool.wait_until_running(*fillers)
    ordinary = [pool.submit("bob", on(pool, name)) for name in ("io", "tape")]
    reader = pool.submit("carol", on(pool, "io", "request_ioslot = 1"))
    writer = pool.submit("carol", on(pool, "tape", "request_tape = 1"))
    pool.wait_until_running(reader, writer)
    pool.wait_for_negotiation()

    assert [pool.status(job) for job in ordinary] == [IDLE, IDLE]
    assert slot_id_of(pool, reader) in (2, 3)
    assert slot_id_of(pool, writer) == 2
    pool.remove()


def test_gpus_show_only_when_the_spec_asks(shared_pool):
    pool, node = shared_pool, NodeSize(2, 4000, gpus=2)
    # The feature points the inventory at the real discovery program, so that is what the fake must stand in for.
    feature = "use feature:GPUs\nMACHINE_RESOURCE_INVENTORY_GPUs = $(LOCAL_DIR)/list-gpus"
    own_gpu_slot = f"{feature}\nSLOT_TYPE_1 = cpus=1, GPUs=2\nNUM_SLOTS_TYPE_1 = 1"
    both = ["GPU-00000001", "GPU-00000002"]
    cases = [
        (LayoutPolicy("keep"), feature, both),
        (LayoutPolicy("keep", hide_gpus=True), feature, []),
        (LayoutPolicy("keep", hide_gpus=True), own_gpu_slot, []),
        (LayoutPolicy("partitionable"), own_gpu_slot, []),
        (LayoutPolicy("static", resource_slots="ioslot"), feature, []),
        (LayoutPolicy("suspendable", resource_slots="gpus,0"), feature, []),
        (LayoutPolicy("static", resource_slots="GPUs"), feature, both),
        (LayoutPolicy("partitionable", resource_slots="GPUs,1,type=main"), feature, both[:1]),
    ]
    for number, (layout, config, _) in enumerate(cases):
        start(pool, f"gpu{number}", layout, node, config)
    for number, (layout, _, devices) in enumerate(cases):
        ads = slots_of(pool, f"gpu{number}")
        assigned = " ".join(ad.get("AssignedGPUs", "") for ad in ads).replace(",", " ").split()
        assert sorted(assigned) == devices, layout
        assert sum(ad["GPUs"] for ad in ads) == ads[0]["TotalGPUs"] == len(devices), layout
        pool.kill_host(f"gpu{number}")


def test_a_stated_number_of_discovered_gpus_keeps_their_ids_and_properties(shared_pool):
    pool = shared_pool
    four_gpus = "GPU_DISCOVERY_EXTRA = -simulate:1,4"
    start(pool, "all", LayoutPolicy(), NodeSize(2, 4000), four_gpus)
    layout = LayoutPolicy("partitionable", resource_slots="GPUs,2,type=main")
    start(pool, "two", layout, NodeSize(2, 4000), four_gpus)
    (untouched,), (ours,) = slots_of(pool, "all"), slots_of(pool, "two")
    assert (untouched["GPUs"], ours["GPUs"]) == (4, 2)
    assert ours["GPUs_DeviceName"] == untouched["GPUs_DeviceName"]

    job = pool.submit("alice", on(pool, "two", "request_gpus = 1\nrequire_gpus = GlobalMemoryMb > 0"))
    pool.wait_until_running(job)
    (device,) = [ad["AssignedGPUs"] for ad in pool.slots("two") if ad["SlotType"] == "Dynamic"]
    assert device in untouched["AssignedGPUs"].split(",")
    pool.remove()


def test_a_node_that_falls_short_of_the_layout_still_starts(shared_pool):
    def layout(spec, kind="partitionable", **fields):
        return LayoutPolicy(kind, resource_slots=spec, **fields)

    small, one_gpu, reserve = NodeSize(2, 3000), NodeSize(2, 3000, gpus=1), "RESERVED_MEMORY = 1000"
    cases = [
        (layout("io,2,4000,static", reserved_cpus=4), small, "", [(1, 3000, 0)]),
        (layout("io,2,2000,static", "suspendable"), small, reserve, [(1, 500, 0)] * 4),
        (layout("io,1,2000", memory_mb=2500), small, reserve, [(2, 500, 0), (1, 2000, 0)]),
        (layout("GPUs,4,type=main"), one_gpu, "", [(2, 3000, 1)]),
        (layout("GPUs,2,200,static"), one_gpu, "", [(2, 2800, 0), (1, 100, 1), (1, 100, 0)]),
        (layout("GPUs,2,200,partitionable"), small, "", [(2, 2800, 0), (2, 200, 0)]),
        (layout("io,3,type=main", "static"), small, "", [(1, 1500, 0)] * 2),
    ]
    for number, (policy, node, config, _) in enumerate(cases):
        start(shared_pool, f"short{number}", policy, node, config)
    for number, (policy, _, _, expected) in enumerate(cases):
        ads = slots_of(shared_pool, f"short{number}")
        assert [(ad["Cpus"], ad["Memory"], ad["GPUs"]) for ad in ads] == expected, policy
        shared_pool.kill_host(f"short{number}")


def test_memory_as_a_percentage_follows_each_nodes_own(shared_pool):
    shares = "io,3,25%,static;Probe,2,10%,staticextra;net,2,7%;fixed,1,100"
    layouts = [LayoutPolicy("partitionable", resource_slots=shares), LayoutPolicy("suspendable", resource_slots=shares)]
    cases = [(layout, NodeSize(2, memory, 20000, 0), "") for layout in layouts for memory in (2501, 16001)]
    cases.append((LayoutPolicy("static", memory_mb=7777, resource_slots=shares), NodeSize(2, 16001, 20000, 0), ""))
    assert len(list(each_as_planned(shared_pool, "share", cases))) == 5
    assert [slot.memory_mb for slot in plan(layouts[0], NodeSize(2, 1200))] == [716, 100, 100, 100, 60, 60, 84, 100]
