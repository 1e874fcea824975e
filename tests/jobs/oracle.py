"""The bindings' own verdict on every pair, and ours."""

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.matching import bindings
from poolpolicy.core.condor.matching.clauses import match
from poolpolicy.core.condor.matching.side import Side


def whole_ad(ad, now):
    lines = [f"{name} = {bindings.pin_clock(text, now)}" for name, text in ad.items()]
    return bindings.Ad(f"[CurrentTime = {now}; {'; '.join(lines)}]")


def disagreements(jobs, slots, now):
    """The pairs on which we differ from symmetricMatch or do not know, and how many pairs match."""
    matching = match(Side(AdTable.from_ads(jobs), now), Side(AdTable.from_ads(slots), now))
    slot_ads = [whole_ad(slot, now) for slot in slots]
    found, matches = [], 0
    for row, job in enumerate(jobs):
        refused = unknown = 0
        for refusal in matching.refusals(row):
            refused, unknown = refused | refusal.slots, unknown | refusal.unknown
        job_ad = whole_ad(job, now)
        for position, slot_ad in enumerate(slot_ads):
            expected = job_ad.symmetricMatch(slot_ad)
            matches += expected
            if expected == bool(refused >> position & 1) or unknown >> position & 1:
                found.append((expected, job, slots[position]))
    return found, matches
