"""A ban in each form for pilots, on real startds."""

import time

import pytest

from sites.policy.site import SitePolicy
from sites.policy.who import Who
from sites.render.pilots.blocks import with_pilot_blocks, without_pilot_blocks
from sites.render.pilots.forms import pool_forms, site_forms
from sites.rules.block import Blocked
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import PilotPool, elements

SITE = SitePolicy("k1", "Lake", denied_users=Who.of("zed", "vo:atlas"))
FORMS = site_forms(SITE, 1) | pool_forms([(SITE, 1)], 1, ["GLIDEIN_Site"])
LATER = int(time.time()) + 10**6
BANNED = with_pilot_blocks(
    FORMS, [Blocked(LATER, user="mallory"), Blocked(LATER, user="token:https://i/x#eve"), Blocked(1, user="ana")]
)
JOBS = [{"Owner": name, "User": f"{name}@lab"} for name in ("ana", "mallory", "zed", "grid", "grid", "grid")]
JOBS[3] |= {"x509UserProxyVOName": "atlas"}
JOBS[4] |= {"AuthTokenIssuer": "https://i/x", "AuthTokenSubject": "eve"}
JOBS[5] |= {"AuthTokenIssuer": "https://other", "AuthTokenSubject": "eve"}


def test_bans_and_a_pause_come_off_without_a_trace():
    both = with_pilot_blocks(
        BANNED, [Blocked(LATER, user="mallory"), Blocked(LATER, site_name="Lake", site_attributes=["S"])]
    )
    assert without_pilot_blocks(both) == without_pilot_blocks(BANNED) == FORMS


def test_no_pilot_is_requested_for_a_banned_user():
    constraint, match = (
        BANNED["pyglidein-constraint"].splitlines()[-1],
        elements(BANNED["glideinwms-frontend"]).find("match"),
    )
    assert {attr.get("name") for attr in match.find("job").iter("match_attr")} == {name for job in JOBS for name in job}
    glidein = {"attrs": {"GLIDEIN_Site": "Lake"}}
    assert [n for n, job in enumerate(JOBS) if generated.job_ad(job, constraint).eval("Requirements")] == [0, 5]
    assert [n for n, job in enumerate(JOBS) if eval(match.get("match_expr"), {}, {"job": job, "glidein": glidein})] == [
        0,
        5,
    ]


@pytest.mark.slow
def test_each_kind_of_pilot_of_a_managed_site_refuses_a_banned_user():
    with PilotPool(daemons=["COLLECTOR"]) as pilots:
        pilots.add_glideinwms("file", "Lake", file=BANNED["pilots"])
        pilots.add_glideinwms("entry", "Lake", entry=BANNED["glideinwms-entry"])
        pilots.add_glideinwms("frontend", "Lake", frontend=BANNED["glideinwms-frontend"])
        pilots.add_pyglidein_1("hook", "Lake", hook=BANNED["pyglidein"])
        pilots.add_pyglidein_2("container", "Lake", hook=BANNED["pilots-pyglidein"])
        pilots.add_glideinwms("unmanaged", "Hill", file=BANNED["pilots"])
        pilots.add_pyglidein_1("unhooked", "Hill", hook=BANNED["pilots-pyglidein"])
        jobs = [generated.jobs(1, seed=1)[0] | {"RequestGPUs": 0} | job for job in JOBS]
        for name in ("file", "entry", "frontend", "hook", "container", "unmanaged", "unhooked"):
            assert generated.admitted(pilots.slot_text(name), jobs) == (
                set(range(6)) if name.startswith("un") else {0, 5}
            ), name
