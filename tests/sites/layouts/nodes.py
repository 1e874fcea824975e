"""Start nodes under a layout, and compare their slots with the plan."""

import pytest

from sites.layouts.plan import plan, slot_attributes
from sites.policy import stamps
from sites.policy.site import SitePolicy
from sites.render.node_file import render_site
from tests.bench.waiting import wait_for

REAL_SPECS = [
    *(f"GPUs,{number},type=main" for number in (1, 2, 3, 4, 8)),
    "GPUs,type=main",
    "GPUs,1,type=static",
    "Opslots,,,static",
    "ioslots,4,12000,staticextra",
    "ioslot",
    "ioslot,2,200,static",
    "ioslot,2,200,staticextra",
    "ioslot,2,disk=1GB;monitor;GPUs,3,,main",
]


def site(layout, **fields):
    return SitePolicy("k1", "Lake Side", layout=layout, **fields)


def hardware(node):
    """Config that makes a node detect this size."""
    lines = [f"DETECTED_CPUS_LIMIT = {node.cpus}", f"DETECTED_MEMORY = {node.memory_mb}"]
    lines += ["NUM_CPUS = $(DETECTED_CPUS_LIMIT)", "MEMORY ="]
    return "\n".join(lines + ([f"DISK = {node.disk_mb * 1024}"] if node.disk_mb else []))


def start(pool, name, layout, node, config="", **fields):
    text = render_site(site(layout, **fields), 1)
    pool.add_node(name, text, f"{hardware(node)}\n{config}", gpus=node.gpus or 0, wait=False)


def slots_of(pool, name, *, started_after=0):
    """The node's slots in order, dynamic ones apart, once all have reached the collector."""

    def complete():
        assert not [line for line in startd_log(pool, name).splitlines() if 'ERROR "' in line], name
        ads = [ad for ad in pool.slots(name) if ad["DaemonStartTime"] > started_after]
        return ads if ads and len(ads) == ads[0]["TotalSlots"] else None

    ads = wait_for(complete, f"every slot of {name}", seconds=120)
    return sorted((ad for ad in ads if ad["SlotType"] != "Dynamic"), key=lambda ad: ad["SlotID"])


def startd_log(pool, name):
    try:
        return pool.log(name, "StartLog")
    except FileNotFoundError:
        return ""


def evaluated(pool, name, *expressions):
    """For each slot id, the values of the expressions as condor_status prints them."""
    constraint = f'Machine == "{pool.machine(name)}" && SlotType != "Dynamic"'
    lines = pool.run("condor_status", "-constraint", constraint, "-af:tV", "SlotID", *expressions).stdout
    return {int(line.split("\t")[0]): tuple(line.split("\t")[1:]) for line in lines.splitlines()}


def assert_as_planned(pool, name, layout, node, **options):
    ads, planned = slots_of(pool, name, **options), plan(layout, node)
    assert len(ads) == len(planned), layout
    expected = {slot.slot_id: slot_attributes(layout, slot) for slot in planned}
    names = sorted({key for attributes in expected.values() for key in attributes})
    advertised = {key: dict(zip(names, row, strict=True)) for key, row in evaluated(pool, name, *names).items()}
    for slot_id, attributes in expected.items():
        for key, text in attributes.items():
            value, where = advertised[slot_id][key], (layout, slot_id, key)
            if key.endswith("Disk"):
                assert float(value) == pytest.approx(int(text), abs=1025), where
            elif key == "MachineResources":
                assert set(text.strip('"').lower().split()) <= set(value.strip('"').lower().split()), where
            elif key != "WithinResourceLimits":
                assert value.removesuffix(".0") == text, where
    return ads


def publish(pool, name, policy, revision, earlier=()):
    pool.write_policy(name, render_site(policy, revision, earlier))
    pool.reconfig(name)
    wait_for(lambda: {ad.get(stamps.REVISION) for ad in pool.slots(name)} == {revision}, f"revision {revision}")


def restart(pool, name):
    """Returns the time at which the old startd began."""
    began = pool.slots(name)[0]["DaemonStartTime"]
    pool.run("condor_restart", "-fast", "-daemon", "startd", host=name)
    return began


def on(pool, name, lines=""):
    return f'requirements = Machine == "{pool.machine(name)}"\n{lines}'


def slot_id_of(pool, job_id):
    return int(pool.job(job_id)["RemoteHost"].partition("@")[0].removeprefix("slot").partition("_")[0])
