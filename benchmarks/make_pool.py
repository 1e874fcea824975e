"""Write a synthetic glidein pool as `condor_status -long` and `condor_q -long` dumps.

    python -m benchmarks.make_pool --slots 20000 --jobs 32000 --seed 1 --now 1800000000 --out DIR

The same arguments give the same bytes. `--slots` counts slot ads (partitionable, dynamic and
static); every job is idle. START reads the clock, so pin the evaluator's clock to `--now`.
Attribute names, Requirements and WithinResourceLimits follow what HTCondor 23.9.6 publishes, or
with `--condor 25` what 25.14.1 does. No slot has a catalog, so both give the same answers.
The distributions are invented; they are not fitted to a production pool.
"""

from __future__ import annotations

import argparse
import itertools
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

HOUR = 3600
KIB_PER_GIB = 1024 * 1024
USERS = [f"user{n:03d}" for n in range(100)]
PROJECTS = ["dune", "nova", "icarus", "mu2e", "minerva"]
BUILD = {
    "CondorVersion": "$CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 $",
    "CondorPlatform": "$CondorPlatform: X86_64-AlmaLinux_9 $",
}
SLOT_FEATURES = [
    "HasFileTransfer",
    "HasIOProxy",
    "HasJobDeferral",
    "HasJobTransferPlugins",
    "HasMPI",
    "HasPerFileEncryption",
    "HasReconnect",
    "HasSelfCheckpointTransfers",
    "HasTransferInputRemaps",
    "has_sse4_1",
    "has_sse4_2",
    "has_ssse3",
]
JOB_COUNTERS = [
    "CommittedSlotTime",
    "CommittedSuspensionTime",
    "CommittedTime",
    "CumulativeSlotTime",
    "CumulativeSuspensionTime",
    "CurrentHosts",
    "ExitStatus",
    "JobNotification",
    "JobSubmitMethod",
    "LastSuspensionTime",
    "NumCkpts",
    "NumJobCompletions",
    "NumRestarts",
    "NumSystemHolds",
    "TotalSuspensions",
]
WITHIN_LIMITS = (
    "(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && "
    "TARGET.RequestMemory <= MY.Memory && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk && "
    "(TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs))"
)
CATALOG_SPACE = (
    'ifthenelse(MappingMethod ?: "" != "Copy", ifthenelse(RequestedCatalogs is undefined || catalogs is undefined, 0, '
    "sum(evalInEachContext(member(CatalogID, RequestedCatalogIDs) ? CatalogSize : 0, catalogs))), 0)"
)
CLAUSES_OF_25 = {
    "TARGET.RequestDisk <= MY.Disk": f"(TARGET.RequestDisk - {CATALOG_SPACE}) <= MY.Disk",
    "(TARGET.Disk >= RequestDisk)": (
        '(versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk >= RequestDisk))'
    ),
}
LIFETIME_RULES = [
    "(TARGET.JOB_EXPECTED_MAX_LIFETIME < GLIDEIN_ToDie - time())",
    "(isUndefined(TARGET.JOB_EXPECTED_MAX_LIFETIME) || "
    "CurrentTime + TARGET.JOB_EXPECTED_MAX_LIFETIME < MY.GLIDEIN_ToDie)",
    "ifThenElse(JOB_EXPECTED_MAX_LIFETIME =!= undefined,JOB_EXPECTED_MAX_LIFETIME,28800) "
    "< (GLIDEIN_ToDie - CurrentTime)",
]


@dataclass(frozen=True)
class Expr:
    """ClassAd source text, written without quotes."""

    text: str


Ad = dict[str, bool | int | float | str | Expr]


@dataclass(frozen=True)
class Site:
    name: str
    cpus: int
    memory_per_cpu: int
    gpus: int
    partitionable: bool
    walltime: int
    os_version: int
    has_avx2: bool
    start: str


