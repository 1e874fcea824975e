"""The role `user`, in a pool full of other people's names. Each of those starts with zz."""

import re
from datetime import timedelta

import numpy as np
import pytest
from django.test import Client
from django.utils import timezone

from jobs.services.usage import record_usage
from poolpolicy.core.accounts.models import User
from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import Failure
from poolpolicy.core.pool import snapshots
from sites.nodes.projection import under_policy
from sites.services.polls.current_slots import current_slots
from tests.jobs.ads import jobs, slot
from tests.poolpolicy.core.web.routes import address, all_routes
from tests.sites.services.everyday.people import in_force, person, published_site
from tests.stored import add, check_poll, later, read

OPEN = {
    "/",
    "/users/",
    "/jobs/",
    "/jobs/one/",
    "/jobs/try/",
    "/usage/",
    "/account/",
    "/sign-in/",
    "/pull/poolpolicy-pull",
}
OPEN |= {
    f"/api/v1/{route}/" for route in ("jobs", "jobs/one", "jobs/running", "jobs/try", "users", "usage", "fair-share")
}
POLICIES = {
    "Listed": {"allowed_users": ["zzann", "zzbob@lab", "vo:zzvo", "token:https://i.example#zzsub", "zz5", "zz6"]},
    "Short": {"allowed_users": ["zzann", "token:https://i.example#zzsub"]},
    "Denying": {"denied_users": ["zzeve", "me"]},
    "Tiered": {"tier": "marked"},
    "Custom": {"extra_start": 'TARGET.Owner == "zzcustom"'},
    "Dated": {},
    "Paused": {},
    "Paired": {"layout": "suspendable", "high_priority_users": ["zzurgent"]},
}
TRIAL = {"cpus": 1, "memory_mb": 100, "disk_mb": 1}


@pytest.fixture
def crowd(ids, api):
    boss = person("zzboss")
    add(api, "groups", name="team", members=["zzmember"])
    add(
        api,
        "tiers",
        name="marked",
        mode="restricted",
        job_attribute="Purpose",
        job_values=["sim"],
        users=["zztier", "group:team"],
    )
    sites, slots = {name: published_site(api, name, **fields) for name, fields in POLICIES.items()}, []
    add(boss, "windows", site=sites["Dated"]["id"], tier="marked", starts=later(-1), ends=later(1), reason="For zztier")
    add(boss, "blocks", site=sites["Paused"]["id"], minutes=60, reason="Full (/scratch/zzeve_old), by job 777.0")
    for name, site in sites.items():
        ads = under_policy(AdTable.from_ads([slot(name, site=name)]), np.arange(1), in_force(site), 9)
        slots.append(
            ads.ad(0)
            | ({"Start": "MY.PoolPolicyBlockRule", "PoolPolicyBlockRule": "false"} if name == "Paused" else {})
        )
    claim = {"State": '"Claimed"', "PartitionableSlot": "false", "Cpus": 1}
    low = {"Activity": '"Suspended"', "RemoteUser": '"me@lab"', "GlobalJobId": '"submit#50.0#1"', "PairRole": '"low"'}
    high = {"Activity": '"Busy"', "RemoteUser": '"zzurgent@lab"', "JobId": '"777.0"', "PairRole": '"high"', "SlotID": 2}
    slots += [
        slot(
            "own",
            site="Own",
            Start='TARGET.Owner == "zzowner" || regexp("^(zzx|zzy)$", TARGET.User) || regexp("zzdir", TARGET.Iwd)',
        ),
        slot("listing", site="Listing", Start="stringListMember(TARGET.Owner, MY.Friends)", Friends='"zzf1,zzf2"'),
        slot(
            "draining",
            site="Draining",
            Draining="true",
            DrainReason='"by user zzroot"',
            ChildRemoteUser='{"zzchild@lab"}',
        ),
        slot("pair", site="Pairs", **claim, **low),
        slot("pair", site="Pairs", Name='"slot2@pair"', **claim, **high),
    ]
    places = [*POLICIES, "Own", "Listing", "Draining"]
    queue = [
        jobs(1, owner="me", cluster=number, Requirements=f'TARGET.GLIDEIN_Site == "{name}"')[0]
        for number, name in enumerate(places, 1)
    ]
    queue += jobs(1, owner="me", cluster=40, Requirements="size(TARGET.ChildRemoteUser) > 5")
    queue += jobs(1, owner="me", cluster=41, JobStatus=5, HoldReason='"Ask Zzeve (by user zzroot)"')
    queue += jobs(1, owner="me", cluster=50, JobStatus=7, GlobalJobId='"submit#50.0#1"')
    queue += [*jobs(20, 99_000, "zzqueued", 777), *jobs(1, owner="zzrunning", cluster=778, JobStatus=2)]
    shares = AdTable.from_ads({"Name": f'"{name}@lab"', "Priority": "1"} for name in ("me", "zzshare", "zzqueued"))
    for back in (1, 0):
        failure = Failure("schedd", "zzhome", "Schedd zzhome@lab is silent.")
        check_poll(slots, queue, timezone.now() - timedelta(seconds=back), accounting=shares, failures=(failure,))
        record_usage(current_slots(), snapshots.latest())
    return ids


