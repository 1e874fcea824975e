"""Which revisions the pool's nodes, pilots, schedds and negotiators show in their stamps."""

from collections import defaultdict

import numpy as np

from poolpolicy.condor.table import AdTable, Mask
from poolpolicy.pool.snapshots import PoolAds
from poolpolicy.publishing import numbers
from poolpolicy.publishing.header import POOL
from poolpolicy.publishing.models import Revision
from sites import stamps
from sites.models import Site
from sites.slots import Slots

# By the name of the pool's file that carries each.
DAEMON_STAMPS = {"schedd": f"{stamps.REVISION}OfSchedd", "negotiator": f"{stamps.REVISION}OfNegotiator"}


def daemon_ads(pool: PoolAds, file: str) -> AdTable:
    return pool.schedds if file == "schedd" else pool.negotiators


def shows_revision(ads: AdTable, revision: Revision, file: str) -> Mask:
    if file in DAEMON_STAMPS:
        return ads.numbers(DAEMON_STAMPS[file]) == revision.number
    return (ads.strings(stamps.SITE_KEY) == revision.channel_id) & (ads.numbers(stamps.REVISION) == revision.number)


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
    """0 for anything that is not a number."""
    return np.nan_to_num(values).clip(0, 2**53).astype(np.int64).tolist()