def make_site(rng: random.Random, number: int) -> Site:
    start = [
        "((GLIDEIN_ToRetire =?= undefined) || (CurrentTime < GLIDEIN_ToRetire))",
        rng.choice(LIFETIME_RULES),
        "(isUndefined(TARGET.DESIRED_Sites) || stringListMember(GLIDEIN_Site,TARGET.DESIRED_Sites))",
    ]
    if number % 10 == 3:
        start.append(f'stringListMember(TARGET.Owner,"{",".join(sorted(rng.sample(USERS, 12)))}")')
    if number % 10 == 6:
        start.append(f'(TARGET.ProjectName == "{rng.choice(PROJECTS)}")')
    gpus = rng.choice([1, 2, 4]) if number % 12 == 5 else 0
    if gpus:
        start.append("(TARGET.RequestGPUs > 0)")
    partitionable = number % 16 != 15
    return Site(
        name=f"{rng.choice(['US', 'UK', 'FR', 'NL', 'CZ', 'BR'])}_Site{number:02d}",
        cpus=rng.choice([4, 8, 8, 8, 16, 32]) if partitionable else 1,
        memory_per_cpu=rng.choice([2000, 2048, 2500, 4096]),
        gpus=gpus,
        partitionable=partitionable,
        walltime=rng.choice([12, 24, 48, 48, 72]) * HOUR,
        os_version=rng.choice([7, 8, 9, 9, 9]),
        has_avx2=rng.random() < 0.85,
        start=" && ".join(start),
    )


def resources(cpus: int, memory: int, disk: int, gpus: int, prefix: str = "") -> Ad:
    amounts = {"Cpus": cpus, "Memory": memory, "Disk": disk, "GPUs": gpus}
    return {prefix + name: amount for name, amount in amounts.items()}


def claim(rng: random.Random, started: int, now: int) -> Ad:
    user, since = f"{rng.choice(USERS)}@pool.example", rng.randint(started, now)
    return {
        "State": "Claimed",
        "Activity": "Busy",
        "RemoteUser": user,
        "RemoteOwner": user,
        "JobId": f"{rng.randint(1, 999)}.{rng.randint(0, 999)}",
        "JobStart": since,
        "EnteredCurrentState": since,
    }


