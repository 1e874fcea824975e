"""What we ask of daemons through the bindings. These calls block, so only `daemon_process` makes them."""

import math
import re
import socket
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, pairwise
from urllib.parse import urlsplit

import classad2
import htcondor2
from htcondor2 import htcondor2_impl

from poolpolicy.core.condor.ads.live_ads import table_of
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.ads.withholding import MAX_VALUE_CHARACTERS
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.daemons.oversized import PageReader
from poolpolicy.core.condor.schedds import USER_LIMITS_SINCE, with_user_limits

# The bindings hold a whole reply in memory, so big ones are asked for in pages. Each page costs the daemon a scan.
PAGE_ADS = 2000
MAX_PAGES = 16
# A smaller gap between our clock and the pool's is taken for none.
CLOCK_TOLERANCE_SECONDS = 10
MAX_KNOBS = 5000
HISTORY_ADS = 1000
_UNSET = "Not defined"
_COLLECTOR_PORT = 9618
_PROCS_PER_CLUSTER = 2**31
_AD_TYPES = {
    "schedd": htcondor2.AdType.Schedd,
    "negotiator": htcondor2.AdType.Negotiator,
    "accounting": htcondor2.AdType.Accounting,
    "master": htcondor2.AdType.Master,
}


class DaemonError(Exception):
    """The end of a sentence that starts with the daemon's name."""


def configured_collectors() -> AdTable:
    names = str(htcondor2.param.get("COLLECTOR_HOST", "")).replace(",", " ").split()
    if not names:
        raise DaemonError("has no COLLECTOR_HOST. Name the pool's central manager, as in --collector cm.example.org.")
    return AdTable.from_ads({"Name": quote(name)} for name in names)


def ads(collector: str, kind: str) -> AdTable:
    with _reading_collector(collector):
        return table_of(htcondor2.Collector(collector).query(_AD_TYPES[kind]))


def locations(collector: str, kind: str) -> AdTable:
    with _reading_collector(collector):
        return table_of(htcondor2.Collector(collector).query(_AD_TYPES[kind], projection=["Machine", "MyAddress"]))


def own_ad(collector: str) -> AdTable:
    """The collector's ad for itself, or none if it cannot be told from the ads of its peers."""
    with _reading_collector(collector):
        query = htcondor2.Collector(collector).query
        found = table_of(
            query(htcondor2.AdType.Collector, projection=["MyAddress", "MonitorSelfTime", "MonitorSelfAge"])
        )
    if len(found) < 2:
        return found
    endpoint = re.split("[?>]", _address_of(collector))[0]
    return found.where(found.column("MyAddress").map(lambda text: re.split("[?>]", text[1:])[0] == endpoint, bool))


def clock(collector: str) -> AdTable:
    """One ad that says by how many seconds the collector's clock is Ahead of ours, or no ad if it has none to test.

    No reply carries the collector's time, but it evaluates time() in a constraint.
    """
    with _reading_collector(collector):
        query = htcondor2.Collector(collector).query

        def holds(test: str) -> bool:
            return bool(query(htcondor2.AdType.Collector, test, projection=["MyType"]))

        if holds(
            f"time() >= {time.time() - CLOCK_TOLERANCE_SECONDS} && time() <= {time.time() + CLOCK_TOLERANCE_SECONDS}"
        ):
            return AdTable.from_ads([{"Ahead": "0"}])
        if not holds("true"):
            return AdTable(0, {})
        gaps = range(-(2**31), 2**31)
        ahead = gaps[bisect_left(gaps, True, key=lambda gap: holds(f"time() <= {round(time.time()) + gap}"))]
        return AdTable.from_ads([{"Ahead": str(ahead if abs(ahead) > CLOCK_TOLERANCE_SECONDS else 0)}])


def slots(collector: str) -> AdTable:
    """Pages are cut between machines, so that a slot and its dynamic slots are seen at the same moment."""
    with _reading_collector(collector):
        query = htcondor2.Collector(collector).query
        machines = table_of(query(htcondor2.AdType.Startd, projection=["Machine"])).strings("Machine")
        # ClassAds compare strings without regard to letter case.
        keys = [quote(name) for name in sorted(machine.lower() for machine in machines if machine.isascii())]
        pages = page_constraints('ifThenElse(isString(Machine), Machine, "")', keys)
        return table_of(chain.from_iterable(query(htcondor2.AdType.Startd, page) for page in pages))


def slot_attributes(collector: str, *attributes: str) -> AdTable:
    with _reading_collector(collector):
        query = htcondor2.Collector(collector).query
        return table_of(query(htcondor2.AdType.Startd, "DynamicSlot =!= true", projection=list(attributes)))


