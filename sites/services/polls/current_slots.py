"""The newest snapshot's slots, placed by the sites that exist now."""

from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.db.models.fields.json import KT, KeyTransform

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.memo import kept_with_first_argument, remembered
from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.paging import LazyRows
from sites.models import Site
from sites.models.classes import node_test
from sites.models.former_names import former_names
from sites.nodes.membership import Directory, KnownSite
from sites.nodes.pairs import pair_at, select_pairs
from sites.nodes.slots import Slots


@remembered
def directory() -> Directory:
    newest = Revision.objects.filter(channel=OuterRef("key"))
    of_newest = (
        Subquery(newest.values(part=part)[:1]) for part in (KT("policy__name"), KeyTransform("classes", "policy"))
    )
    rows = Site.objects.values_list("id", "key", "name", "hosts", "classes", *of_newest)
    former, taken = former_names(), {row[2].lower() for row in rows}
    sites = []
    for pk, key, name, hosts, drafted, published, classes in rows:
        still_own = tuple(old for old in former.get(key, ()) if old.lower() not in taken)
        tests = tuple(
            (each["name"], node_test(each.get("test", each))) for each in ((classes or ()) if published else drafted)
        )
        sites.append(KnownSite(pk, key, name, tuple(hosts), published or "", still_own, tests))
    # Not in the database's order, which depends on its locale: host patterns are tried as the pilots' forms try them.
    sites.sort(key=lambda site: site.published_name or site.name)
    return Directory(tuple(sites), tuple(settings.SITE_ATTRIBUTES))


@remembered
def current_slots() -> Slots:
    return placed_slots(snapshots.latest(), directory())


def current_pairs(site: str = "") -> LazyRows:
    pool = snapshots.latest()
    slots = placed_slots(pool, directory())
    return LazyRows(select_pairs(slots, site), lambda rows: pair_at(slots, rows, pool.now))


@kept_with_first_argument(3)
def placed_slots(pool: PoolAds, known: Directory) -> Slots:
    return Slots(pool.slots, known)
