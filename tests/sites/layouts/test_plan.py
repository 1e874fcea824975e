"""Slot arithmetic, and what it refuses."""

import pytest

from sites.layouts.plan import NodeSize, check_layout, plan
from sites.layouts.resources import LayoutError
from sites.policy.site import LayoutPolicy
from sites.policy.who import NOBODY, Who
from sites.render.node_file import checked_macros, render_site
from tests.checked import check_config
from tests.sites.layouts.nodes import site


def layout(spec="", kind="partitionable", **fields):
    return LayoutPolicy(kind, resource_slots=spec, **fields)


def test_pairs_are_mirrored_and_share_the_memory_that_resource_slots_leave():
    slots = plan(layout("io,1,1000", "suspendable", reserved_cpus=1), NodeSize(3, 9000))
    assert [(slot.role, slot.partner, slot.memory_mb) for slot in slots] == [
        ("low", 4, 2000),
        ("low", 3, 2000),
        ("high", 2, 2000),
        ("high", 1, 2000),
        ("resource", None, 1000),
    ]


def test_a_stated_size_wins_over_the_nodes():
    (slot,) = plan(layout("io,2,type=extra", cpus=8, memory_mb=16000, disk_mb=500), NodeSize(2, 4000, 100))
    assert (slot.cpus, slot.memory_mb, slot.disk_mb, slot.resources) == (10, 16000, 500, (("io", 2),))


@pytest.mark.parametrize(
    ("policy", "field", "cause"),
    [
        (layout("io", "keep"), "resource_slots", "leaves slots as the node has them"),
        (layout(cpus=4, reserved_cpus=4), "reserved_cpus", "Reserving 4 of 4 cores leaves none"),
        (layout(cpus=0), "cpus", "Give 1 to 4,096"),
        (layout("a,1,3000;b,1,1000", memory_mb=4000), "resource_slots", "3,000 MB (a) + 1,000 MB (b) = 4,000 MB"),
        (layout("", "static", cpus=8, memory_mb=4), "memory_mb", "8 slots cannot share the stated 4 MB"),
        (layout("io,disk=1GB"), "disk_mb", "State the node's disk size"),
        (layout("io,disk=2GB", disk_mb=1000), "resource_slots", "2,048 MB of the stated 1,000 MB"),
        (layout("a,disk=50%;b,disk=1/2"), "resource_slots", "100% of the disk"),
        (layout("GPUs,3,type=main", "static", cpus=8), "resource_slots", "8 static slots cannot share 3 GPUs"),
        (layout("io,2,type=extra", "static"), "resource_slots", "Use the partitionable layout"),
    ],
)
def test_a_layout_that_no_node_could_run_is_refused_with_the_arithmetic(policy, field, cause):
    with pytest.raises(LayoutError) as refusal:
        check_layout(policy)
    assert cause in str(refusal.value)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (layout("io,2,5000", memory_mb=16000), "5,000 MB (io) of the node's 4,000 MB"),
        (layout("io,disk=2GB", disk_mb=9000), "2,048 MB of the node's 1,000 MB of disk"),
        (layout("GPUs,2,type=main"), "asks for 2 GPUs, and the node has 1"),
        (layout(reserved_cpus=2), "Reserving 2 of 2 cores"),
        (layout("io,3,type=main", "suspendable"), "2 pairs cannot share 3 io"),
    ],
)
def test_a_layout_is_refused_for_a_node_that_falls_short(policy, cause):
    check_layout(policy)
    with pytest.raises(LayoutError) as refusal:
        plan(policy, NodeSize(2, 4000, 1000, 1))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "policy",
    [
        layout("", "keep", hide_gpus=True),
        layout("io,2,disk=1GB;monitor;GPUs,3,,main", cpus=8, memory_mb=16000, disk_mb=9000),
        layout("GPUs", "static", reserved_cpus=1),
        layout("io,2,200,staticextra", "suspendable", high_priority_users=NOBODY, never_suspend=Who.of("a@b")),
    ],
)
def test_rendered_files_pass_the_check_before_publishing(policy):
    earlier = [site(layout("tape", "suspendable"))]
    check_config(render_site(site(policy), 2, earlier), expressions=checked_macros(site(policy), earlier))
