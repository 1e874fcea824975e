"""Small ads, written as the daemons advertise them."""

from poolpolicy.core.condor.ads.table import AdTable
from sites.nodes.slots import Slots
from tests.jobs.analysed import analyse

NOW = 1_800_000_000
GIB = 1024 * 1024
WITHIN_LIMITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory && "
    "TARGET.RequestDisk <= MY.Disk && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs)"
)


def slot(machine, cpus=8, memory=16000, site="A", **attributes):
    amounts = {"Cpus": cpus, "Memory": memory, "Disk": 100 * GIB, "GPUs": 0}
    ad = {
        "MyType": '"Machine"',
        "Name": f'"slot1@{machine}"',
        "Machine": f'"{machine}"',
        "GLIDEIN_Site": f'"{site}"',
        "State": '"Unclaimed"',
        "Activity": '"Idle"',
        "SlotID": 1,
        "PartitionableSlot": "true",
        "Start": "true",
        "WithinResourceLimits": WITHIN_LIMITS,
        "Requirements": "START && (WithinResourceLimits)",
        **{f"{prefix}{name}": amount for name, amount in amounts.items() for prefix in ("", "TotalSlot", "Total")},
    }
    return {name: str(value) for name, value in (ad | attributes).items()}


def pilot(machine, left, age=3600, now=NOW, **attributes):
    life = {"GLIDEIN_ToDie": now + left, "GLIDEIN_ToRetire": now + left - 600, "DaemonStartTime": now - age}
    return slot(machine, **life | {"Start": "time() < GLIDEIN_ToRetire"} | attributes)


def jobs(count=1, memory=1000, owner="alice", cluster=1, **attributes):
    ad = {
        "MyType": '"Job"',
        "ClusterId": cluster,
        "QDate": cluster,
        "JobStatus": 1,
        "JobUniverse": 5,
        "PoolPolicySchedd": '"submit"',
        "Owner": f'"{owner}"',
        "User": f'"{owner}@lab"',
        "RequestCpus": 1,
        "RequestMemory": memory,
        "RequestDisk": GIB,
        "Requirements": "TARGET.Disk >= RequestDisk && TARGET.Memory >= RequestMemory",
    }
    return [{name: str(value) for name, value in (ad | {"ProcId": n} | attributes).items()} for n in range(count)]


def analysed(slots, queue):
    return analyse(Slots(AdTable.from_ads(slots)), AdTable.from_ads(queue), NOW)


def stranded(analysis):
    return {cause: cores for cause, cores in analysis.capacity().stranded.items() if cores}