def glidein(rng: random.Random, site: Site, number: int, now: int) -> list[Ad]:
    """One pilot: a static slot, or a partitionable slot followed by its dynamic children."""
    machine = f"wn{number:05d}.{site.name.lower().replace('_', '-')}.example"
    startd = f"glidein_{rng.randint(1000, 99999)}_{number}@{machine}"
    started = now - rng.randint(60, site.walltime - 600)
    cpus, gpus = site.cpus, site.gpus
    memory = cpus * site.memory_per_cpu - rng.randint(0, 200)
    disk = cpus * rng.randint(8 * KIB_PER_GIB, 40 * KIB_PER_GIB)
    base: Ad = {
        **BUILD,
        **dict.fromkeys(SLOT_FEATURES, True),
        **resources(cpus, memory, disk, gpus, "Total"),
        **resources(cpus, memory, disk, gpus, "TotalSlot"),
        "MyType": "Machine",
        "TargetType": "Job",
        "Name": f"slot1@{startd}",
        "Machine": machine,
        "MyAddress": f"<127.0.0.1:9?alias={machine}>",
        "StartdIpAddr": f"<127.0.0.1:9?alias={machine}>",
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "OpSysMajorVer": site.os_version,
        "OpSysAndVer": f"RedHat{site.os_version}",
        "has_avx2": site.has_avx2,
        "HasSingularity": rng.random() < 0.97,
        "FileSystemDomain": machine,
        "UidDomain": machine,
        "HasFileTransferPluginMethods": "https,dav,davs,http,data,ftp,file,s3,gs",
        "MachineResources": "Cpus Memory Disk Swap GPUs",
        "State": "Unclaimed",
        "Activity": "Idle",
        "DaemonStartTime": started,
        "EnteredCurrentState": started,
        "MyCurrentTime": now - rng.randint(0, 300),
        "LastHeardFrom": now,
        "KFlops": rng.randint(900_000, 2_400_000),
        "LoadAvg": round(rng.random(), 2),
        "SlotID": 1,
        "SlotWeight": Expr("Cpus"),
        "Rank": 0.0,
        "CurrentRank": 0.0,
        "MaxJobRetirementTime": site.walltime // 6,
        "IS_GLIDEIN": True,
        "GLIDEIN_Site": site.name,
        "GLIDEIN_Entry_Name": f"{site.name}_ce{rng.randint(1, 3)}",
        "GLIDEIN_Max_Walltime": site.walltime,
        "GLIDEIN_ToRetire": started + site.walltime * 5 // 6,
        "GLIDEIN_ToDie": started + site.walltime,
        "Start": Expr(site.start),
        "WithinResourceLimits": Expr(WITHIN_LIMITS),
        "Requirements": Expr("START && (WithinResourceLimits)"),
    }
    if rng.random() < 0.95:  # Absent, not false, when the probe failed.
        base["HAS_CVMFS_dune_opensciencegrid_org"] = True
    capability = rng.choice([6.0, 7.5, 8.0])
    devices = [f"GPUs_GPU_{number:05d}{n}" for n in range(gpus)]
    for device in devices:
        base[device] = Expr(f'[ Id = "{device[5:]}"; Capability = {capability} ]')

    def available(names: list[str]) -> Ad:
        return {"AvailableGPUs": Expr("{ " + ",".join(names) + " }")} if site.gpus else {}

    if not site.partitionable:
        busy = claim(rng, started, now) if rng.random() < 0.8 else {}
        return [base | resources(cpus, memory, disk, gpus) | {"SlotType": "Static"} | busy]

    children: list[Ad] = []
    while rng.random() < 0.9:
        used_cpus = rng.choice([1, 1, 1, 1, 2, 4])
        used_memory = rng.choice([2048, 2048, 4096, 4096, 5120, 6016])
        used_disk = 1024 * rng.randint(1000, 12000)
        used_gpus = min(gpus, 1)
        if used_cpus > cpus or used_memory > memory or used_disk > disk:
            break
        cpus, memory, disk = cpus - used_cpus, memory - used_memory, disk - used_disk
        gpus -= used_gpus
        children.append(
            base
            | resources(used_cpus, used_memory, used_disk, used_gpus)
            | resources(used_cpus, used_memory, used_disk, used_gpus, "TotalSlot")
            | available(devices[gpus : gpus + used_gpus])
            | claim(rng, started, now)
            | {"Name": f"slot1_{len(children) + 1}@{startd}", "SlotType": "Dynamic", "DynamicSlot": True}
        )
    parent = base | resources(cpus, memory, disk, gpus) | available(devices[:gpus])
    parent |= {"SlotType": "Partitionable", "PartitionableSlot": True, "NumDynamicSlots": len(children)}
    for name in ("Cpus", "Memory", "Disk", "GPUs"):
        parent[f"Child{name}"] = Expr("{ " + ",".join(str(child[name]) for child in children) + " }")
    return [parent, *children]


def make_slots(rng: random.Random, sites: list[Site], count: int, now: int) -> list[Ad]:
    """Exactly `count` ads in whole glideins: each site once, then a long-tailed mix."""
    weights = [1 / (rank + 4) for rank in range(len(sites))]
    slots: list[Ad] = []
    number = 0
    while len(slots) < count:
        site = sites[number] if number < len(sites) else rng.choices(sites, weights)[0]
        ads = glidein(rng, site, number, now)
        if len(slots) + len(ads) <= count:
            slots += ads
        number += 1
    return slots


