"""The sample pool's machines. All of them are made up."""

import random
from dataclasses import dataclass

from poolpolicy.core.condor.classads.literals import quote

Ad = dict[str, str]

HOUR = 3600
GIB = 1024 * 1024
DOMAIN = "sample.example"
SCHEDDS = (f"submit1.{DOMAIN}", f"submit2.{DOMAIN}")
PRODUCTION = ("simprod", "recoprod")
ANALYSTS = tuple(f"analysis{number:02d}" for number in range(1, 13))

_WITHIN_LIMITS = (
    "(MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory && "
    "MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk && (TARGET.RequestGPUs =?= undefined || "
    "MY.GPUs >= TARGET.RequestGPUs))"
)
# Hand-written policy from before the site was adopted.
_OLD_LINE = 'TARGET.Owner =!= "oldprod"'
_PILOT_START = (
    "(time() < GLIDEIN_ToRetire) && "
    "(isUndefined(TARGET.DESIRED_Sites) || stringListMember(GLIDEIN_Site,TARGET.DESIRED_Sites))"
)


@dataclass(frozen=True)
class SampleSite:
    name: str
    nodes: int
    cpus: int
    memory_mb: int
    gpus: int = 0
    pilot_hours: int = 0
    users: tuple[str, ...] = PRODUCTION + ANALYSTS
    job_memory: tuple[int, ...] = (2048, 2048, 2048, 3072, 4096)
    start: str = "true"
    rank: str = "0.0"

    @property
    def domain(self) -> str:
        return f"{self.name.lower().replace(' ', '-')}.{DOMAIN}"


SITES = (
    SampleSite("Campus", nodes=40, cpus=16, memory_mb=49152),
    SampleSite("Summit Ridge", nodes=16, cpus=32, memory_mb=262144, users=PRODUCTION, start=_OLD_LINE),
    SampleSite("Harbour GPU", nodes=14, cpus=8, memory_mb=65536, gpus=4),
    SampleSite("Lakeside", nodes=70, cpus=8, memory_mb=16000, pilot_hours=24, job_memory=(2048, 4096, 5120)),
    SampleSite("Northfield", nodes=60, cpus=8, memory_mb=32768, pilot_hours=48, rank="TARGET.RequestMemory"),
    SampleSite("Riverbend", nodes=45, cpus=16, memory_mb=40000, pilot_hours=12),
    SampleSite("Old Mill", nodes=30, cpus=4, memory_mb=12000, pilot_hours=24, start='TARGET.ProjectName == "reco"'),
)
AWAY_SITES = (SampleSite("Highland", nodes=3, cpus=64, memory_mb=131072 - 4096, pilot_hours=48),)


def sample_slots(now: int, sites: tuple[SampleSite, ...]) -> list[Ad]:
    ads = []
    for site in sites:
        for number in range(1, site.nodes + 1):
            # Each node changes its jobs every few hours, at its own moment.
            era = (now + number * 977) // (3 * HOUR)
            ads += _node(random.Random(f"{site.name} {number} {era}"), site, number, now)
    return ads


def claim(rng: random.Random, user: str, now: int) -> Ad:
    job_id, since = f"{rng.randint(1000, 3999)}.{rng.randint(0, 499)}", str(now - rng.randint(60, 5 * HOUR))
    return {
        "State": '"Claimed"',
        "Activity": '"Busy"',
        "RemoteUser": quote(f"{user}@{DOMAIN}"),
        "JobId": quote(job_id),
        "GlobalJobId": quote(f"{rng.choice(SCHEDDS)}#{job_id}#{since}"),
        "JobStart": since,
        "EnteredCurrentState": since,
        "EnteredCurrentActivity": since,
    }


def machine(site: SampleSite, number: int, now: int) -> Ad:
    return {
        "MyType": '"Machine"',
        "Machine": quote(f"wn{number:03d}.{site.domain}"),
        # An address that is set aside for documentation. The demo asks no daemon anything.
        "MyAddress": '"<192.0.2.1:9618>"',
        "Arch": '"X86_64"',
        "OpSys": '"LINUX"',
        "HasSingularity": "true",
        "HasFileTransfer": "true",
        "State": '"Unclaimed"',
        "Activity": '"Idle"',
        "SlotID": "1",
        "DaemonStartTime": str(now - now % (7 * 24 * HOUR)),
        "MyCurrentTime": str(now),
        "LastHeardFrom": str(now),
        "Start": site.start,
        "Rank": site.rank,
        "WithinResourceLimits": _WITHIN_LIMITS,
        "Requirements": "START && (WithinResourceLimits)",
    } | resources((site.cpus, site.memory_mb, site.cpus * 20 * GIB, site.gpus), "Total")


def resources(amounts: tuple[int, ...], *prefixes: str) -> Ad:
    names = ("Cpus", "Memory", "Disk", "GPUs")
    return {prefix + name: str(amount) for prefix in prefixes for name, amount in zip(names, amounts, strict=True)}


def _node(rng: random.Random, site: SampleSite, number: int, now: int) -> list[Ad]:
    base = machine(site, number, now)
    startd, retiring = f"wn{number:03d}.{site.domain}", False
    if site.pilot_hours:
        life = site.pilot_hours * HOUR
        born = now - (now + number * 7919) % life
        startd, retiring = f"glidein_{number}_{born % 9973}@{startd}", now > born + life * 5 // 6
        base |= {
            "GLIDEIN_Site": quote(site.name),
            "DaemonStartTime": str(born),
            "GLIDEIN_ToRetire": str(born + life * 5 // 6),
            "GLIDEIN_ToDie": str(born + life),
            "Start": _PILOT_START + ("" if site.start == "true" else f" && ({site.start})"),
        }
    # One node of Campus is a black hole.
    is_sick = (site.name, number) == ("Campus", 17)
    base["RecentJobStarts"] = "412" if is_sick else "2"
    left: tuple[int, ...]
    whole = left = (site.cpus, site.memory_mb, site.cpus * 20 * GIB, site.gpus)
    children: list[Ad] = []
    while not is_sick and rng.random() < (0.7 if retiring else 0.985):
        job = (rng.choice((1, 1, 1, 1, 1, 1, 2)), rng.choice(site.job_memory), 4 * GIB, min(site.gpus, 1))
        if any(need > free for need, free in zip(job, left, strict=True)):
            break
        left = tuple(free - need for need, free in zip(job, left, strict=True))
        name = {"Name": quote(f"slot1_{len(children) + 1}@{startd}"), "SlotType": '"Dynamic"', "DynamicSlot": "true"}
        children.append(base | name | resources(job, "", "TotalSlot") | claim(rng, rng.choice(site.users), now))
    name = {"Name": quote(f"slot1@{startd}"), "SlotType": '"Partitionable"', "PartitionableSlot": "true"}
    return [base | name | resources(left, "") | resources(whole, "TotalSlot"), *children]
