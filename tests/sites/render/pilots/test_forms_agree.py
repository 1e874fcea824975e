"""Every form takes the jobs that the site's own HTCondor file takes, and no others."""

import re
import time
from dataclasses import replace

import pytest

from sites.policy import stamps
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.policy.who import Who
from sites.render.node_file import render_site
from sites.render.pilots.forms import not_carried, pool_forms, site_forms
from sites.rules.kinds import access_rules
from tests.checked import check_config
from tests.conftest import factory_of
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import OWN_START, PilotPool, elements
from tests.stored import add, publish, read

POLICIES = generated.policies(5, seed=6)
JOBS = generated.jobs(300, seed=1)
POOL_FORMS = pool_forms([(policy, 7) for policy in POLICIES], 40, ["GLIDEIN_Site"])


@pytest.fixture(scope="module")
def pilots():
    with factory_of(PilotPool) as make:
        yield make(daemons=["COLLECTOR"])


def stamps_on(slot):
    """Returns them without what only a node's file has."""
    exempt = re.compile(rf"MY\.{stamps.EXEMPT} \|\| \((.*)\)(?=\)/$)")
    return {
        name.lower(): exempt.sub(r"\1", value) if isinstance(value, str) else value
        for name, value in slot.items()
        if name.lower().startswith("poolpolicy") and name not in (stamps.EXEMPT, stamps.READ_AT)
    }


def last_line(form):
    return form.splitlines()[-1]


def selected_by_constraint(constraint):
    return {position for position, job in enumerate(JOBS) if generated.job_ad(job, constraint).eval("Requirements")}


def selected_by_frontend(frontend, entry):
    """The frontend fetches only the attributes that are declared, under the spelling that they are declared with."""
    match = elements(frontend).find("match")
    code = compile(match.get("match_expr"), "match_expr", "eval")

    def fetched(ad, kind):
        values = {name.lower(): value for name, value in ad.items()}
        names = [attr.get("name") for attr in match.find(kind).iter("match_attr")]
        return {name: values[name.lower()] for name in names if name.lower() in values}

    glidein = {"attrs": fetched(entry, "factory")}
    verdicts = [eval(code, {}, {"job": fetched(job, "job"), "glidein": glidein}) for job in JOBS]
    assert {type(verdict) for verdict in verdicts} == {bool}
    return {position for position, verdict in enumerate(verdicts) if verdict}


@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.name)
def test_every_form_admits_on_a_real_startd_exactly_what_the_site_file_admits(pilots, policy):
    forms, site, key = POOL_FORMS | site_forms(policy, 7), policy.name, policy.key
    pilots.add_node(f"{key}-node", render_site(policy, 7), f"START = {OWN_START}", gpus=1, wait=False)
    pilots.add_glideinwms(f"{key}-file", site, file=forms["pilots"], gpus=1)
    pilots.add_glideinwms(f"{key}-entry", site, entry=forms["glideinwms-entry"], gpus=1)
    pilots.add_glideinwms(f"{key}-frontend", site, frontend=forms["glideinwms-frontend"], gpus=1)
    pilots.add_pyglidein_1(f"{key}-site-1", site, hook=forms["pyglidein"], gpus=1)
    pilots.add_pyglidein_2(f"{key}-site-2", site, hook=forms["pyglidein"], gpus=1)
    pilots.add_pyglidein_1(f"{key}-pool-1", site, hook=forms["pilots-pyglidein"], gpus=1)
    pilots.add_pyglidein_2(f"{key}-pool-2", site, hook=forms["pilots-pyglidein"], gpus=1)

    expected = generated.admitted(pilots.slot_text(f"{key}-node"), JOBS)
    expected_stamps = stamps_on(pilots.slots(f"{key}-node")[0])
    pilots.kill_host(f"{key}-node")
    assert 0 < len(expected) < len(JOBS)
    assert expected_stamps[stamps.REVISION.lower()] == 7
    for kind in ("file", "entry", "frontend", "site-1", "site-2", "pool-1", "pool-2"):
        host = f"{key}-{kind}"
        assert generated.admitted(pilots.slot_text(host), JOBS) == expected, kind
        assert stamps_on(pilots.slots(host)[0]) == ({} if kind == "frontend" else expected_stamps), kind
        pilots.kill_host(host)

    # The demand side knows neither the pilot's own START nor its GPUs.
    comparable = selected_by_constraint(f"({OWN_START.replace('TARGET.', '')}) && (RequestGPUs > 0) =?= true")
    assert selected_by_constraint(last_line(forms["pyglidein-constraint"])) & comparable == expected & comparable
    assert selected_by_frontend(forms["glideinwms-frontend"], {"GLIDEIN_Site": site}) & comparable == (
        expected & comparable
    )