def jobs(address: str, version: str) -> AdTable:
    with _needing("READ", lambda: address):
        query = _schedd(address).query
        ids = sorted(
            job["ClusterId"] * _PROCS_PER_CLUSTER + job["ProcId"] for job in query(projection=["ClusterId", "ProcId"])
        )
        pages = page_constraints(f"ClusterId * {_PROCS_PER_CLUSTER} + ProcId", list(map(str, ids)))
        queue = table_of(chain.from_iterable(map(PageReader(query).read, pages)))
    # A schedd that keeps its user ads from us still has a queue to show.
    with suppress(htcondor2.HTCondorException):
        if tuple(map(int, re.findall("[0-9]+", version)[:2])) >= USER_LIMITS_SINCE:
            users = _schedd(address).queryUserAds("MaxJobsRunning >= 0", ["User", "MaxJobsRunning"])
            return with_user_limits(queue, table_of(users))
    return queue


def history(address: str, since: str, nodes: str, *attributes: str) -> AdTable:
    """Some attributes of the newest jobs to have left the queue from these nodes, and of as many from the others."""
    on_them = f'stringListMember(splitSlotName(LastRemoteHost)[1], {quote(nodes)}, ",") =?= true'
    with _needing("READ", lambda: address):
        read = partial(_schedd(address).history, projection=list(attributes), match=HISTORY_ADS)
        until = f"EnteredCurrentStatus < {int(since)}"
        return table_of(
            chain.from_iterable(read(f"JobStatus == 4 && {test}", since=until) for test in (on_them, f"!({on_them})"))
        )


def settings(address: str, *names: str) -> AdTable:
    """Some of a daemon's config values, as the strings of one ad."""
    with _needing("READ", lambda: address):
        config = htcondor2.RemoteParam(classad2.ClassAd({"MyType": "Generic", "MyAddress": address}))
        return AdTable.from_ads([{name: quote(str(config.get(name, ""))) for name in names}])


def knobs(address: str, with_value: str, name_only: str) -> AdTable:
    """An ad with the Name and expanded Value of each setting that fits a pattern. Each value costs a request."""
    with _needing("READ", lambda: address):
        config = htcondor2.RemoteParam(classad2.ClassAd({"MyType": "Generic", "MyAddress": address}))
        names = [name for name in config if re.fullmatch(f"{with_value}|{name_only}", name, re.IGNORECASE)]
        if len(names) > MAX_KNOBS:
            raise DaemonError(f"has {len(names):,} settings of slots and policy; the limit is {MAX_KNOBS:,}.")
        values = {name: config[name] if re.fullmatch(with_value, name, re.IGNORECASE) else "" for name in names}
    if long := [name for name, value in values.items() if len(value) > MAX_VALUE_CHARACTERS]:
        raise DaemonError(f"has a {long[0]} of over {MAX_VALUE_CHARACTERS:,} characters, which is the limit.")
    return AdTable.from_ads(
        {"Name": quote(name.upper()), "Value": quote(value)} for name, value in values.items() if value != _UNSET
    )


def permission(address: str, level: str) -> AdTable:
    _check_permission(address, level)
    return AdTable(0, {})


def reconfig(address: str) -> AdTable:
    # send_command() returns normally when it is denied.
    _check_permission(address, "ADMINISTRATOR")
    with _needing("ADMINISTRATOR", lambda: address):
        master = classad2.ClassAd({"MyType": "DaemonMaster", "MyAddress": address})
        htcondor2.send_command(master, htcondor2.DaemonCommand.Reconfig)
    return AdTable(0, {})


def startds(collector: str) -> AdTable:
    """Every slot's startd, and the job that it runs."""
    wanted = ["Name", "Machine", "MyAddress", "DaemonStartTime", "GlobalJobId", "State"]
    with _reading_collector(collector):
        return table_of(htcondor2.Collector(collector).query(htcondor2.AdType.Startd, projection=wanted))


def jobs_waiving_retirement(address: str) -> AdTable:
    with _needing("READ", lambda: address):
        waiving = "MaxJobRetirementTime =!= undefined && (isString(RemoteHost) || JobStatus == 1)"
        return table_of(_schedd(address).query(waiving, projection=["GlobalJobId", "RemoteHost"]))


def restart_startd(address: str) -> AdTable:
    """The startd exits once its jobs have ended, and its master starts it again. No other daemon is touched."""
    startd = classad2.ClassAd({"MyType": "Generic", "MyAddress": address})
    for command in (htcondor2.DaemonCommand.SetPeacefulShutdown, htcondor2.DaemonCommand.OffPeaceful):
        # A command has no reply, so the ping before the second also shows that the startd outlived the first.
        _check_permission(address, "ADMINISTRATOR")
        with _needing("ADMINISTRATOR", lambda: address):
            htcondor2.send_command(startd, command)
    return AdTable(0, {})


