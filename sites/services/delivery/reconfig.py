"""Telling the daemons that read a target's file that it has changed, until they show that they have it."""

import numpy as np
from django.conf import settings

from poolpolicy.core.condor.ads.pool_tables import PoolAds
from poolpolicy.core.condor.ads.table import AdTable, Mask
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.publishing import delivery, revisions
from poolpolicy.core.publishing.delivery import Told
from poolpolicy.core.publishing.models import Delivery, Revision, Target
from poolpolicy.core.publishing.progress import all_targets, is_held_back, progress_of
from sites.models import Site
from sites.nodes.membership import lays_claim
from sites.nodes.slots import PILOT_ATTRIBUTES, Slots
from sites.policy import stamps
from sites.services.polls.current_slots import directory
from sites.services.polls.sightings import DAEMON_STAMPS, daemon_ads, shows_revision

_PROBLEMS_SHOWN = 10


def reconfigure(target: Target, revision: Revision, progress: Delivery) -> Told:
    """Tells the daemons to read the file. One that refuses is a problem until it shows the revision, or leaves."""
    ads, failures = _read_daemons(target)
    if failures:
        return Told([failure.message for failure in failures], None)
    if target.file in DAEMON_STAMPS and not len(ads):
        return Told([f"No {target.file} was reconfigured: the collector lists none. Start it."], None)
    behind = _machines(ads, ~shows_revision(ads, revision, target.file))
    machines = _machines(ads, np.ones(len(ads), bool)) if progress.tell == Delivery.Tell.ALL else behind
    failures = daemons.reconfigure(settings.COLLECTORS, machines=machines, timeout=settings.DAEMON_TIMEOUT_SECONDS)
    if any(failure.kind == "collector" for failure in failures):
        return Told([failure.message for failure in failures], None)
    waiting = {
        machine: f"Node {machine} refused before. It has been told again, and does not show {revision} yet."
        for machine in sorted(set(progress.refused_by).intersection(behind))
    }
    waiting |= {failure.name: failure.message for failure in failures}
    more = len(waiting) - _PROBLEMS_SHOWN
    return Told([*waiting.values()][:_PROBLEMS_SHOWN] + [f"And {more:,} more."] * (more > 0), list(waiting))


def note_stragglers(slots: Slots, pool: PoolAds) -> None:
    """Schedules another reconfig for the daemons that a poll shows without a delivered revision."""
    targets = [target for target in all_targets() if target.reconfig and not is_held_back()]
    names = dict(Site.objects.values_list("key", "name"))
    newest = revisions.latest_of({target.channel_id for target in targets})
    for target in targets:
        progress, channel = progress_of(target).delivery, target.channel
        revision = newest.get(channel.key) if channel.cleared == channel.number else revisions.cleared(channel)
        is_on_some_hosts = 0 < len(progress.hosts_left) < len(target.hosts)
        if revision is None or not (progress.delivered == revision.number or is_on_some_hosts):
            continue
        if target.file in DAEMON_STAMPS:
            ads = daemon_ads(pool, target.file)
            concerned = np.ones(len(ads), bool)
        elif target.file == "condor":
            ads, concerned = slots.ads, np.zeros(len(slots), bool)
            concerned[slots.of_site(names.get(channel.key, ""))] = True
            concerned &= ~slots.pilot & ~slots.dynamic
        else:
            continue
        delivery.note_behind(target, revision, _machines(ads, concerned & ~shows_revision(ads, revision, target.file)))


def _read_daemons(target: Target) -> tuple[AdTable, list[daemons.Failure]]:
    """Asks the collector which daemons read the target's file, since one may have started after the last poll."""
    timeout = settings.DAEMON_TIMEOUT_SECONDS
    if target.file in DAEMON_STAMPS:
        role: daemons.Role = "schedd" if target.file == "schedd" else "negotiator"
        return daemons.read_daemons(settings.COLLECTORS, role, timeout=timeout)
    known = directory()
    site = next((site for site in known.sites if site.key == target.channel_id), None)
    if target.file != "condor" or site is None:
        return AdTable.from_ads([]), []
    wanted = ["Name", "Machine", stamps.SITE_KEY, stamps.SITE, stamps.REVISION, stamps.FILE_DIGEST]
    wanted += settings.SITE_ATTRIBUTES
    ads, failures = daemons.read_slots(settings.COLLECTORS, [*wanted, *PILOT_ATTRIBUTES], timeout=timeout)
    slots = Slots(ads, known)
    # A node that is moving here still has another site's stamp. A pilot reads its config once, as it starts.
    return ads.where(((slots.site == site.name) | lays_claim(site, ads, known.attributes)) & ~slots.pilot), failures


def _machines(ads: AdTable, chosen: Mask) -> list[str]:
    return sorted(set(ads.strings("Machine")[chosen].tolist()))