def test_a_job_requests_a_pilot_exactly_where_the_site_would_take_it():
    policies = generated.policies(40, seed=2)
    frontend = pool_forms([(policy, 1) for policy in policies], 1, ["GLIDEIN_Site"])["glideinwms-frontend"]
    for policy in policies:
        start = " && ".join(f"({rule.expression})" for rule in access_rules(policy)) or "true"
        expected = generated.admitted(f"[START = {start}]", JOBS)
        alone = elements(pool_forms([(policy, 1)], 1, ["GLIDEIN_Site"])["glideinwms-frontend"])
        query = [*alone.iter("job")][-1].get("query_expr")

        assert selected_by_constraint(last_line(site_forms(policy, 1)["pyglidein-constraint"])) == expected, policy
        assert selected_by_constraint(query) == expected, policy
        assert selected_by_frontend(frontend, {"GLIDEIN_Site": policy.name}) == expected, policy
    for unmanaged in ({"GLIDEIN_Site": "Elsewhere"}, {}):
        assert len(selected_by_frontend(frontend, unmanaged)) == len(JOBS)


def test_the_forms_for_600_sites_still_load_and_evaluate():
    closed = [SitePolicy(f"k{number}", f"Site {number}", allowed_users=Who.of("prod")) for number in range(600)]
    forms = pool_forms([(policy, 1) for policy in closed], 1, ["GLIDEIN_Site"])
    start = elements(forms["glideinwms-frontend"]).find("match").get("start_expr")
    of_prod = selected_by_constraint('Owner =?= "prod"')

    check_config(f'GLIDEIN_Site = "Site 99"\n{forms["pilots"]}', expressions=["START"])
    assert generated.admitted(f'[GLIDEIN_Site = "Site 99"; START = {start}]', JOBS) == of_prod
    assert selected_by_frontend(forms["glideinwms-frontend"], {"GLIDEIN_Site": "Site 99"}) == of_prod


def test_with_no_site_published_the_forms_refuse_nothing():
    forms = pool_forms([], 1, ["GLIDEIN_Site"])
    start = elements(forms["glideinwms-frontend"]).find("match").get("start_expr")

    check_config(forms["pilots"], expressions=["START"])
    assert len(generated.admitted(f"[START = {start}]", JOBS)) == len(JOBS)
    assert len(selected_by_frontend(forms["glideinwms-frontend"], {})) == len(JOBS)


def test_each_form_says_what_it_cannot_carry():
    layout = LayoutPolicy("suspendable", resource_slots="ioslot,2,1GB,staticextra,10GB;tape,3,,,12.5%")
    policy = SitePolicy("k1", "A--B", TierPolicy("p", "preferred", "IsProduction"), ("n*",), layout=layout)
    forms = site_forms(policy, 1) | pool_forms([(policy, 1)], 1, ["GLIDEIN_Site"])
    left_out = not_carried(policy)

    assert left_out.keys() == forms.keys()
    for name, sentences in left_out.items():
        assert "Suspendable pairs" in " ".join(sentences)
        assert all(sentence.replace("--", "- -") in forms[name].replace("--", "- -") for sentence in sentences)
    resources = elements(forms["glideinwms-entry"]).find("attr[@name='GLIDEIN_Resource_Slots']")
    assert resources.get("value") == "ioslot,2,1024,staticextra;tape,3,,partitionable,1/8"
    assert "The 10GB of disk for ioslot" in " ".join(left_out["glideinwms-entry"])
    assert not_carried(replace(policy, tier=TierPolicy(), hosts=(), layout=LayoutPolicy()))["pilots"] == []


@pytest.mark.parametrize(
    ("resources", "is_known"),
    [
        ("GPUs,type=main", True),
        ("ioslot,1; gpus, 2, 512, extra", True),
        ("GPUs,1", False),
        ("GPUs,0,type=main", False),
        ("", False),
    ],
)
def test_an_entry_that_puts_gpus_in_its_main_slots_is_asked_for_pilots_by_gpu_jobs_alone(resources, is_known):
    frontend = pool_forms([(SitePolicy("k", "A", gpu_jobs_only=True), 1)], 1, ["GLIDEIN_Site"])["glideinwms-frontend"]
    selected = selected_by_frontend(frontend, {"GLIDEIN_Site": "A", "GLIDEIN_Resource_Slots": resources})
    assert selected == selected_by_constraint("(RequestGPUs > 0) =?= true" if is_known else "true")


def test_a_paused_site_is_asked_for_no_pilot_until_the_pause_ends_or_is_lifted(api, monkeypatch):
    site = add(api, "sites", name="A")
    publish(api, site)

    def forms():
        constraint = api.get(f"/api/v1/sites/{site['id']}/config/", {"for": "pyglidein-constraint"}).text
        return last_line(constraint), api.get("/api/v1/pilots/config/", {"for": "glideinwms-frontend"}).text

    before, block = forms(), add(api, "blocks", site=site["id"], minutes=60, reason="A test")
    publish(api, add(api, "sites", name="B"))
    constraint, frontend = forms()
    assert not selected_by_constraint(constraint.replace("time()", str(int(time.time()))))
    assert selected_by_constraint(constraint.replace("time()", str(int(time.time()) + 3700)))
    assert [len(selected_by_frontend(frontend, {"GLIDEIN_Site": name})) for name in "aB"] == [0, len(JOBS)]
    with monkeypatch.context() as later:
        later.setattr("time.time", lambda: 2**33)
        assert selected_by_frontend(frontend, {"GLIDEIN_Site": "A"})
    assert read(api, "pending")["results"] == []

    api.delete(f"/api/v1/blocks/{block['id']}/")
    assert (forms()[0], len(selected_by_frontend(forms()[1], {"GLIDEIN_Site": "A"}))) == (before[0], len(JOBS))