def ceilings(address: str) -> AdTable:
    """The Name and Ceiling of each submitter that the negotiator knows. -1 is no ceiling."""
    with _needing("READ", lambda: address):
        known = htcondor2.Negotiator(classad2.ClassAd({"MyAddress": address})).getPriorities()
        return AdTable.from_ads({"Name": quote(ad["Name"]), "Ceiling": str(ad.get("Ceiling", -1))} for ad in known)


def set_ceiling(address: str, submitter: str, cores: str) -> AdTable:
    _check_permission(address, "ADMINISTRATOR")
    with _needing("ADMINISTRATOR", lambda: address):
        # Negotiator.setCeiling() refuses -1, which is the only way to take a ceiling away.
        htcondor2_impl._negotiator_command_user_value(address, htcondor2.Negotiator._SET_CEILING, submitter, int(cores))
    return AdTable(0, {})


def vacate(address: str, slot: str, manner: str) -> AdTable:
    _check_permission(address, "ADMINISTRATOR")
    with _needing("ADMINISTRATOR", lambda: address):
        htcondor2.Startd(classad2.ClassAd({"MyAddress": address})).vacateSlot(slot, htcondor2.VacateType[manner])
    return AdTable(0, {})


CALLS: dict[str, Callable[..., AdTable]] = {
    call.__name__: call
    for call in (
        *(configured_collectors, ads, locations, own_ad, clock, slots, slot_attributes, startds),
        *(jobs, history, jobs_waiving_retirement, settings, knobs, permission, reconfig, restart_startd),
        *(ceilings, set_ceiling, vacate),
    )
}


def page_constraints(key: str, sorted_values: Sequence[str]) -> list[str]:
    """Constraints of which every ad, even one that arrives later, meets exactly one."""
    step = max(PAGE_ADS, math.ceil(len(sorted_values) / MAX_PAGES))
    cuts = list(dict.fromkeys(sorted_values[step::step]))
    if not cuts:
        return ["true"]
    between = [f"{key} >= {low} && {key} < {high}" for low, high in pairwise(cuts)]
    return [f"{key} < {cuts[0]}", *between, f"{key} >= {cuts[-1]}"]


def _schedd(address: str) -> htcondor2.Schedd:
    return htcondor2.Schedd(classad2.ClassAd({"MyAddress": address, "CondorVersion": htcondor2.version()}))


@contextmanager
def _reading_collector(collector: str) -> Iterator[None]:
    with _needing("READ", lambda: _address_of(collector)):
        yield


@contextmanager
def _needing(permission: str, address: Callable[[], str]) -> Iterator[None]:
    """The bindings word a denial and an outage alike; a ping tells them apart."""
    try:
        yield
    except htcondor2.HTCondorException as error:
        _check_permission(address(), permission)
        raise DaemonError(f"is up, but the request failed. See its log. ({error})") from error


def _check_permission(address: str, permission: str) -> None:
    remedy = (
        f"Add this host or its token's identity to ALLOW_{permission} there. If the pool requires a token, "
        f"put one made with -authz {permission} in our SEC_TOKEN_DIRECTORY."
    )
    try:
        reply = htcondor2.ping(address, permission)
    except htcondor2.HTCondorException as error:
        if "connect" in str(error):
            endpoint = address.strip("<>").partition("?")[0]
            raise DaemonError(f"cannot be reached at {endpoint}. Check that it runs, and any firewall.") from error
        raise DaemonError(f"denies {permission} permission, or has just gone down. {remedy}") from error
    if not reply.get("AuthorizationSucceeded"):
        raise DaemonError(f"denies {permission} permission to {reply.get('MyRemoteUserName', 'us')}. {remedy}")


def _address_of(collector: str) -> str:
    """`host[:port][?sock=name]` in the `<ip:port>` form that ping() needs."""
    if collector.startswith("<"):
        return collector
    try:
        parts = urlsplit(f"//{collector}")
        port = parts.port or _COLLECTOR_PORT
        ip = str(min(socket.getaddrinfo(parts.hostname or "", port, type=socket.SOCK_STREAM))[4][0])
    except (OSError, ValueError) as error:
        raise DaemonError(f"is not a known host or host:port ({error}). Check its spelling.") from error
    host = f"[{ip}]" if ":" in ip else ip
    return f"<{host}:{port}?{parts.query}>" if parts.query else f"<{host}:{port}>"
