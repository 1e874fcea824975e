"""The sample pool's jobs. All of them are made up."""

from poolpolicy.core.condor.classads.literals import quote, string_of
from poolpolicy.core.condor.daemons.client import SCHEDD_COLUMN
from poolpolicy.demo.slots import DOMAIN, GIB, HOUR, PRODUCTION, SCHEDDS, Ad

_USUAL = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) && '
    "(TARGET.Memory >= RequestMemory) && (TARGET.HasFileTransfer)"
)

# The owner, how many jobs, and how they differ from a plain one.
_WAITING: tuple[tuple[str, int, Ad], ...] = (
    ("simprod", 900, {"RequestMemory": "6000", "MaxRuntime": str(20 * HOUR), "RequestCpus": "2"}),
    ("recoprod", 60, {"RequestMemory": "98304", "RequestCpus": "16"}),
    ("analysis01", 640, {"RequestMemory": "5000", "MaxRuntime": str(8 * HOUR)}),
    ("analysis02", 420, {"RequestMemory": "4096", "DESIRED_Sites": '"Lakeside,Riverbend"'}),
    ("analysis03", 120, {"RequestGPUs": "1", "RequestMemory": "8192", "MaxRuntime": str(72 * HOUR)}),
    ("analysis04", 35, {"RequestMemory": "131072"}),
    ("analysis05", 200, {"Requirements": f"(TARGET.HasSingularty) && {_USUAL}"}),
    ("analysis06", 12, {"RequestMemory": "4000000"}),
    (
        "analysis07",
        25,
        {
            "JobStatus": "5",
            "HoldReasonCode": "13",
            "HoldReason": '"Transfer input files failure: no such file run7.cfg"',
        },
    ),
    ("analysis08", 150, {"RequestCpus": "8", "RequestMemory": "24576", "MaxRuntime": str(240 * HOUR)}),
    ("analysis10", 8, {"RequestCpus": "48", "RequestMemory": "40960", "MaxRuntime": str(12 * HOUR)}),
    ("analysis09", 1, {"JobUniverse": "7"}),
    ("analysis11", 80, {"AccountingGroup": '"group_teaching.analysis11"', "RequestMemory": "1024"}),
    ("analysis12", 3, {"NumJobStarts": "14", "ExitCode": "127", "OnExitRemove": "ExitCode == 0"}),
)


def sample_jobs(slots: list[Ad], now: int) -> list[Ad]:
    running = [_running(slot) for slot in slots if "JobId" in slot]
    waiting = [
        _job(owner, SCHEDDS[number % 2], f"{5000 + number}.{proc}", now - (len(_WAITING) - number) * HOUR) | differences
        for number, (owner, count, differences) in enumerate(_WAITING)
        for proc in range(count)
    ]
    return running + waiting


def _job(owner: str, schedd: str, job_id: str, queued: int) -> Ad:
    cluster, proc = job_id.split(".")
    production = {"IsProduction": "true", "ProjectName": quote(owner.removesuffix("prod"))}
    return {
        "MyType": '"Job"',
        SCHEDD_COLUMN: quote(schedd),
        "ClusterId": cluster,
        "ProcId": proc,
        "Owner": quote(owner),
        "User": quote(f"{owner}@{DOMAIN}"),
        "JobStatus": "1",
        "JobUniverse": "5",
        "QDate": str(queued),
        "RequestCpus": "1",
        "RequestMemory": "2048",
        "RequestDisk": str(4 * GIB),
        "Requirements": _USUAL,
    } | (production if owner in PRODUCTION else {})


def _running(slot: Ad) -> Ad:
    schedd, job_id, started = string_of(slot["GlobalJobId"]).split("#")
    return _job(string_of(slot["RemoteUser"]).partition("@")[0], schedd, job_id, int(started) - HOUR) | {
        "JobStatus": "7" if slot["Activity"] == '"Suspended"' else "2",
        "RemoteHost": slot["Name"],
        "GlobalJobId": slot["GlobalJobId"],
        "MemoryUsage": str(int(slot["Memory"]) * (1 if "analysis04" in slot["RemoteUser"] else 7) // 9),
        "CpusUsage": str(0.9 * int(slot["Cpus"])),
        "JobCurrentStartDate": started,
        "MaxRuntime": str(24 * HOUR),
        **{f"Request{name}": slot[name] for name in ("Cpus", "Memory", "GPUs")},
    }
