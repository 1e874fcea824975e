"""The sample pool, which obeys what the demo publishes."""

from datetime import datetime

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import POOL
from poolpolicy.demo.paired import paired_slots
from poolpolicy.demo.queue import sample_jobs
from poolpolicy.demo.slots import SCHEDDS, SITES, SampleSite, sample_slots
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots
from sites.policy.codec import from_data
from sites.policy.site import SitePolicy
from sites.policy.stamps import file_digest_of
from sites.render.overlay import file_digest
from sites.render.pool_files import NEGOTIATOR_STAMP
from sites.services.polls.current_slots import directory


def read_sample_pool(moment: datetime, sites: tuple[SampleSite, ...] = SITES) -> PoolReading:
    now, known = int(moment.timestamp()), directory()
    ads = sample_slots(now, sites) + paired_slots(now)
    table = AdTable.from_ads(ads)
    slots = Slots(table, known)
    published = revisions.latest_of(site.key for site in known.sites)
    for site in known.sites:
        if revision := published.get(site.key):
            table = under_policy(
                table, slots.of_site(site.name), from_data(revision.policy, SitePolicy), revision.number
            )
    return PoolReading(
        slots=table,
        jobs=AdTable.from_ads(sample_jobs(ads, now)),
        schedds=AdTable.from_ads({"Name": quote(name)} for name in SCHEDDS),
        negotiators=AdTable.from_ads([_negotiator()]),
        collector="sample",
    )


def _negotiator() -> dict[str, str]:
    if (pool := revisions.latest(POOL)) is None:
        return {NEGOTIATOR_STAMP: "0"}
    return {
        NEGOTIATOR_STAMP: str(pool.number),
        file_digest_of("NEGOTIATOR"): quote(file_digest(pool.files["negotiator"])),
    }
