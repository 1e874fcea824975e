"""Which revisions the pool's nodes, pilots, schedds and negotiators show in their stamps."""

from collections import defaultdict

import numpy as np

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable, Mask
from poolpolicy.core.pool.polling import own_schedds
from poolpolicy.core.publishing import numbers
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.models import Site
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.codec import content_digest, from_data
from sites.policy.site import SitePolicy
from sites.render.overlay import READERS, file_digest

# By the name of the pool's file that carries each.
DAEMON_STAMPS = {"schedd": f"{stamps.REVISION}OfSchedd", "negotiator": f"{stamps.REVISION}OfNegotiator"}


def daemon_ads(pool: PoolAds, file: str) -> AdTable:
    return own_schedds(pool.schedds) if file == "schedd" else pool.negotiators


def shows_revision(ads: AdTable, revision: Revision, file: str) -> Mask:
    """Compares the number and the digest, since a number can be given out twice. A pilot has its policy's digest."""
    if file not in READERS:
        return np.zeros(len(ads), bool)
    is_this_file = ads.strings(stamps.file_digest_of(READERS[file])) == file_digest(revision.files.get(file, ""))
    if file in DAEMON_STAMPS:
        return is_this_file & (ads.numbers(DAEMON_STAMPS[file]) == revision.number)
    of_policy = ads.strings(stamps.DIGEST) == content_digest(from_data(revision.policy, SitePolicy))
    has_number = (ads.strings(stamps.SITE_KEY) == revision.channel_id) & (
        ads.numbers(stamps.REVISION) == revision.number
    )
    return has_number & (is_this_file | (of_policy & ~ads.has(stamps.FILE_DIGEST)))


def note_numbers(slots: Slots, pool: PoolAds) -> None:
    """After a poll: makes sure that no new revision takes a number that the pool shows."""
    keys = dict(Site.objects.values_list("name", "key"))
    seen: defaultdict[str, set[int]] = defaultdict(set)
    stamped = zip(slots.ads.strings(stamps.SITE_KEY), slots.site, whole_numbers(slots.revision), strict=True)
    for key, site, number in set(stamped):
        # A provisioner's own forms may carry a revision and no key. No slot speaks for the pool's files.
        seen[key or keys.get(site, "")].add(number)
    seen[POOL] = set()
    for file, stamp in DAEMON_STAMPS.items():
        seen[POOL].update(whole_numbers(daemon_ads(pool, file).numbers(stamp)))
    numbers.note_seen({key: seen[key] for key in (*keys.values(), POOL)})


def whole_numbers(values: np.ndarray) -> list[int]:
    """Returns the values as integers, with 0 for anything that is not a number."""
    return np.nan_to_num(values).clip(0, 2**53).astype(np.int64).tolist()