def make_request(rng: random.Random, sites: list[Site], machines: list[str]) -> Ad:
    """The matchmaking attributes that the jobs of one cluster share."""
    ad: Ad = {
        "RequestCpus": rng.choices([1, 2, 4, 8, 64], [75, 10, 8, 6, 1])[0],
        "RequestMemory": rng.choice([1000, 2000, 2500, 4000, 4096, 5000, 6000, 6000, 8000, 16000]),
        "RequestDisk": rng.choice([1, 5, 10, 20, 35, 100]) * KIB_PER_GIB,
    }
    if rng.random() < 0.01:  # Kilobytes typed where megabytes were meant.
        ad["RequestMemory"] = 4_000_000
    if rng.random() < 0.15:
        ad["RequestMemory"] = Expr(f"ifthenelse(MemoryUsage =!= undefined,MemoryUsage * 3 / 2,{ad['RequestMemory']})")
    if rng.random() < 0.9:
        ad["JOB_EXPECTED_MAX_LIFETIME"] = rng.choice([1, 3, 8, 8, 12, 23, 23, 47, 96]) * HOUR
    if rng.random() < 0.4:
        ad["DESIRED_Sites"] = ",".join(site.name for site in rng.sample(sites, rng.choice([1, 3, 10, 25])))
    own = [
        clause
        for chance, clause in [
            (0.5, "(TARGET.HasSingularity =?= true)"),
            (0.3, "TARGET.HAS_CVMFS_dune_opensciencegrid_org"),
            (0.2, f"(OpSysMajorVer == {rng.choice([7, 8, 9])})"),
            (0.1, "(TARGET.has_avx2 || TARGET.KFlops > 2000000)"),
            (0.1, f'(TARGET.GLIDEIN_Site =!= "{rng.choice(sites).name}")'),
            (0.01, f'(TARGET.Machine == "{rng.choice(machines)}")'),
            (0.03, f'(Machine != "{rng.choice(machines)}" && Machine != "{rng.choice(machines)}")'),
            (0.01, f'regexp("^wn0+{rng.randint(1, 9)}",TARGET.Machine)'),
            (0.005, "(TARGET.HasSingularty == true)"),  # A user's typo.
        ]
        if rng.random() < chance
    ]
    clauses = [f"({' && '.join(own)})"] if own else []
    clauses += [
        '(TARGET.Arch == "X86_64")',
        '(TARGET.OpSys == "LINUX")',
        "(TARGET.Disk >= RequestDisk)",
        "(TARGET.Memory >= RequestMemory)",
    ]
    if ad["RequestCpus"] != 1:
        clauses.append("(TARGET.Cpus >= RequestCpus)")
    if rng.random() < 0.04:
        ad["RequestGPUs"] = 1
        ad["RequireGPUs"] = Expr(f"Capability >= {rng.choice([6.0, 7.5, 9.0])}")
        clauses.append("(countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs)")
    clauses.append("((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))")
    ad["Requirements"] = Expr(" && ".join(clauses))
    return ad


def make_jobs(rng: random.Random, sites: list[Site], machines: list[str], now: int) -> Iterator[Ad]:
    """An endless queue of clusters; a few jobs have run before and so carry MemoryUsage."""
    weights = [1 / (rank + 5) for rank in range(len(USERS))]
    for cluster in itertools.count(1000):
        user = rng.choices(range(len(USERS)), weights)[0]
        owner, queued = USERS[user], now - rng.randint(60, 72 * HOUR)
        size = rng.choices([1, 5, 20, 100, 500], [40, 30, 22, 7, 1])[0]
        shared: Ad = {
            **BUILD,
            **dict.fromkeys(JOB_COUNTERS, 0),
            **make_request(rng, sites, machines),
            "MyType": "Job",
            "TargetType": "Machine",
            "ClusterId": cluster,
            "Owner": owner,
            "User": f"{owner}@pool.example",
            "JobStatus": 1,
            "JobUniverse": 5,
            "JobPrio": 0,
            "Rank": 0.0,
            "QDate": queued,
            "EnteredCurrentStatus": queued,
            "ServerTime": now,
            "Cmd": f"/home/{owner}/run.sh",
            "Iwd": f"/home/{owner}",
            "In": "/dev/null",
            "Environment": "",
            "FileSystemDomain": "submit.pool.example",
            "DiskUsage": rng.randint(10, 50000),
            "ImageSize": 45,
            "ExecutableSize": 45,
            "MinHosts": 1,
            "MaxHosts": 1,
            "NumJobStarts": 0,
            "JobLeaseDuration": 2400,
            "LeaveJobInQueue": False,
            "ExitBySignal": False,
            "RemoteUserCpu": 0.0,
            "RemoteSysCpu": 0.0,
            "RemoteWallClockTime": 0.0,
            "ShouldTransferFiles": "IF_NEEDED",
            "WhenToTransferOutput": "ON_EXIT",
            "TotalSubmitProcs": size,
        }
        if user % 11:
            shared["ProjectName"] = PROJECTS[user % len(PROJECTS)]
        for proc in range(size):
            job: Ad = shared | {
                "ProcId": proc,
                "GlobalJobId": f"submit.pool.example#{cluster}.{proc}#{queued}",
                "Args": f"--part {proc}",
                "Out": f"out.{cluster}.{proc}",
                "Err": f"err.{cluster}.{proc}",
            }
            if isinstance(job["RequestMemory"], Expr) and rng.random() < 0.1:
                job["NumJobStarts"] = 1
                job["ResidentSetSize"] = rng.randint(500_000, 6_000_000)
                job["MemoryUsage"] = Expr("((ResidentSetSize + 1023) / 1024)")
            yield job