@pytest.mark.parametrize("by_token", [False, True])
def test_no_route_shows_a_user_anyone_elses_name_or_job(crowd, admin, by_token):
    me, client = User.objects.create(username="me", role="user"), Client()
    if by_token:
        client = Client(headers={"Authorization": f"Bearer {issue_token(actor=admin, user=me, name='t')}"})
    else:
        client.force_login(me)
    queries = [{}, {"name": "zzqueued"}, {"owner": "zzqueued"}, {"q": "z"}, {"export": "csv"}, {"by": "user"}, TRIAL]
    queries += [{"job_id": number} for number in (*range(1, 12), 40, 41, 50, 777, 778)]
    queries += [
        TRIAL | {"user": "zzann"},
        TRIAL | {"requirements": 'TARGET.ChildRemoteUser[0] == "x"'},
        TRIAL | {"at": later(5)},
    ]
    opened, leaks = set(), []
    for template, _ in all_routes():
        for query in queries if template in OPEN else queries[:1]:
            response = client.get(address(template, crowd), query)
            opened.update([template] * (response.status_code == 200))
            # A page may repeat what was typed, and its CSRF token may hold any letters.
            text = re.sub(
                r"\w{64}|" + "|".join(map(re.escape, filter(lambda v: "zz" in v, map(str, query.values())))),
                "",
                response.getvalue().decode(),
            )
            leaks += [
                (template, query, text[max(at.start() - 90, 0) : at.end() + 30])
                for at in re.finditer(r"[Zz]z\w|77[78]\.0", text)
            ]
    assert leaks == []
    assert opened <= OPEN and {route for route in OPEN if route.startswith("/api/") or not by_token} <= opened


def test_a_user_still_gets_the_answers_and_a_viewer_gets_the_names(crowd, api):
    me = person("me", "user")
    home = read(me, "users")
    assert read(me, "jobs")["count"] == 13 and home["running"] == 1 and home["fair_share"][0]["of"] == 3
    assert {each["site"]: each["answer"] for each in home["sites"]}["Denying"] == "no"
    assert '+Purpose = "sim"' in read(me, "jobs/one", job_id="4")["message"]
    assert "high-priority job has its core" in read(me, "jobs/running", job_id="50")["message"]
    assert "777.0 of zzurgent@lab" in read(api, "jobs/running", job_id="50")["message"]
    assert "zzann" in read(api, "jobs/one", job_id="2")["message"]


def test_remedies_and_everyday_words_survive(api):
    add(api, "groups", name="g", members=["token:https://i.example#http://i.example/request/12", "input", "data"])
    hold = "Transfer input files failure: /home/me/data/in.txt, by user request"
    slots = [slot("n", Start='TARGET.Owner == "zzx" || TARGET.Project == "astro"')]
    check_poll(slots, [*jobs(1, owner="me"), *jobs(1, owner="me", cluster=2, JobStatus=5, HoldReason=f'"{hold}"')])
    me = person("me", "user")
    assert '+Project = "astro"' in (message := read(me, "jobs/one", job_id="1")["message"]) and "zzx" not in message
    assert hold in read(me, "jobs/one", job_id="2")["message"]
    read(me, "jobs/try", **TRIAL, requirements='TARGET.HasUserNamespaces && TARGET.PoolPolicySite == "A"')
