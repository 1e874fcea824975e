"""One file for all sites, on real pilots with real jobs."""

import subprocess
from dataclasses import replace

import pytest

from sites.policy import stamps
from sites.policy.pool import PoolPolicy
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.render.pilots.forms import pool_forms, site_forms
from sites.render.pool_files import render_negotiator
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.conftest import factory_of
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import PilotPool, after_hook
from tests.sites.rules.policies import PREFERRED, PRODUCTION, RESTRICTED, assert_still_on_first_run

CLOSED = SitePolicy("k1", "Lake Side", RESTRICTED, layout=LayoutPolicy("suspendable", cpus=8))
SITES = [
    (CLOSED, 3),
    (SitePolicy("k2", "Lake"), 5),
    (SitePolicy("k3", "Patient", PREFERRED), 1),
    (SitePolicy("k4", "Evicting", replace(PREFERRED, evict=True)), 1),
]
FORMS = pool_forms(SITES, 20, ["GLIDEIN_Site", "GLIDEIN_ResourceName"])
FILE, HOOK = FORMS["pilots"], FORMS["pilots-pyglidein"]
PRODUCTION_JOB = [{"IsProduction": True}]


@pytest.fixture(scope="module")
def pilots():
    with factory_of(PilotPool) as make:
        yield make(render_negotiator(PoolPolicy(early_preemption=True), 1))


def submit_to(pilots, host, user, lines=""):
    return pilots.submit(user, f'requirements = Machine == "{pilots.machine(host)}"\n{lines}')


def policy_of(pilots, host):
    [slot] = pilots.wait_for_node(host)
    ours = [name for name in slot if name.lower().startswith("poolpolicy")]
    return {name: slot.get(name) for name in ("Start", "START", "Rank", "MaxJobRetirementTime", "Cpus", *ours)}


def end(pilots, hosts):
    pilots.remove()
    for host in hosts:
        pilots.kill_host(host)


@pytest.mark.parametrize(
    ("kind", "form"),
    [("glideinwms", {"file": FILE}), ("pyglidein_1", {"hook": HOOK}), ("pyglidein_2", {"hook": HOOK})],
    ids=["GlideinWMS", "pyglidein 1.x", "pyglidein 2.0"],
)
def test_one_file_restricts_one_site_and_leaves_another_open_and_an_unmanaged_one_untouched(pilots, kind, form):
    add = getattr(pilots, f"add_{kind}")
    roles = ("closed", "open", "unmanaged", "nameless", "bare")
    hosts = closed, opened, unmanaged, nameless, bare = [f"{role}-{kind[-1]}" for role in roles]
    for host, site in ((closed, "Lake Side"), (opened, "Lake"), (unmanaged, "Lake Side 2"), (nameless, None)):
        add(host, site, **form)
    add(bare, "Lake Side 2")

    assert policy_of(pilots, unmanaged) == policy_of(pilots, nameless) == policy_of(pilots, bare)
    assert [policy_of(pilots, host)[stamps.REVISION] for host in (closed, opened)] == [3, 5]
    assert policy_of(pilots, closed)["Cpus"] == 2
    refused = submit_to(pilots, closed, "alice")
    taken = [submit_to(pilots, host, "alice") for host in (opened, unmanaged)]
    pilots.wait_until_running(*taken, submit_to(pilots, closed, "alice", PRODUCTION))
    pilots.wait_for_negotiation(1)
    assert pilots.status(refused) == IDLE
    end(pilots, hosts)


def test_the_first_attribute_with_a_name_decides_and_a_malformed_name_stops_no_pilot(pilots):
    second = 'GLIDEIN_ResourceName = "Lake Side"'
    pilots.add_glideinwms("first", "Lake", file=FILE, config=second)
    pilots.add_glideinwms("second", None, file=FILE, config=second)
    pilots.add_glideinwms("malformed", None, file=FILE, config="GLIDEIN_ResourceName = Lake Side (old")

    hosts = ["first", "second", "malformed"]
    assert [policy_of(pilots, host).get(stamps.SITE) for host in hosts] == ["Lake", "Lake Side", None]
    end(pilots, hosts)


def test_preference_evicts_on_a_pilot_only_where_the_tier_says_so(pilots):
    one_core = "NUM_CPUS = 1\nPOLLING_INTERVAL = 1"
    pilots.add_glideinwms("reserving", "Patient", file=FILE, config=one_core)
    pilots.add_glideinwms("waiving", "Patient", entry=site_forms(*SITES[2])["glideinwms-entry"], config=one_core)
    pilots.add_pyglidein_1("unretiring", "Patient", hook=HOOK, config=one_core)
    pilots.add_pyglidein_2("evicting", "Evicting", hook=HOOK, config=one_core)
    hosts = ["reserving", "waiving", "unretiring", "evicting"]
    running = [submit_to(pilots, host, "bob", "max_job_retirement_time = 0" * (host == "waiving")) for host in hosts]
    pilots.wait_until_running(*running)

    preferred = [submit_to(pilots, host, "prod", PRODUCTION) for host in hosts]
    pilots.wait_until_running(preferred[-1])
    wait_for(lambda: any(slot.get("PreemptingOwner") == "prod" for slot in pilots.slots("reserving")), "a reservation")
    pilots.wait_for_negotiation()
    assert_still_on_first_run(pilots, *running[:-1])
    assert pilots.status(running[-1]) == IDLE
    end(pilots, hosts)


def test_a_container_that_loses_the_hooks_variables_takes_no_job(pilots):
    pilots.add_pyglidein_2("cleaned", "Lake Side", hook=HOOK, passes_variables=False)

    assert generated.admitted(pilots.slot_text("cleaned"), [{}, *PRODUCTION_JOB]) == set()
    end(pilots, ["cleaned"])


def test_a_hook_that_is_sourced_before_the_pilot_sets_its_start_stops_the_pilot():
    with pytest.raises(subprocess.CalledProcessError) as failure:
        after_hook(site_forms(CLOSED, 1)["pyglidein"] + "export _condor_START=true", {})

    assert "_condor_START" in failure.value.stderr
