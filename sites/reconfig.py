"""Telling the daemons that read a target's file that it has changed."""

import numpy as np
from django.conf import settings

from poolpolicy.condor import daemons
from poolpolicy.publishing.models import Target
from sites import stamps
from sites.current import directory
from sites.models import Site
from sites.slots import PILOT_ATTRIBUTES, Slots

_ROLES: dict[str, daemons.Role] = {"schedd": "schedd", "negotiator": "negotiator"}
_PROBLEMS_SHOWN = 10


def reconfigure(target: Target) -> list[str]:
    timeout = settings.DAEMON_TIMEOUT_SECONDS
    failures: list[daemons.Failure] = []
    if target.file in _ROLES:
        failures = daemons.reconfigure(settings.COLLECTORS, roles=[_ROLES[target.file]], timeout=timeout)
    elif target.file == "condor" and (site := Site.objects.filter(key=target.channel_id).first()):
        # Asked now, since a node may have started after the last poll.
        placing = ["Name", "Machine", stamps.SITE_KEY, stamps.SITE, *settings.SITE_ATTRIBUTES]
        ads, failures = daemons.read_slots(settings.COLLECTORS, [*placing, *PILOT_ATTRIBUTES], timeout=timeout)
        # A node that is moving here still has another site's stamp.
        unstamped = ads.with_values(np.arange(len(ads)), dict.fromkeys([stamps.SITE_KEY, stamps.SITE], ""))
        # A pilot reads its config once, as it starts.
        nodes = [
            rows for table in (ads, unstamped) for rows in Slots(table, directory()).fixed_nodes(site.name).values()
        ]
        machines = {ads.strings("Machine")[rows[0]] for rows in nodes}
        failures += daemons.reconfigure(settings.COLLECTORS, machines=sorted(machines), timeout=timeout)
    more = len(failures) - _PROBLEMS_SHOWN
    return [failure.message for failure in failures[:_PROBLEMS_SHOWN]] + [f"And {more:,} more."] * (more > 0)
