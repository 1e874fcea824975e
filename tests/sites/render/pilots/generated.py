"""Seeded policies and jobs, and the bindings' verdict on them."""

import json
import random

from poolpolicy.core.condor.matching import bindings
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import EVERYONE, Who

NAMES = ["Lake Side", "lake side", "T2_DE--North (GPU)", "a.b+c:d/e@f", "Two  Spaces", "TARGET.Hill"]
OWNERS = ["prod", "Prod", "notprod2", "alice", "bob", "a.b+c", "banned"]
MEMBERS = [*OWNERS, "alice@lab.test", "bob@other.test"]
VALUES = ["pingu", "Deep Core (2)", "TARGET.x", "true"]


def policies(count, seed):
    chance = random.Random(seed)

    def users(fewest, most):
        return Who.of(*chance.sample(MEMBERS, chance.randint(fewest, most)))

    def tier():
        attribute = chance.choice(["IsProduction", "Purpose", "purpose", ""])
        values = tuple(chance.sample(VALUES, chance.randint(1, 3))) if attribute.lower() == "purpose" else ()
        mode = chance.choice(["restricted", "restricted", "restricted", "preferred", "open"])
        return TierPolicy("a tier", mode, attribute, values, chance.choice([EVERYONE, users(3, 7)]))

    return [
        SitePolicy(
            key=f"k{number}",
            name=NAMES[number] if number < len(NAMES) else f"Site {number}",
            tier=tier(),
            allowed_users=chance.choice([EVERYONE, users(0, 9)]),
            denied_users=users(0, 2),
            gpu_jobs_only=chance.random() < 0.5,
        )
        for number in range(count)
    ]


def jobs(count, seed):
    """Any attribute may be missing, or of the wrong type."""
    chance = random.Random(seed)

    def job():
        owner = chance.choice(OWNERS)
        attributes = {
            "Owner": chance.choice([owner] * 9 + [None]),
            "User": chance.choice([f"{owner}@lab.test", f"{owner}@other.test", None]),
            "IsProduction": chance.choice([True, True, True, False, 1, "true", None]),
            "Purpose": chance.choice([*VALUES, "PINGU", True, None]),
            "RequestGPUs": chance.choice([0, 1, 2, "1", None]),
            "Pardoned": chance.choice([True, None]),
        }
        return {name: value for name, value in attributes.items() if value is not None}

    return [job() for _ in range(count)]


def job_ad(job, requirements="true"):
    attributes = "".join(f"{name} = {json.dumps(value)}; " for name, value in job.items())
    return bindings.Ad(f"[{attributes}Requirements = {requirements}]")


def admitted(slot_text, queue):
    """The positions of the jobs that the slot's START takes."""
    slot = bindings.Ad(slot_text[slot_text.index("[") : slot_text.rindex("]")] + "; Requirements = START]")
    return {position for position, job in enumerate(queue) if job_ad(job).symmetricMatch(slot)}
