"""What the sample pool's negotiator would report of its groups and users."""

from collections import Counter

from poolpolicy.core.condor.classads.literals import quote, string_of
from poolpolicy.demo.slots import PRODUCTION, Ad

# The teaching group's term is over, so its quota is none.
_QUOTAS = {"group_production": (2000, "byquota"), "group_teaching": (0, "no")}


def sample_accounting(jobs: list[Ad]) -> list[Ad]:
    used, requested = Counter[str](), Counter[str]()
    for job in jobs:
        owner = string_of(job["Owner"])
        group = (
            "group_production" if owner in PRODUCTION else string_of(job.get("AccountingGroup", "")).partition(".")[0]
        )
        for name in (string_of(job["User"]), group):
            requested[name] += int(job["RequestCpus"])
            used[name] += int(job["RequestCpus"]) if "RemoteHost" in job else 0
    users = [_ad(name, cores) for name, cores in used.items() if "@" in name and cores]
    return users + [
        _ad(name, used[name])
        | {"IsAccountingGroup": "true", "SurplusPolicy": quote(surplus), "Requested": str(requested[name])}
        | dict.fromkeys(["EffectiveQuota", "ConfigQuota", "SubtreeQuota"], str(quota))
        for name, (quota, surplus) in _QUOTAS.items()
    ]


def _ad(name: str, used: int) -> Ad:
    return {"Name": quote(name), "Priority": str(1000 * max(used, 0.5)), "WeightedResourcesUsed": str(used)}
