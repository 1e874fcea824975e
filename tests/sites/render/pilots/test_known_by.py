"""Every form for many sites knows a pilot's site as the dashboard does: in any case, by an old name, or by its host."""

import pytest

from poolpolicy.core.condor.ads.table import AdTable
from sites.nodes.membership import NO_SITE, Directory, KnownSite
from sites.policy import stamps
from sites.policy.site import SitePolicy
from sites.policy.who import Who
from sites.render.blocks import negotiator_section
from sites.render.pilots.forms import pool_forms
from sites.rules.block import Blocked
from tests.bench.pool import IDLE
from tests.conftest import factory_of
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import PilotPool
from tests.sites.render.pilots.test_forms_agree import JOBS, selected_by_frontend


def only(key, name, user, *hosts):
    return SitePolicy(key, name, hosts=hosts, allowed_users=Who.of(user))


POLICIES = [
    SitePolicy("k0", "Annex", hosts=("iron-annex*",)),
    only("k1", "BigIron", "prod", "bad[9-0]", "IRON-*.bench.test"),
    only("k2", "Twin", "alice"),
    only("k3", "twin", "bob"),
]
FORMER = {"k1": ("Old Iron",)}
FORMS = pool_forms([(policy, 1) for policy in POLICIES], 1, ["GLIDEIN_Site"], FORMER)
OWNERS = ["prod", "alice", "bob"]
EVERYONE = set(OWNERS)
# The host, the name that its pilot advertises, its site on the dashboard, and who may run there.
PILOTS = [
    ("case", "bigiron", "BigIron", {"prod"}),
    ("renamed", "OLD IRON", "BigIron", {"prod"}),
    ("iron-1", None, "BigIron", {"prod"}),
    ("iron-annex", None, "Annex", EVERYONE),
    ("iron-2", "Elsewhere", "Elsewhere", EVERYONE),
    ("stray", None, NO_SITE, EVERYONE),
    ("lower", "twin", "twin", {"bob"}),
    ("upper", "TWIN", "Twin", set()),
]


@pytest.fixture(scope="module")
def pilots():
    with factory_of(PilotPool) as make:
        yield make()


def owners_admitted(slot_text):
    queue = [{"Owner": owner, "User": f"{owner}@bench.test"} for owner in OWNERS]
    return {OWNERS[position] for position in generated.admitted(slot_text, queue)}


def start(pilots, form, host, name):
    if form == "hook":
        pilots.write_policy(host, FORMS["pilots-pyglidein"], "../hook.sh")
        script = f"export GLIDEIN_Site='{name or ''}'\n. ./hook.sh\ncondor_master -f"
        pilots.add_scripted(host, script, f'GLIDEIN_Site = "{name or ""}"\nSTARTD_ATTRS = GLIDEIN_Site')
    else:
        pilots.add_glideinwms(host, name, **{form: FORMS["pilots" if form == "file" else "glideinwms-frontend"]})


@pytest.mark.parametrize("form", ["file", "hook", "frontend"])
def test_a_pilot_gets_its_sites_rules_by_any_spelling_an_old_name_or_its_host(pilots, form):
    for host, name, _, _ in PILOTS:
        start(pilots, form, f"{host}-{form}", name)

    for host, _, _, owners in PILOTS:
        assert owners_admitted(pilots.slot_text(f"{host}-{form}")) == owners, host
    for host, _, _, _ in PILOTS[3:]:
        pilots.kill_host(f"{host}-{form}")
    there = [f'requirements = Machine == "{pilots.machine(f"{host}-{form}")}"' for host, _, _, _ in PILOTS[:3]]
    outsiders = [pilots.submit("alice", lines) for lines in there]
    pilots.wait_until_running(*(pilots.submit("prod", lines) for lines in there))
    pilots.wait_for_negotiation(1)
    assert [pilots.status(job) for job in outsiders] == [IDLE] * 3
    pilots.remove()
    for host, _, _, _ in PILOTS[:3]:
        pilots.kill_host(f"{host}-{form}")


def test_a_pilot_that_turns_out_to_be_on_a_restricted_host_takes_no_job(pilots):
    pilots.add_pyglidein_2("iron-3", None, hook=FORMS["pilots-pyglidein"])
    pilots.write_policy("iron-4", f"NETWORK_HOSTNAME = {pilots.machine('iron-4')}", "zzz-later.conf")
    pilots.add_glideinwms("iron-4", None, file=FORMS["pilots"], config="NETWORK_HOSTNAME = other.bench.test")
    pilots.add_pyglidein_2("stray-3", None, hook=FORMS["pilots-pyglidein"])

    for host, owners in (("iron-3", set()), ("iron-4", set()), ("stray-3", EVERYONE)):
        assert owners_admitted(pilots.slot_text(host)) == owners, host
        assert stamps.SITE not in pilots.slots(host)[0]
        pilots.kill_host(host)


def test_a_job_requests_a_pilot_only_where_a_named_entry_would_take_it():
    for _, name, _, owners in PILOTS:
        if name:
            selected = selected_by_frontend(FORMS["glideinwms-frontend"], {"GLIDEIN_Site": name})
            assert {JOBS[position].get("Owner") for position in selected} & EVERYONE == owners, name


def test_the_dashboard_and_a_pause_place_pilots_as_the_forms_do():
    known = Directory(tuple(KnownSite(0, p.key, p.name, p.hosts, p.name, FORMER.get(p.key, ())) for p in POLICIES))
    ads = [{"Machine": f'"{host}.bench.test"', "GLIDEIN_Site": f'"{name or ""}"'} for host, name, _, _ in PILOTS]
    pause = Blocked(2**31, "", "k1", "BigIron", POLICIES[1].hosts, ["GLIDEIN_Site"], POLICIES[0].hosts, FORMER["k1"])
    constraint = "!" + negotiator_section([pause]).partition("POOLPOLICY_BLOCKED = ")[2].partition("\n")[0]
    slots = [f"[Machine = {ad['Machine']}; GLIDEIN_Site = {ad['GLIDEIN_Site']}; START = {constraint}]" for ad in ads]

    assert known.site_names(AdTable.from_ads(ads)).tolist() == [site for _, _, site, _ in PILOTS]
    assert [not owners_admitted(slot) for slot in slots] == [site == "BigIron" for _, _, site, _ in PILOTS]
