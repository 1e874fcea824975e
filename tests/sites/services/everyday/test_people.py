"""People behind a shared account, bans, and accounts that are on call."""

import re

import pytest

from poolpolicy.core.publishing.files import PILOT_FILES, SITE_FILES
from sites.policy import submit_names
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import person, post, published_site
from tests.sites.services.nodes import config, negotiator, running
from tests.stored import add, change, read, store_poll

ISSUER = "https://tokens.example.org/vo"


def of_token(subject, cluster, **more):
    return jobs(owner="grid", cluster=cluster, AuthTokenIssuer=f'"{ISSUER}"', AuthTokenSubject=f'"{subject}"', **more)


def verdicts(api):
    return [(job["verdict"], job["reason"]) for job in read(api, "jobs")["results"]]


def test_a_vo_and_a_subject_are_admitted_and_pages_tell_them_apart(api, client, admin, monkeypatch):
    monkeypatch.setattr(submit_names, "PERSON", "AuthTokenSubject")
    add(api, "groups", name="g", members=["vo:cms"])
    site = published_site(api, "A", allowed_users=[f"token:{ISSUER}#ana", "group:g"])
    queue = [*of_token("ana", 1), *of_token("ben", 2), *of_token("cy", 3, x509UserProxyVOName='"cms"')]
    queue += jobs(owner="grid", cluster=4, AuthTokenIssuer='"https://other"', AuthTokenSubject='"ana"')
    store_poll([running(site, slot("a"))], queue)
    assert [verdict for verdict, _ in verdicts(api)] == ["matches", "never", "matches", "never"]
    assert [job["person"] for job in read(api, "jobs", owner="ben")["results"]] == ["ben"]

    client.force_login(admin)
    answers = {
        name: client.get("/users/", {"name": name}).context["person"].sites[0].answer for name in ("ana", "ben", "grid")
    }
    assert answers == {"ana": "yes", "ben": "no", "grid": "some jobs"}
    change(api, site["route"], allowed_users=["vo:cms"])
    assert read(api, f"{site['route']}/preview")["users_lost"] == {"ana": 1}


def test_a_tier_on_what_the_schedd_sets_takes_an_fqan_and_does_not_warn(api):
    fields = {"mode": "restricted", "job_values": ["/cms/Role=production/Capability=NULL"]}
    assert "job_values" in post(api, "tiers", name="t", job_attribute="Purpose", **fields).json()
    assert add(api, "tiers", name="t", job_attribute="x509UserProxyFirstFQAN", **fields)["warnings"] == []
    site = published_site(api, "A", tier="t")
    store_poll(
        [running(site, slot("a"))], jobs(x509UserProxyFirstFQAN=f'"{fields["job_values"][0]}"') + jobs(cluster=2)
    )
    allowed, refused = read(api, "jobs")["results"]
    assert (allowed["verdict"], refused["verdict"], "+x509" in refused["message"]) == ("matches", "never", False)


@pytest.mark.parametrize("name", ["vo:", "vo:a,b", "token:issuer", "token:i#$(X)", 'token:i#a"b', "token:#s"])
def test_a_malformed_identity_is_refused(api, name):
    assert post(api, "sites", name="A", allowed_users=[name]).status_code == 400


def test_a_qos_class_judges_a_job_by_its_vo(api):
    add(api, "qos", name="q", kind="any", max_minutes=600, automatic=True, users=["vo:cms"])
    store_poll([slot("a")], jobs(x509UserProxyVOName='"cms"') + jobs(cluster=2))
    assert [job["job_id"] for job in read(api, "pool/preview")["refused"]] == ["2.0"]
    add(api, "pool/publish", reason="x")


def test_a_ban_is_laid_over_every_file_and_leaves_no_trace_when_lifted(api):
    sites = [published_site(api, "A", denied_users=["zed"]), published_site(api, "B")]
    change(api, sites[0]["route"], gpu_jobs_only=True)
    routes = [f"{site['route']}/config/?for={form}" for site in sites for form in SITE_FILES]
    routes += [f"pilots/config/?for={form}" for form in PILOT_FILES]

    def files():
        return [
            re.sub(r"[0-9a-f]{16}|(?i:revision)\w* (= )?[0-9]+", "", api.get(f"/api/v1/{route}").text)
            for route in routes
        ]

    before, ban = files(), add(api, "blocks", user="mallory", minutes=60, reason="floods the storage")
    assert [route for route, text in zip(routes, files(), strict=True) if "mallory" not in text] == []
    assert [row["name"] for row in read(api, "pending")["results"]] == ["A"]
    assert "mallory" in config(api, published_site(api, "C"))

    store_poll([slot("a", site="Unmanaged")], jobs(owner="mallory") + jobs(cluster=2), negotiators=negotiator(api))
    assert verdicts(api)[0] == ("waiting", "blocked")
    assert "floods the storage" in read(api, "jobs")["results"][0]["message"]
    assert (read(api, "capacity")["usable_cores"], read(api, f"blocks/{ban['id']}")["enforced"]) == (1, True)

    api.delete(f"/api/v1/blocks/{ban['id']}/")
    assert files()[:-3] == before[:-3]
    assert not any("mallory" in text for text in files())


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"user": "a", "machine": "m"}, "machine"),
        ({"user": "group:g"}, "user"),
        ({"user": "vo:cms", "max_cores": 4}, "max_cores"),
        ({"machine": "m", "max_cores": 4}, "max_cores"),
        ({"user": "a", "vacate_after_minutes": 1}, "vacate_after_minutes"),
        ({"machine": "m", "vacate_after_minutes": 60}, "vacate_after_minutes"),
    ],
)
def test_a_block_that_makes_no_sense_is_refused(api, fields, field):
    store_poll([slot("m")])
    assert list(post(api, "blocks", minutes=60, reason="x", **fields).json()) == [field]


@pytest.mark.parametrize("role", ["viewer", "coordinator"])
def test_an_account_on_call_blocks_and_lifts_and_changes_nothing_else(api, role):
    site, other, on_call = published_site(api, "A"), published_site(api, "B"), person("pager", role)
    remit = add(api, "remits", user="pager", blocks_only=True)
    block = add(on_call, "blocks", user="ana", minutes=5, reason="x")
    assert on_call.delete(f"/api/v1/blocks/{block['id']}/").status_code == 204
    refused = [on_call.patch(f"/api/v1/{site['route']}/", {"gpu_jobs_only": True}), post(on_call, "groups", name="g")]
    refused += [post(on_call, f"{site['route']}/{verb}", reason="x") for verb in ("publish", "release", "restart")]

    change(api, f"remits/{remit['id']}", sites=["A"])
    add(on_call, "blocks", site=site["id"], minutes=5, reason="x")
    refused += [
        post(on_call, "blocks", minutes=5, reason="x", **what) for what in ({"site": other["id"]}, {"user": "ana"})
    ]
    assert [each.status_code for each in refused] == [403] * 7
