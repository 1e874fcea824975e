"""The sample pool, which obeys what the demo publishes."""

from collections.abc import Sequence
from datetime import datetime

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import POOL
from poolpolicy.demo.accounting import sample_accounting
from poolpolicy.demo.paired import paired_slots
from poolpolicy.demo.queue import sample_jobs
from poolpolicy.demo.slots import DOMAIN, SCHEDDS, SITES, SampleSite, sample_slots
from sites.nodes.preflight.readers import Reader
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots
from sites.policy.codec import from_data
from sites.policy.site import SitePolicy
from sites.policy.stamps import file_digest_of
from sites.render.overlay import file_digest
from sites.services.polls.current_slots import directory
from sites.services.polls.sightings import DAEMON_STAMPS

_WITH_OWN_ATTRIBUTE = ("wn001.campus.", "wn002.campus.")


def read_sample_pool(moment: datetime, sites: tuple[SampleSite, ...] = SITES) -> PoolReading:
    now, known = int(moment.timestamp()), directory()
    ads = sample_slots(now, sites) + paired_slots(now)
    table, jobs = AdTable.from_ads(ads), sample_jobs(ads, now)
    slots = Slots(table, known)
    published = revisions.latest_of(site.key for site in known.sites)
    for site in known.sites:
        if revision := published.get(site.key):
            table = under_policy(
                table, slots.of_site(site.name), from_data(revision.policy, SitePolicy), revision.number
            )
    return PoolReading(
        slots=table,
        jobs=AdTable.from_ads(jobs),
        accounting=AdTable.from_ads(sample_accounting(jobs)),
        schedds=AdTable.from_ads(_daemon(name, "schedd") for name in SCHEDDS),
        negotiators=AdTable.from_ads([_daemon(f"cm.{DOMAIN}", "negotiator")]),
        collector="sample",
    )


def sample_configs(readers: Sequence[Reader]) -> list[dict[str, str]]:
    """Two nodes of Campus give an attribute to their own slot type, so a layout for that site meets an obstacle."""
    own = {"SLOT_TYPE_1_QUEUE": ""}
    return [{"START": "true"} | (own if reader.name.startswith(_WITH_OWN_ATTRIBUTE) else {}) for reader in readers]


def _daemon(name: str, file: str) -> dict[str, str]:
    ad = {"Name": quote(name)}
    if (pool := revisions.latest(POOL)) and file in pool.files:
        ad |= {
            DAEMON_STAMPS[file]: str(pool.number),
            file_digest_of(file.upper()): quote(file_digest(pool.files[file])),
        }
    return ad
