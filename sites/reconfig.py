"""Telling the daemons that read a target's file that it has changed."""

from django.conf import settings

from poolpolicy.condor import daemons
from poolpolicy.publishing.models import Target
from sites import stamps
from sites.current import directory
from sites.membership import lays_claim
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
        known = directory()
        slots, own = Slots(ads, known), next(each for each in known.sites if each.key == site.key)
        # A node that is moving here still has another site's stamp. A pilot reads its config once, as it starts.
        concerned = ((slots.site == site.name) | lays_claim(own, ads, known.attributes)) & ~slots.pilot
        machines = set(ads.strings("Machine")[concerned].tolist())
        failures += daemons.reconfigure(settings.COLLECTORS, machines=sorted(machines), timeout=timeout)
    more = len(failures) - _PROBLEMS_SHOWN
    return [failure.message for failure in failures[:_PROBLEMS_SHOWN]] + [f"And {more:,} more."] * (more > 0)