def render(value: bool | float | str | Expr) -> str:
    if isinstance(value, Expr):
        return value.text
    if isinstance(value, bool):
        return "true" if value else "false"
    return f'"{value}"' if isinstance(value, str) else str(value)


def write_ads(path: Path, ads: Iterable[Ad]) -> None:
    with path.open("w", encoding="ascii", newline="\n") as file:
        for ad in ads:
            file.writelines(f"{name} = {render(ad[name])}\n" for name in sorted(ad, key=str.lower))
            file.write("\n")


def as_condor_25(ad: Ad) -> Ad:
    changed: Ad = {"CondorVersion": "$CondorVersion: 25.14.1 2026-10-16 BuildID: 0 $"}
    for name, value in ad.items():
        for old, new in CLAUSES_OF_25.items():
            if isinstance(value, Expr) and old in value.text:
                changed[name] = Expr(value.text.replace(old, new))
    return ad | changed


def make_distinct(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Gives each job a RequestMemory and a RequestDisk that no other job has."""
    for number, job in enumerate(jobs):
        yield job | {"RequestMemory": 500 + number, "RequestDisk": KIB_PER_GIB + 997 * number}


def make_pool(*, slots: int, jobs: int, seed: int, now: int) -> tuple[list[Ad], Iterator[Ad]]:
    rng = random.Random(seed)
    sites = [make_site(rng, number) for number in range(50)]
    slot_ads = make_slots(rng, sites, slots, now)
    machines = sorted({str(slot["Machine"]) for slot in slot_ads})
    return slot_ads, itertools.islice(make_jobs(rng, sites, machines, now), jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a synthetic glidein pool.")
    parser.add_argument("--slots", type=int, default=2000, help="slot ads of all types")
    parser.add_argument("--jobs", type=int, default=3000, help="idle jobs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--now", type=int, default=int(time.time()), help="epoch seconds of the snapshot")
    parser.add_argument("--distinct", action="store_true", help="no two jobs ask for the same memory or disk")
    parser.add_argument("--condor", type=int, choices=(23, 25), default=23, help="whose default clauses the ads have")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()
    if args.slots < 1 or args.jobs < 0:
        parser.error("--slots must be at least 1 and --jobs at least 0")

    slots, jobs = make_pool(slots=args.slots, jobs=args.jobs, seed=args.seed, now=args.now)
    args.out.mkdir(parents=True, exist_ok=True)
    for name, ads in (("slots", slots), ("jobs", make_distinct(jobs) if args.distinct else jobs)):
        write_ads(args.out / f"{name}.ads", map(as_condor_25, ads) if args.condor == 25 else ads)


if __name__ == "__main__":
    main()
