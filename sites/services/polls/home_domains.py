"""Filling the pool's home domains from the schedds of the first complete poll."""

from collections.abc import Mapping

from django.conf import settings

from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.condor.daemons.client import PoolReading
from poolpolicy.core.pool.polling import own_schedds
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock
from sites.models import Pool
from sites.policy.names import MAX_HOME_DOMAINS, is_name

ACTOR = system_actor("first poll")
_DOMAIN, _FLOCKS_TO = "UID_DOMAIN", "FLOCK_COLLECTOR_HOSTS"


def learn_home_domains(reading: PoolReading) -> None:
    is_complete = reading.collector and all(failure.kind == "collector" for failure in reading.failures)
    if not is_complete or not len(reading.schedds) or Pool.load().seen:
        return
    if not (domains := _domains_of(reading)):
        return
    with policy_lock():
        if (pool := Pool.load()).home_domains is None:
            drafts.save(actor=ACTOR, draft=pool, values={"home_domains": domains}, reason="The domains of the schedds")
        Pool.objects.update(seen=True)


def _domains_of(reading: PoolReading) -> list[str]:
    addresses = {name: address for name, address in daemons.schedd_addresses(reading.schedds).items() if address}
    configs = daemons.read_settings(addresses, [_DOMAIN, _FLOCKS_TO], timeout=settings.DAEMON_TIMEOUT_SECONDS)
    found: set[str] = set()
    for schedd in _own_schedds(reading, configs):
        if schedd in configs:
            found.add(configs[schedd][_DOMAIN])
        else:
            # It does not tell its config, but each of its jobs carries the domain.
            users = reading.jobs.strings("User")[reading.jobs.strings(daemons.SCHEDD_COLUMN) == schedd]
            found.update(user.partition("@")[2] for user in set(users.tolist()))
    return sorted({domain.lower() for domain in found if is_name("domain", domain)})[:MAX_HOME_DOMAINS]


def _own_schedds(reading: PoolReading, configs: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Leaves out other pools' schedds, which a collector lists when they flock to it."""
    if settings.OWN_SCHEDDS:
        return own_schedds(reading.schedds).strings("Name").tolist()
    collector_of = dict(zip(reading.schedds.strings("Name"), reading.schedds.strings("CollectorHost"), strict=True))
    # One that flocks nowhere can be listed only by its own collector, whatever it calls that.
    our_names = {collector_of[schedd] for schedd, config in configs.items() if not config[_FLOCKS_TO]}
    own = [
        schedd
        for schedd, names in collector_of.items()
        if names in our_names or reading.collector.lower() in names.lower().replace(",", " ").split()
    ]
    return own or list(collector_of)
