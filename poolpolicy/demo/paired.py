"""The sample site whose nodes run suspendable pairs."""

import random

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.demo.slots import ANALYSTS, HOUR, Ad, SampleSite, claim, machine
from sites.layouts.plan import NodeSize, plan, slot_attributes
from sites.policy.site import LayoutPolicy

SITE = SampleSite("Observatory", nodes=6, cpus=4, memory_mb=32768)
LAYOUT = LayoutPolicy("suspendable")
URGENT_USER = "alerts"


def paired_slots(now: int) -> list[Ad]:
    planned = plan(LAYOUT, NodeSize(SITE.cpus, SITE.memory_mb, 160 * 1024))
    ads = []
    for number in range(1, SITE.nodes + 1):
        rng = random.Random(f"{number} {now // HOUR}")
        node = {
            slot.slot_id: machine(SITE, number, now)
            | slot_attributes(LAYOUT, slot)
            | {"Name": quote(f"slot{slot.slot_id}@wn{number:03d}.{SITE.domain}")}
            for slot in planned
        }
        for slot in planned[: SITE.cpus]:
            low, high = node[slot.slot_id], node[slot.partner or 0]
            if rng.random() < 0.85:
                low |= claim(rng, rng.choice(ANALYSTS), now)
            if rng.random() < 0.3:
                high |= claim(rng, URGENT_USER, now)
                suspended = {"Activity": '"Suspended"', "EnteredCurrentActivity": str(now - rng.randint(30, 900))}
                low |= suspended if "JobId" in low else {"State": '"Owner"'}
        states = {f"slot{slot_id}_State": ad["State"] for slot_id, ad in node.items()}
        ads += [ad | states for ad in node.values()]
    return ads
